# Bundles the page into the build folder. Only the three packages that it is made with are
# installed, also there. Sets web_dir and web_outputs.
set(web_source ${CMAKE_CURRENT_LIST_DIR})
set(web_dir ${PROJECT_BINARY_DIR}/web)
set(web_outputs ${web_dir}/index.html ${web_dir}/policy.txt)
set(web_manifests ${web_source}/package.json ${web_source}/package-lock.json ${web_source}/.npmrc)

find_program(NODE_PROGRAM NAMES node nodejs REQUIRED)
file(MAKE_DIRECTORY ${web_dir})
file(GLOB_RECURSE web_files CONFIGURE_DEPENDS ${web_source}/src/*)

add_custom_command(
  OUTPUT ${web_dir}/installed DEPENDS ${web_manifests} WORKING_DIRECTORY ${web_dir}
  COMMENT "Installing the dashboard's packages"
  COMMAND ${CMAKE_COMMAND} -E copy ${web_manifests} .
  COMMAND ${NPM_PROGRAM} ci --omit=dev --prefer-offline --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch installed)

add_custom_command(
  OUTPUT ${web_outputs} COMMENT "Bundling the dashboard"
  DEPENDS ${web_dir}/installed ${web_files} ${web_source}/bundle.mjs ${web_source}/tsconfig.json
  COMMAND ${NODE_PROGRAM} ${web_source}/bundle.mjs ${web_dir})
