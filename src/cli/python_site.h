/* Lets any Python that `stepscope run` starts import our package, and start it unasked. */
#pragma once

#include "base/buffer.h"

/* Appends the folder that holds only the start-up hook. NOT_FOUND where the program was built
 * without the Python package. */
stepscope_status python_site_find(buffer *folder, stepscope_error *error);

/* Puts that folder first on PYTHONPATH. After NOT_FOUND, programs in C can still be profiled. */
stepscope_status python_site_expose(stepscope_error *error);
