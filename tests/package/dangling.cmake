# Clang warns of references into a temporary Result. Older versions, such as 14, cannot see through `->`.
cmake_minimum_required(VERSION 3.21)
include(${CMAKE_CURRENT_LIST_DIR}/run.cmake)
find_or_skip(compiler clang++-22)

run(${compiler} -std=c++17 -fsyntax-only -Xclang -verify -DROOFLINE_COMPILED -I${SOURCE}/include
    ${CMAKE_CURRENT_LIST_DIR}/dangling.cpp)
