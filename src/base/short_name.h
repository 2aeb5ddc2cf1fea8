/* A C++ kernel's name, shortened to what tells it from others.
 *
 * Such names run to hundreds of characters, and begin alike. Namespaces, parameters and the
 * template arguments that every kernel has are dropped. Where the function only launches what it is
 * given, the arguments come first: "CUDAFunctor_add, float, 4 (vectorized_elementwise_kernel)". */
#pragma once

#include "base/buffer.h"

/* False, with nothing appended, if the name is short or no C++ function's. */
bool short_name_append(buffer *out, span name);

/* The word of `name` at which it first differs from `other`. It points into `name`. */
span short_name_difference(span name, span other);
