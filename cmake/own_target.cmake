# Sets the optimisation of a Release build, unless the builder has chosen flags other than CMake's own.
function(roofline_optimise target level)
  if(CMAKE_CXX_FLAGS_RELEASE STREQUAL "-O3 -DNDEBUG")
    target_compile_options(${target} PRIVATE "$<$<CONFIG:Release>:${level};-ftree-vectorize>")
  endif()
endfunction()

# Settings for the code that this project compiles. None of them reaches a consumer.
function(roofline_own_target target)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON)
  # Each unit pays about 15 s for the headers and their templates, so there are few of them.
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 60)
  endif()
  roofline_optimise(${target} -O1) # -O3 takes 1.7 times as long to compile; docs/contributing.md says what it gains
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wconversion -Wshadow
                                             $<$<BOOL:${ROOFLINE_WERROR}>:-Werror>)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
    target_compile_options(${target} PRIVATE -Wno-restrict) # false alarms inside std::string: GCC bug 105651
  endif()
endfunction()
