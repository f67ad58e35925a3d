# The kernels' tests at the two WebAssembly levels, as programs for Node.js.
set(gtest /usr/src/googletest/googletest)
if(NOT EXISTS ${gtest})
  return()
endif()

file(GLOB sources ${PROJECT_SOURCE_DIR}/tests/core/cpu/*_test.cpp)
add_library(kernel_tests OBJECT ${sources} ../support/numbers.cpp)
add_library(gtest OBJECT ${gtest}/src/gtest-all.cc ${gtest}/src/gtest_main.cc)
target_include_directories(gtest SYSTEM PUBLIC ${gtest} ${gtest}/include)
target_compile_options(gtest PRIVATE -O0 -w)
target_include_directories(kernel_tests PRIVATE ..)
target_compile_definitions(kernel_tests PRIVATE ONLY_FASTEST_LEVEL)
target_compile_options(kernel_tests PRIVATE -O0)
target_link_libraries(kernel_tests PRIVATE gtest clearhead_cpu)

set(CMAKE_EXE_LINKER_FLAGS_RELEASE "-O1 -g0")
foreach(level simd128 simd128_relaxed)
  add_executable(${level}_tests)
  target_link_libraries(${level}_tests PRIVATE kernel_tests gtest clearhead_base clearhead_ops
                        clearhead_${level})
  target_link_options(${level}_tests PRIVATE -fwasm-exceptions -pthread -sPROXY_TO_PTHREAD
                      -sEXIT_RUNTIME -sINITIAL_MEMORY=1GB -sSTACK_SIZE=2MB)
endforeach()
