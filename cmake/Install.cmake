include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/stepscope)

install(TARGETS stepscope_program)
install(TARGETS stepscope EXPORT stepscope_targets)
install(FILES include/stepscope.h TYPE INCLUDE)
install(EXPORT stepscope_targets NAMESPACE stepscope:: FILE stepscope-config.cmake
        DESTINATION ${package_dir})

write_basic_package_version_file(stepscope-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/stepscope-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/stepscope.pc.in stepscope.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/stepscope.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
