file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(clearhead_cli ${sources})
clearhead_expose(clearhead_cli cli ${CMAKE_CURRENT_SOURCE_DIR})
# Beyond the public API, the program may use the fronts and the text and file helpers.
foreach(layer base formats text train embed api http serve view)
  target_include_directories(clearhead_cli PRIVATE ${PROJECT_BINARY_DIR}/layers/${layer})
endforeach()
target_link_libraries(clearhead_cli PRIVATE clearhead fmt::fmt CLI11::CLI11)
clearhead_optimize(-O1 clearhead_cli)
# CLI11 takes long to compile, and only this file has it.
set_source_files_properties(flags.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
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
