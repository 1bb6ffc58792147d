# Ways of consuming the library. Each test reports a skip when the tool that it needs is absent.
function(roofline_script_test name script)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
                                -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/${name} -DCONFIG=$<CONFIG> ${ARGN}
                                -P ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set_tests_properties(${name} PROPERTIES LABELS unsanitized SKIP_REGULAR_EXPRESSION "SKIPPED:")
endfunction()

foreach(way IN ITEMS find_package add_subdirectory fetch_content)
  roofline_script_test(package.${way} consume.cmake -DWAY=${way} -DCOMPILER=${CMAKE_CXX_COMPILER})
endforeach()
foreach(compiler IN ITEMS g++ clang++ nvcc)
  roofline_script_test(package.cxx17.${compiler} compile.cmake -DCOMPILER=${compiler})
endforeach()
roofline_script_test(package.linkage linkage.cmake -DCOMPILER=${CMAKE_CXX_COMPILER} -DVERSION=${PROJECT_VERSION})
roofline_script_test(package.dangling dangling.cmake)
roofline_script_test(package.layers layers.cmake)
roofline_script_test(package.headers_stand_alone headers.cmake -DCOMPILER=${CMAKE_CXX_COMPILER})

set_property(TEST package.add_subdirectory package.fetch_content package.cxx17.nvcc package.headers_stand_alone
             APPEND PROPERTY LABELS before_release)
set_tests_properties(package.find_package PROPERTIES COST 100) # the longest start first
