# Each dependency is an installed package if there is one, else a pinned release that CMake fetches.
include(FetchContent)

# Gives `target` the headers of a header-only library. They are private to the build, so an installed
# roofline needs none of them.
function(roofline_use_headers target name header folder repository tag)
  find_path(ROOFLINE_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${name})
  set(include_dir ${ROOFLINE_${name}_INCLUDE_DIR})
  if(NOT include_dir)
    message(STATUS "roofline: ${name} is not installed; fetching ${tag}")
    # A SOURCE_SUBDIR that does not exist keeps the library's own CMake project out of ours.
    FetchContent_Declare(roofline_${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON GIT_SUBMODULES ""
                                          SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(roofline_${name})
    FetchContent_GetProperties(roofline_${name} SOURCE_DIR source_dir)
    set(include_dir ${source_dir}/${folder})
  endif()
  target_include_directories(${target} SYSTEM PRIVATE ${include_dir})
endfunction()

function(roofline_use_fmt target)
  roofline_use_headers(${target} fmt fmt/format.h include https://github.com/fmtlib/fmt.git 9.1.0)
  target_compile_definitions(${target} PRIVATE FMT_HEADER_ONLY)
endfunction()

function(roofline_use_eigen target)
  roofline_use_headers(${target} eigen3 Eigen/Core . https://gitlab.com/libeigen/eigen.git 3.4.0)
endfunction()

function(roofline_use_json target)
  roofline_use_headers(${target} json nlohmann/json.hpp include https://github.com/nlohmann/json.git v3.11.2)
endfunction()

function(roofline_use_utf8 target)
  roofline_use_headers(${target} utf8cpp utf8.h source https://github.com/nemtrif/utfcpp.git v3.2.3)
endfunction()

function(roofline_use_cli11 target)
  roofline_use_headers(${target} cli11 CLI/CLI.hpp include https://github.com/CLIUtils/CLI11.git v2.1.2)
endfunction()

# Without an installed zlib, the files that inflate are compiled into `target`, under names of their own.
function(roofline_use_zlib target)
  find_package(ZLIB QUIET)
  set(ROOFLINE_LINKS_ZLIB ${ZLIB_FOUND} CACHE INTERNAL "")
  if(ZLIB_FOUND)
    target_link_libraries(${target} PRIVATE ZLIB::ZLIB)
    return()
  endif()
  message(STATUS "roofline: zlib is not installed; fetching it")
  FetchContent_Declare(roofline_zlib GIT_REPOSITORY https://github.com/madler/zlib.git GIT_TAG v1.3.1 GIT_SHALLOW ON
                                     SOURCE_SUBDIR sources-only)
  FetchContent_MakeAvailable(roofline_zlib)
  FetchContent_GetProperties(roofline_zlib SOURCE_DIR source_dir)
  set(sources adler32.c crc32.c inffast.c inflate.c inftrees.c zutil.c)
  list(TRANSFORM sources PREPEND ${source_dir}/)
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -w SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE ${sources})
  target_include_directories(${target} SYSTEM PRIVATE ${source_dir})
  target_compile_definitions(${target} PRIVATE Z_PREFIX)
endfunction()

macro(roofline_find_googletest)
  find_package(GTest CONFIG QUIET)
  if(NOT TARGET GTest::gmock_main)
    message(STATUS "roofline: GoogleTest is not installed; fetching it")
    set(INSTALL_GTEST OFF)
    FetchContent_Declare(googletest GIT_REPOSITORY https://github.com/google/googletest.git GIT_TAG release-1.12.1
                                    GIT_SHALLOW ON)
    FetchContent_MakeAvailable(googletest)
  endif()
endmacro()

macro(roofline_find_benchmark)
  find_package(benchmark CONFIG QUIET)
  if(NOT benchmark_FOUND)
    message(STATUS "roofline: Google Benchmark is not installed; fetching it")
    set(BENCHMARK_ENABLE_TESTING OFF)
    set(BENCHMARK_ENABLE_INSTALL OFF)
    FetchContent_Declare(benchmark GIT_REPOSITORY https://github.com/google/benchmark.git GIT_TAG v1.7.1 GIT_SHALLOW ON)
    FetchContent_MakeAvailable(benchmark)
  endif()
endmacro()
