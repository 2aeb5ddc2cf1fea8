stepscope_module(base dep::xxhash)
set_target_properties(stepscope_base PROPERTIES POSITION_INDEPENDENT_CODE ON)
