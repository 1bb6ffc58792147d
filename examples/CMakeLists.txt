# Each example is also a test: it must run, and print what its comment promises.
function(roofline_example name expected)
  add_executable(example_${name} ${name}.cpp)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE roofline::roofline)
  roofline_own_target(example_${name})
  add_test(NAME example.${name} COMMAND example_${name})
  set_tests_properties(example.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

roofline_example(one_op "m = 8: memory-bound.*m = 4096: compute-bound")
roofline_example(transformer_layer "prefill.*down +compute.*decode.*down +memory")
roofline_example(across_gpus "a100-sxm-80gb.*down +compute +memory +memory")
roofline_example(own_op_and_device "h100-sxm: memory-bound.*my-accelerator: compute-bound")
