find_package(GTest QUIET)
clearhead_require(GTest_FOUND "libgtest-dev libgmock-dev" googletest)
find_path(RAPIDCHECK_INCLUDE rapidcheck.h)
find_library(RAPIDCHECK_LIBRARY rapidcheck)
clearhead_require(RAPIDCHECK_LIBRARY librapidcheck-dev rapidcheck)

# Tests may look inside every layer.
add_library(clearhead_inside INTERFACE)
target_include_directories(clearhead_inside INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}
                           $<TARGET_PROPERTY:clearhead_serve,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(clearhead_inside INTERFACE clearhead fmt::fmt)

# AVX-512's tile shapes in ordinary instructions, so that every machine tests them.
clearhead_kernels(wide ${CMAKE_CURRENT_SOURCE_DIR}/core/cpu/wide.h)
target_compile_options(clearhead_wide PRIVATE -O1)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(clearhead_tests ${sources} $<TARGET_OBJECTS:clearhead_wide>)
target_compile_options(clearhead_tests PRIVATE -O0)
target_compile_definitions(clearhead_tests PRIVATE TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(clearhead_tests SYSTEM PRIVATE ${RAPIDCHECK_INCLUDE})
target_link_libraries(clearhead_tests PRIVATE clearhead_inside GTest::gtest ${RAPIDCHECK_LIBRARY})
set_target_properties(clearhead_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 6)
add_test(NAME unit COMMAND clearhead_tests --gtest_filter=-Real*)

add_executable(encode_lines io/text/encode_lines.cpp)
target_link_libraries(encode_lines PRIVATE clearhead_text clearhead_hub clearhead_formats
                                           clearhead_base)

add_executable(render_lines io/text/render_lines.cpp)
target_link_libraries(render_lines PRIVATE clearhead_inside)

add_executable(match_lines io/grammar/match_lines.cpp)
target_link_libraries(match_lines PRIVATE clearhead_inside)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_library(inject_faults MODULE faults/inject_faults.cpp)
  target_compile_options(inject_faults PRIVATE -fno-sanitize=all -fvisibility=default)
  target_link_options(inject_faults PRIVATE -fno-sanitize=all)
  target_link_libraries(inject_faults PRIVATE ${CMAKE_DL_LIBS})
endif()

if(CLEARHEAD_FUZZ)
  file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*.cpp)
  foreach(source IN LISTS fuzzers)
    cmake_path(GET source STEM name)
    add_executable(fuzz_${name} ${source})
    target_link_libraries(fuzz_${name} PRIVATE clearhead_inside)
    target_compile_definitions(fuzz_${name} PRIVATE TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
