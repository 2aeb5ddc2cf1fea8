/* What gcloud keeps on disk. It is read there, since gcloud takes a second to start. */
#pragma once

#include "base/buffer.h"

void gcloud_append_path(buffer *out, const char *name);

/* What `gcloud config get project` says. Appends nothing if there is none. */
void gcloud_append_project(buffer *out);
