if(SKBUILD)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
elseif(STEPSCOPE_SANITIZE OR CMAKE_CROSSCOMPILING)
  return() # This machine's Python could not load the extension.
else()
  set(Python_FIND_UNVERSIONED_NAMES FIRST)
  find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
  if(NOT Python_FOUND)
    message(WARNING "Building without the Python package. For it: sudo apt-get install python3-dev")
    return()
  endif()
endif()

set(package_dir ${PROJECT_BINARY_DIR}/site/stepscope)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(stepscope_python MODULE ${sources})
target_compile_definitions(stepscope_python PRIVATE Py_LIMITED_API=0x030A0000)
target_include_directories(stepscope_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_compile_options(stepscope_python PRIVATE -fno-plt)
# Linked dynamically, so that C code in the same process shares the recorder.
target_link_libraries(stepscope_python PRIVATE stepscope)
add_dependencies(stepscope_python stepscope_program stepscope_cupti)
set_target_properties(stepscope_python PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${package_dir} BUILD_RPATH_USE_ORIGIN ON)

if(SKBUILD)
  set_target_properties(stepscope PROPERTIES SOVERSION 0)
  set_target_properties(stepscope_python PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS stepscope stepscope_cupti stepscope_python
          LIBRARY DESTINATION stepscope NAMELINK_SKIP)
  install(TARGETS stepscope_program RUNTIME DESTINATION stepscope/bin)
  return()
endif()

# src/cli/python_site.c and stepscope/_program.py know these two places.
set(installed_dir lib/stepscope/site/stepscope)
file(RELATIVE_PATH to_library ${CMAKE_INSTALL_PREFIX}/${installed_dir} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(stepscope_python PROPERTIES INSTALL_RPATH $ORIGIN/${to_library})
install(TARGETS stepscope_python LIBRARY DESTINATION ${installed_dir})
install(DIRECTORY stepscope/ DESTINATION ${installed_dir} PATTERN __pycache__ EXCLUDE)

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/stepscope
     stepscope/*.py stepscope/*.pyi stepscope/*.typed stepscope/*.js)
foreach(file ${files})
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/stepscope/${file})
  add_custom_command(OUTPUT ${package_dir}/${file} DEPENDS ${source} COMMENT "Copying ${file}"
                     COMMAND ${CMAKE_COMMAND} -E copy ${source} ${package_dir}/${file})
  list(APPEND copies ${package_dir}/${file})
endforeach()
add_custom_target(stepscope_python_files ALL DEPENDS ${copies})
