stepscope_module(loader stepscope_formats stepscope_analysis stepscope_store)

# A listing goes by the table of formats.
target_link_libraries(stepscope_store PUBLIC stepscope_formats)
