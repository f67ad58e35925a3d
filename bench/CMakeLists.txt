foreach(name limits attention)
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_include_directories(${name} PRIVATE
                             $<TARGET_PROPERTY:clearhead_cpu,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(${name} PRIVATE clearhead)
endforeach()
target_compile_options(limits PRIVATE -march=native)
