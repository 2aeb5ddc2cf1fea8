set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)

# Messages are cut to fit on purpose, hence no truncation warning.
add_compile_options(
  -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wno-format-nonliteral -Wno-missing-field-initializers
  $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes> $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>
  $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation> -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections -Wl,--as-needed)

if(STEPSCOPE_WERROR)
  add_compile_options(-Werror)
endif()

if(STEPSCOPE_SANITIZE)
  add_compile_options(-fsanitize=${STEPSCOPE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -O1)
  add_link_options(-fsanitize=${STEPSCOPE_SANITIZE})
endif()

if(STEPSCOPE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
