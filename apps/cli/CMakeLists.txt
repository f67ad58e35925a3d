file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/flags.cpp$")
add_executable(clearhead_cli ${sources})
clearhead_expose(clearhead_cli cli ${CMAKE_CURRENT_SOURCE_DIR})
# Beyond the public API, the program may use the fronts and the text and file helpers.
foreach(layer base formats text grammar train embed inspect api http serve view)
  target_include_directories(clearhead_cli PRIVATE ${PROJECT_BINARY_DIR}/layers/${layer})
endforeach()
clearhead_optimize(-O1 clearhead_cli)

# CLI11 takes long to compile, so the one file that has it is not optimised. It is linked after the
# library, as the linker keeps the first copy that it meets of each of std::string's functions.
add_library(clearhead_flags STATIC flags.cpp)
target_compile_options(clearhead_flags PRIVATE -O0)
target_include_directories(clearhead_flags PRIVATE
                           $<TARGET_PROPERTY:clearhead_cli,INCLUDE_DIRECTORIES>)
target_link_libraries(clearhead_flags PRIVATE clearhead fmt::fmt CLI11::CLI11)
target_link_libraries(clearhead_cli PRIVATE clearhead clearhead_flags fmt::fmt)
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
