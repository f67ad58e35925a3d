add_executable(limits EXCLUDE_FROM_ALL limits.cpp)
target_compile_options(limits PRIVATE -march=native -ffp-contract=fast)
target_include_directories(limits PRIVATE
                           $<TARGET_PROPERTY:clearhead_base,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(limits PRIVATE clearhead)
