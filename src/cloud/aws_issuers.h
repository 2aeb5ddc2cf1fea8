/* The services that hand out AWS's temporary keys. */
#pragma once

#include "cloud/aws_request.h"

/* Refuses parts that are missing or too long. */
stepscope_status aws_key_set(aws_key *out, span id, span secret, span token,
                             stepscope_error *error);

/* As in ECS, SageMaker, and EKS with Pod Identity. */
bool aws_is_in_container(void);
stepscope_status aws_ask_container(aws_key *out, stepscope_error *error);

/* EC2's metadata service, in its version 2. */
stepscope_status aws_ask_instance(aws_key *out, stepscope_error *error);

typedef struct aws_role {
    span arn;
    span session_name; /* These three may be empty. */
    span external_id;
    span token_file; /* If set, its token proves who asks, and no key is needed. */
} aws_role;

/* Replaces `*key` with one for the role. */
stepscope_status aws_assume_role(const aws_settings *settings, aws_role role, aws_key *key,
                                 stepscope_error *error);
