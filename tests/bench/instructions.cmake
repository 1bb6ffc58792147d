cmake_minimum_required(VERSION 3.21)
include(${CMAKE_CURRENT_LIST_DIR}/../package/run.cmake)
find_or_skip(valgrind valgrind)
if(NOT CONFIG STREQUAL "GNU-Release")
  message("SKIPPED: the budget is for a Release build with GCC")
  return()
endif()

# The benchmark named once_* calls the subject one time.
set(ENV{LD_BIND_NOW} 1) # or the count would include the first call's symbol look-ups
run(${valgrind} --quiet --tool=callgrind --callgrind-out-file=counts --toggle-collect=subjects::${SUBJECT}*
    ${PROGRAM} --benchmark_filter=^once_${SUBJECT}/)
file(STRINGS ${SCRATCH}/counts totals REGEX "^totals: ")
string(REGEX MATCH "[0-9]+" count "${totals}")
message("${SUBJECT}: ${count} instructions, of a budget of ${BUDGET}")
if(NOT count GREATER 0 OR count GREATER BUDGET)
  message(FATAL_ERROR "over budget, or never called")
endif()
