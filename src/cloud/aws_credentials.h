/* The key that signs requests to AWS, looked for in the order of AWS's own tools: the variables,
 * a web identity, the profile, the container's role, the instance's. */
#pragma once

#include "cloud/aws_request.h"

/* Gives the process's key, renewed shortly before it expires. To have a refused key renewed, pass
 * it in `*key` again; otherwise pass a zeroed one. */
stepscope_status aws_credentials_get(const aws_settings *settings, aws_key *key,
                                     stepscope_error *error);
