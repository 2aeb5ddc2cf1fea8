/* What `nsys export --type sqlite` writes. */
#pragma once

#include "formats/reader.h"

extern const format_reader NSIGHT_READER;
