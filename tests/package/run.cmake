function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${SCRATCH} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

macro(find_or_skip variable program)
  find_program(${variable} ${program})
  if(NOT ${variable})
    message("SKIPPED: ${program} is not installed")
    return()
  endif()
endmacro()

file(REMOVE_RECURSE ${SCRATCH})
file(MAKE_DIRECTORY ${SCRATCH})
