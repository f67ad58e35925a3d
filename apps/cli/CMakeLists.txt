file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp)
add_executable(clearhead_cli ${sources})
clearhead_expose(clearhead_cli cli ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(clearhead_cli PRIVATE clearhead_server CLI11::CLI11)
set_target_properties(clearhead_cli PROPERTIES OUTPUT_NAME clearhead
                                               RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
