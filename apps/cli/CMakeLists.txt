file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp)
add_executable(clearhead_cli ${sources})
clearhead_expose(clearhead_cli cli ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(clearhead_cli PRIVATE ${PROJECT_BINARY_DIR}/layers/train)
target_link_libraries(clearhead_cli PRIVATE clearhead_server CLI11::CLI11)
set_target_properties(clearhead_cli PROPERTIES OUTPUT_NAME clearhead
                                               RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Only the command links MPI, so the library and the Python package never depend on it.
if(CLEARHEAD_MPI AND NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
  if(MPI_CXX_FOUND)
    target_link_libraries(clearhead_cli PRIVATE MPI::MPI_CXX)
    target_compile_definitions(clearhead_cli PRIVATE CLEARHEAD_HAS_MPI)
  endif()
endif()
