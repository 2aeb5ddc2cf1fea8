find_library(cmocka_LIBRARY cmocka REQUIRED)
get_property(modules GLOBAL PROPERTY STEPSCOPE_MODULES)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support OBJECT ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC ${modules} ${cmocka_LIBRARY} Threads::Threads m)
# Lets support/failing_allocator.c refuse an allocation.
foreach(function malloc calloc realloc reallocarray strdup strndup)
  target_link_options(test_support PUBLIC -Wl,--wrap=${function})
endforeach()

set(unit_timeout 300)
if(CMAKE_CROSSCOMPILING)
  set(unit_timeout 1800)
  # The kernel cannot start the agent by itself.
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
  file(GENERATE OUTPUT emulated_agent FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
       CONTENT "#!/bin/sh\nexec ${emulator} $<TARGET_FILE:stepscope_program> \"$@\"\n")
endif()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${unit_timeout})
  if(name MATCHES "^recorder")
    # Built in, so that its allocations can be refused too.
    file(GLOB recorder_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/record/*.c)
    target_sources(${name} PRIVATE ${recorder_sources})
    # ThreadSanitizer watches the trainer's side, so the ordinary build's agent will do.
    set(agent ${PROJECT_BINARY_DIR}/stepscope)
    if(STEPSCOPE_SANITIZE STREQUAL thread)
      set(agent ${PROJECT_BINARY_DIR}/../stepscope)
    elseif(CMAKE_CROSSCOMPILING)
      set(agent ${CMAKE_CURRENT_BINARY_DIR}/emulated_agent)
    endif()
    set_tests_properties(${name} PROPERTIES ENVIRONMENT STEPSCOPE_PROGRAM=${agent})
  endif()
endforeach()

# Trainers that the end-to-end tests drive.
file(GLOB programs CONFIGURE_DEPENDS programs/*.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE stepscope Threads::Threads)
endforeach()

add_executable(agent_short_of_memory agent/short_of_memory.c)
target_link_libraries(agent_short_of_memory PRIVATE test_support)
