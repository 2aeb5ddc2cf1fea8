/* Our tables in the shapes of the /data replies of TensorBoard's Profile plugin. What we do not
 * measure is left out or null, never 0. */
#pragma once

#include "model/table.h"
#include "wire/json_writer.h"

typedef void tensorboard_shape(json_writer *json, const table_set *tables);

/* Google Charts DataTables, with XProf's column ids, at XProf's places in the array. */
tensorboard_shape shape_overview, shape_input_pipeline, shape_op_stats, shape_kernel_stats;
tensorboard_shape shape_hlo_stats;

/* An array of DataTables with our own keys as their ids. */
tensorboard_shape shape_own_tables;

/* Protos as JSON. */
tensorboard_shape shape_op_profile, shape_memory_profile;
