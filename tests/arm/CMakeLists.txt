# The kernels and their tests alone, which a cross-compiler can build with no libraries for Arm.
cmake_minimum_required(VERSION 3.22)
project(clearhead_arm VERSION 0 LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(root ${PROJECT_SOURCE_DIR}/../..)
include(${root}/cmake/Flags.cmake)
include(${root}/cmake/Layers.cmake)

set(gtest /usr/src/googletest/googletest)
add_compile_definitions(FMT_HEADER_ONLY)
include_directories(${root}/src/core ${root}/include ${root}/tests)
include_directories(SYSTEM ${gtest} ${gtest}/include)
add_compile_options(-idirafter /usr/include)  # For fmt and fast_float.

add_library(clearhead_cpu INTERFACE)
clearhead_kernels(neon cpu/simd/neon.h)
clearhead_kernels(portable cpu/simd/portable.h)
target_compile_options(clearhead_neon PRIVATE -O3)
target_compile_options(clearhead_portable PRIVATE -O1)

file(GLOB sources ${root}/src/core/base/*.cpp ${root}/src/core/ops/*.cpp
     ${root}/tests/core/cpu/*_test.cpp)
add_library(gtest OBJECT ${gtest}/src/gtest-all.cc ${gtest}/src/gtest_main.cc)
add_executable(kernel_tests ${sources} ${root}/src/core/cpu/levels.cpp
               ${root}/tests/support/numbers.cpp)
target_compile_definitions(kernel_tests PRIVATE ONLY_FASTEST_LEVEL CLEARHEAD_HAS_NEON)
target_compile_options(kernel_tests PRIVATE -O1)
target_link_libraries(kernel_tests PRIVATE clearhead_neon clearhead_portable gtest)
