/* Turns the options of `job submit` into a CustomJob. */
#pragma once

#include "cli/cloud_options.h"

/* Returns the exit status, having printed any error. On EXIT_DONE the caller releases `*out`. */
int job_request_build(const cli_call *call, json_t **out);

/* A job runs beside its TensorBoard, so a whole name for that gives the default location. */
stepscope_status job_request_location(const cli_call *call, vertex_name *out,
                                      stepscope_error *error);
