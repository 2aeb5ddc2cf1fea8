cmake_minimum_required(VERSION 3.22)

file(STRINGS include/stepscope.h version_line REGEX "define STEPSCOPE_VERSION")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(stepscope VERSION ${version} LANGUAGES C)

option(STEPSCOPE_WERROR "Treat warnings as errors" OFF)
option(STEPSCOPE_TESTS "Build the unit tests and the programs that other tests drive" OFF)
option(STEPSCOPE_FUZZ "Link the fuzz targets to libFuzzer; needs Clang" OFF)
set(STEPSCOPE_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

if(SKBUILD_STATE STREQUAL sdist)
  include(web/build.cmake)
  return()
endif()

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Modules.cmake)

# Each folder names what it may use. See docs/architecture.md.
foreach(folder base ring cupti record wire model sampler formats analysis render query net cluster cloud
               store history loader capture agent server cli)
  add_subdirectory(src/${folder})
endforeach()

add_subdirectory(python)

if(NOT SKBUILD)
  include(cmake/Install.cmake)
  add_subdirectory(examples)
  add_subdirectory(bench)
  if(STEPSCOPE_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(fuzz)
  endif()
endif()
