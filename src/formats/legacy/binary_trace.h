/* The `trace` file of TensorBoard 1.x: a tensorflow.profiler.Trace message. */
#pragma once

#include "formats/reader.h"

extern const format_reader BINARY_TRACE_READER;
