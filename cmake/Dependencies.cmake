set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

set(missing_debian "")
set(missing_fedora "")

# Defines dep::<name>. Static archives come first, so that the program runs in a slim container.
# With no libraries, only the header is needed: it holds the code, or the library is loaded
# on first use.
function(stepscope_dependency name header debian fedora)
  find_path(${name}_INCLUDE_DIR ${header})
  set(found ${${name}_INCLUDE_DIR})
  add_library(dep::${name} INTERFACE IMPORTED)
  foreach(library ${ARGN})
    find_library(${library}_LIBRARY NAMES lib${library}.a ${library})
    target_link_libraries(dep::${name} INTERFACE ${${library}_LIBRARY})
    if(NOT ${library}_LIBRARY)
      set(found FALSE)
    endif()
  endforeach()
  if(found)
    target_include_directories(dep::${name} INTERFACE ${${name}_INCLUDE_DIR})
  else()
    set(missing_debian "${missing_debian} ${debian}" PARENT_SCOPE)
    set(missing_fedora "${missing_fedora} ${fedora}" PARENT_SCOPE)
  endif()
endfunction()

stepscope_dependency(nghttp2 nghttp2/nghttp2.h libnghttp2-dev libnghttp2-devel nghttp2)
stepscope_dependency(event event2/event.h libevent-dev libevent-devel event_extra event_core)
stepscope_dependency(jansson jansson.h libjansson-dev jansson-devel jansson)
stepscope_dependency(expat expat.h libexpat1-dev expat-devel expat)
stepscope_dependency(zlib zlib.h zlib1g-dev zlib-devel z)
stepscope_dependency(sqlite sqlite3.h libsqlite3-dev sqlite-devel sqlite3)
target_link_libraries(dep::sqlite INTERFACE m ${CMAKE_DL_LIBS})
stepscope_dependency(xxhash xxhash.h libxxhash-dev xxhash-devel)
stepscope_dependency(curl curl/curl.h libcurl4-openssl-dev libcurl-devel)
stepscope_dependency(openssl openssl/evp.h libssl-dev openssl-devel)

# Of the C++ runtime we take only __cxa_demangle, for kernels' names. The compiler knows where it is.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libsupc++.a
                OUTPUT_VARIABLE demangler OUTPUT_STRIP_TRAILING_WHITESPACE)
add_library(dep::demangler INTERFACE IMPORTED)
target_link_libraries(dep::demangler INTERFACE ${demangler})
if(NOT IS_ABSOLUTE "${demangler}")
  string(APPEND missing_debian " g++")
  string(APPEND missing_fedora " libstdc++-static")
endif()

if(missing_debian)
  message(FATAL_ERROR "stepscope needs packages that are not installed. Install them with one of:\n"
                      "  sudo apt-get install${missing_debian}\n"
                      "  sudo dnf install${missing_fedora}\n")
endif()
