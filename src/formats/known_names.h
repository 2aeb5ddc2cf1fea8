/* What the names that frameworks write mean.
 *
 * A trace does not say that "ncclAllReduce" communicates or that "step_num" marks a step. The
 * readers ask here, once for each distinct name, and store the answer as a role, a part or a mark.
 * All of the readers' knowledge of such names is in this module. */
#pragma once

#include "model/args.h"
#include "model/host_builder.h"

/* Adds a kind, with the role and part that its name and Chrome category (may be empty) imply. */
uint32_t known_names_add_kind(host_builder *builder, span name, span category);

/* Makes a kind device work. `category` is XLA's for the op, or empty. */
void known_names_make_device_work(event_kind *kind, span name, span category);

/* Whether PyTorch's category says all that a reader needs to know, so that it can leave the
 * arguments alone. */
bool known_names_category_is_known(span category);

/* Sets a track's role, and its process's `device`, by their names as XSpace has them. */
void known_names_place_track(host_trace *trace, track *line);

/* The same for the tracks from `first_track` on, in the formats that TensorFlow and `export` derive
 * from an XSpace. */
void known_names_place_tracks(host_trace *trace, size_t first_track);

/* Kineto gives this argument to the kernels of a collective, whatever their names. */
#define KINETO_COLLECTIVE "Collective name"

/* What an argument of this name means for its event. */
typedef enum arg_meaning {
    MEANS_NOTHING,
    MEANS_STEP,
    MEANS_CUT_STEP,
    MEANS_CUT,
    MEANS_XLA_OP,
    MEANS_FLOW,
    MEANS_CORRELATION,
    MEANS_COLLECTIVE,
    /* These two depend on the value: see known_names_marks(). */
    MEANS_CATEGORY,
    MEANS_FUNCTION_CALL,
} arg_meaning;

arg_meaning known_names_arg_meaning(span name);

/* The event_mark bits for a meaning, where `text` is the argument's value. */
event_marks known_names_marks(arg_meaning meaning, span text);

static inline event_marks marks_with(event_marks marks, event_marks more)
{
    return (event_marks)(((more & MARK_PART) != 0 ? marks & ~MARK_PART : marks) | more);
}
