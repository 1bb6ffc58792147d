function(roofline_add_measured_program target)
  add_executable(${target} ${ARGN} subjects.cpp)
  target_link_libraries(${target} PRIVATE roofline::roofline)
  roofline_own_target(${target})
  roofline_optimise(${target} -O3) # as a consumer's Release build has it
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
endfunction()

if(ROOFLINE_BENCHMARKS)
  roofline_find_benchmark()
  roofline_add_measured_program(roofline_bench bench.cpp)
  target_link_libraries(roofline_bench PRIVATE benchmark::benchmark_main)
  target_include_directories(roofline_bench PRIVATE ..)
  if(ROOFLINE_CLI)
    target_sources(roofline_bench PRIVATE trace_bench.cpp)
    target_compile_definitions(roofline_bench PRIVATE ROOFLINE_CLI="$<TARGET_FILE:roofline_cli>")
  endif()
endif()

# An instruction count does not depend on the machine's load, so unlike a time it can be a test.
roofline_add_measured_program(roofline_call_once call_once.cpp)
function(roofline_instruction_budget subject budget)
  add_test(NAME instructions.${subject}
           COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:roofline_call_once> -DSUBJECT=${subject} -DBUDGET=${budget}
                   -DCONFIG=${CMAKE_CXX_COMPILER_ID}-$<CONFIG> -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/${subject}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/instructions.cmake)
  set_tests_properties(instructions.${subject} PROPERTIES LABELS unsanitized SKIP_REGULAR_EXPRESSION "SKIPPED:")
endfunction()

roofline_instruction_budget(place_gemm 330)
roofline_instruction_budget(place_any_op 330)
roofline_instruction_budget(predict_gemm 3500)
