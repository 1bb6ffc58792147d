include(CMakePackageConfigHelpers)
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/roofline)

# One export file for each component, so that plain find_package(roofline) needs no other package.
install(DIRECTORY include/roofline TYPE INCLUDE)
install(TARGETS roofline roofline_compiled EXPORT roofline-core)
install(EXPORT roofline-core NAMESPACE roofline:: DESTINATION ${config_dir})
if(ROOFLINE_ANALYSIS)
  install(TARGETS roofline_analysis EXPORT roofline-analysis)
  install(EXPORT roofline-analysis NAMESPACE roofline:: DESTINATION ${config_dir})
  install(TARGETS roofline_c EXPORT roofline-c)
  install(EXPORT roofline-c NAMESPACE roofline:: DESTINATION ${config_dir})
endif()
if(ROOFLINE_HAS_CUDA)
  install(TARGETS roofline_cuda EXPORT roofline-cuda)
  install(EXPORT roofline-cuda NAMESPACE roofline:: DESTINATION ${config_dir})
endif()
if(ROOFLINE_CLI)
  install(TARGETS roofline_cli)
endif()

# Every release keeps the programs of earlier ones working.
write_basic_package_version_file(roofline-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/roofline-config.cmake.in roofline-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/roofline-config.cmake ${PROJECT_BINARY_DIR}/roofline-config-version.cmake
        DESTINATION ${config_dir})

# Its paths are relative to the file, so that an installation can be moved.
file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/roofline.pc.in roofline.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/roofline.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
if(ROOFLINE_ANALYSIS)
  configure_file(cmake/roofline-c.pc.in roofline-c.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/roofline-c.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

if(PROJECT_IS_TOP_LEVEL)
  install(FILES README.md CHANGELOG.md TYPE DOC)
  install(DIRECTORY docs examples TYPE DOC)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
