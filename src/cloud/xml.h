/* The XML of AWS's replies, as a tree that wire/json_tree.h can read.
 *
 * An element with children becomes an object, and one without becomes its text. A name that comes
 * again under one parent becomes an array. Attributes are dropped. */
#pragma once

#include "wire/json_tree.h"

/* {"<root's name>": ...} for json_decref(), or NULL if it is not such XML. */
json_t *xml_to_tree(span text);

/* The children called `name`, whether there are several or one. NULL past the last. */
const json_t *xml_child_at(const json_t *parent, const char *name, size_t index);

void xml_append_escaped(buffer *out, span text);
