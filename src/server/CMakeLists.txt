stepscope_module(server stepscope_capture stepscope_loader stepscope_query stepscope_history)
stepscope_layers(timeline)

include(${PROJECT_SOURCE_DIR}/web/build.cmake)
target_sources(stepscope_server PRIVATE ${web_outputs})
set_source_files_properties(page.c PROPERTIES
  OBJECT_DEPENDS "${web_outputs}" COMPILE_DEFINITIONS WEB_DIR="${web_dir}")
