/* Lets any Python that `stepscope run` starts import our package, and start it unasked. */
#pragma once

#include "base/buffer.h"

/* Puts the folder of the start-up hook first on PYTHONPATH. NOT_FOUND where the program was built
 * without the Python package; programs in C can still be profiled. */
stepscope_status python_site_expose(stepscope_error *error);
