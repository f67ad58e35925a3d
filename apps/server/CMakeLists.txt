file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(clearhead_server OBJECT ${sources})
clearhead_expose(clearhead_server server ${CMAKE_CURRENT_SOURCE_DIR})
# Beyond the public API, a front may use text and file helpers, but nothing of the model.
target_include_directories(clearhead_server PUBLIC
                           $<TARGET_PROPERTY:clearhead_text,INTERFACE_INCLUDE_DIRECTORIES>
                           ${PROJECT_BINARY_DIR}/layers/view ${PROJECT_BINARY_DIR}/layers/serve)
target_include_directories(clearhead_server SYSTEM PRIVATE ${BOOST_BEAST_INCLUDE})
target_link_libraries(clearhead_server PUBLIC clearhead fmt::fmt Threads::Threads)
