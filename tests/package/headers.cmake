cmake_minimum_required(VERSION 3.21)
include(${CMAKE_CURRENT_LIST_DIR}/run.cmake)

file(GLOB headers RELATIVE ${SOURCE}/include ${SOURCE}/include/roofline/*.hpp ${SOURCE}/include/roofline/ops/*.hpp)
foreach(header IN LISTS headers)
  file(WRITE ${SCRATCH}/alone.cpp "#include <${header}>\n")
  run(${COMPILER} -std=c++17 -fsyntax-only -I${SOURCE}/include alone.cpp)
endforeach()
