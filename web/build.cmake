# Bundles the page into the build folder. Only the three packages that it is made with are
# installed, also there. An sdist has it ready, in bundled/. Sets web_dir and web_outputs.
set(web_source ${CMAKE_CURRENT_LIST_DIR})
set(web_dir ${PROJECT_BINARY_DIR}/web)
if(EXISTS ${PROJECT_SOURCE_DIR}/PKG-INFO)
  set(web_dir ${web_source}/bundled)
endif()
set(web_outputs ${web_dir}/index.html ${web_dir}/policy.txt)
if(EXISTS ${PROJECT_SOURCE_DIR}/PKG-INFO)
  return()
endif()

set(web_manifests ${web_source}/package.json ${web_source}/package-lock.json ${web_source}/.npmrc)
set(with_node ${PROJECT_SOURCE_DIR}/scripts/with-node 18)
set(web_install ${with_node} npm ci --omit=dev --prefer-offline --loglevel=error)
set(web_bundle ${with_node} node ${web_source}/bundle.mjs ${web_dir})
file(MAKE_DIRECTORY ${web_dir})

# Making an sdist configures, but builds nothing.
if(SKBUILD_STATE STREQUAL sdist)
  file(COPY ${web_manifests} DESTINATION ${web_dir})
  execute_process(COMMAND ${web_install} WORKING_DIRECTORY ${web_dir} COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${web_bundle} COMMAND_ERROR_IS_FATAL ANY)
  file(COPY ${web_outputs} DESTINATION ${web_source}/bundled)
  return()
endif()

file(GLOB_RECURSE web_files CONFIGURE_DEPENDS ${web_source}/src/*)

add_custom_command(
  OUTPUT ${web_dir}/installed DEPENDS ${web_manifests} WORKING_DIRECTORY ${web_dir}
  COMMENT "Installing the dashboard's packages"
  COMMAND ${CMAKE_COMMAND} -E copy ${web_manifests} .
  COMMAND ${web_install}
  COMMAND ${CMAKE_COMMAND} -E touch installed)

add_custom_command(
  OUTPUT ${web_outputs} COMMENT "Bundling the dashboard"
  DEPENDS ${web_dir}/installed ${web_files} ${web_source}/bundle.mjs ${web_source}/tsconfig.json
  COMMAND ${web_bundle})
