file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp)
add_executable(clearhead_cli ${sources})
clearhead_expose(clearhead_cli cli ${CMAKE_CURRENT_SOURCE_DIR})
# Beyond the public API, the front may use text and file helpers, but nothing of the model.
target_include_directories(clearhead_cli PRIVATE
                           $<TARGET_PROPERTY:clearhead_text,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(clearhead_cli PRIVATE clearhead CLI11::CLI11 fmt::fmt)
set_target_properties(clearhead_cli PROPERTIES OUTPUT_NAME clearhead
                                               RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
