cmake_minimum_required(VERSION 3.22)
project(next_token CXX)

find_package(clearhead REQUIRED)
add_executable(next_token next_token.cpp)
target_link_libraries(next_token PRIVATE clearhead::clearhead)
