/* What a Python frame's file and function say about it. All of the analyses' knowledge of such
 * names is here. */
#pragma once

#include "model/stacks.h"
#include "model/step_part.h"

/* frame_trait bits. `package` is the folder of an installed package that is the user's own, or
 * empty. */
uint32_t frame_traits_of(const frame_name *frame, span package);

/* The folder of the installed package that holds `file`, or the empty span. */
span package_folder_of(span file);

/* Input or a checkpoint, if the frame stands for that; else PART_OTHER. */
step_part frame_part_of(span function, span file, uint32_t traits);

/* Too weak a sign for the training thread, whose `read_metrics` is no input. */
bool frame_is_named_as_a_loader(span function);
