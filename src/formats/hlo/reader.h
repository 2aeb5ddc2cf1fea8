/* The parts of xla.HloProto that the tools use. */
#pragma once

#include "model/hlo.h"

/* Release `out` in either case. */
stepscope_status hlo_proto_read(span bytes, hlo_module *out, stepscope_error *error);
