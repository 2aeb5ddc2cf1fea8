include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/stepscope)

install(TARGETS stepscope_program)
install(TARGETS stepscope EXPORT stepscope_targets)
install(TARGETS stepscope_cupti LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES include/stepscope.h TYPE INCLUDE)

# These come from the program's own table of commands.
set(guides man bash zsh fish)
list(TRANSFORM guides PREPEND ${PROJECT_BINARY_DIR}/stepscope. OUTPUT_VARIABLE guide_files)
if(NOT CMAKE_CROSSCOMPILING AND NOT STEPSCOPE_SANITIZE)
  add_custom_command(OUTPUT ${guide_files} DEPENDS stepscope_program COMMENT "Writing the man page"
    COMMAND stepscope_program manual > stepscope.man
    COMMAND stepscope_program completion bash > stepscope.bash
    COMMAND stepscope_program completion zsh > stepscope.zsh
    COMMAND stepscope_program completion fish > stepscope.fish)
  add_custom_target(stepscope_guides ALL DEPENDS ${guide_files})
  set(built ${PROJECT_BINARY_DIR}/stepscope)
  set(data ${CMAKE_INSTALL_DATADIR})
  install(FILES ${built}.man DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 RENAME stepscope.1)
  install(FILES ${built}.bash DESTINATION ${data}/bash-completion/completions RENAME stepscope)
  install(FILES ${built}.zsh DESTINATION ${data}/zsh/site-functions RENAME _stepscope)
  install(FILES ${built}.fish DESTINATION ${data}/fish/vendor_completions.d)
endif()

install(EXPORT stepscope_targets NAMESPACE stepscope:: FILE stepscope-config.cmake
        DESTINATION ${package_dir})

write_basic_package_version_file(stepscope-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/stepscope-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/stepscope.pc.in stepscope.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/stepscope.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
