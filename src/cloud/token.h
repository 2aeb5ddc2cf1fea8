/* From a file of Google credentials to an access token. Each type of file is a row in a table. */
#pragma once

#include "wire/json_tree.h"

typedef struct minted_token {
    buffer text; /* The caller releases it in either case. */
    int64_t life_s;
} minted_token;

/* Whether the type is known and its fields are there. No network. */
stepscope_status token_check_credentials(const json_t *credentials, stepscope_error *error);

stepscope_status token_mint(const json_t *credentials, minted_token *out, stepscope_error *error);

/* Reads OAuth's reply, which the metadata server gives too. */
stepscope_status token_parse_reply(span reply, minted_token *out, stepscope_error *error);

/* The account that the tokens are for, or the empty span. */
span token_account(const json_t *credentials);
