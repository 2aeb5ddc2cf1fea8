/* From a path to a loaded profile.
 *
 * The capture's files are listed and grouped by host (host_plan.h), and capture.json is read
 * (manifest.h). Then the hosts load side by side, each from the cache if it is there and else from
 * its files. Every call blocks, and may be made from any thread. */
#pragma once

#include "loader/options.h"
#include "model/profile.h"
#include "store/logdir.h"

/* A damaged host among good ones is a warning, and sets `is_partial`.
 * Release `out` with profile_release() in either case. */
stepscope_status loader_open(const char *path, const loader_options *options, profile *out,
                             stepscope_error *error);
stepscope_status loader_load(const logdir_capture *capture, const loader_options *options,
                             profile *out, stepscope_error *error);

/* The hosts that have events or saved results, each once. They are for host_names_release().
 */
typedef ARRAY_OF(char *) host_names;
stepscope_status loader_list_hosts(const logdir_capture *capture, host_names *out,
                                   stepscope_error *error);
void host_names_release(host_names *names);
