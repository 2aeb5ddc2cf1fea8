#include "cloud/xml.h"

#include <expat.h>
#include <limits.h>

enum { MAX_DEPTH = 16 };

typedef struct tree_builder {
    XML_Parser parser;
    json_t *open[MAX_DEPTH]; /* The children so far of the document, and of each open element. */
    size_t depth;
    buffer text;
    bool failed;
} tree_builder;

static void give_up(tree_builder *self)
{
    self->failed = true;
    XML_StopParser(self->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)name;
    (void)attributes;
    tree_builder *self = context;
    if (self->depth + 1 == MAX_DEPTH || (self->open[self->depth + 1] = json_object()) == NULL) {
        give_up(self);
        return;
    }
    self->depth++;
    self->text.size = 0;
}

static void on_text(void *context, const char *text, int size)
{
    buffer_append(&((tree_builder *)context)->text, text, (size_t)size);
}

static bool add_child(json_t *parent, const char *name, json_t *child)
{
    json_t *earlier = json_object_get(parent, name);
    if (json_is_array(earlier)) {
        return json_array_append(earlier, child) == 0;
    }
    return json_object_set_new(parent, name,
                               earlier == NULL ? json_incref(child)
                                               : json_pack("[OO]", earlier, child)) == 0;
}

static void on_end(void *context, const char *name)
{
    tree_builder *self = context;
    if (self->failed) {
        return;
    }
    json_t *element = self->open[self->depth--];
    if (json_object_size(element) == 0) {
        json_decref(element);
        element = json_string(buffer_text(&self->text));
    }
    if (element == NULL || self->text.failed ||
        !add_child(self->open[self->depth], name, element)) {
        give_up(self);
    }
    json_decref(element);
}

/* No reply has one, and it could define entities that expand without end. */
static void on_doctype(void *context, const char *name, const char *system_id,
                       const char *public_id, int has_subset)
{
    (void)name;
    (void)system_id;
    (void)public_id;
    (void)has_subset;
    give_up(context);
}

json_t *xml_to_tree(span text)
{
    /* S3 keeps a slow reply alive with blanks, which may not precede XML's declaration. */
    while (span_starts_with(text, " ") || span_starts_with(text, "\n")) {
        text = (span){text.data + 1, text.size - 1};
    }
    tree_builder self = {.parser = XML_ParserCreate(NULL), .open = {json_object()}};
    bool is_whole = self.parser != NULL && self.open[0] != NULL && text.size <= INT_MAX;
    if (is_whole) {
        XML_SetUserData(self.parser, &self);
        XML_SetElementHandler(self.parser, on_start, on_end);
        XML_SetCharacterDataHandler(self.parser, on_text);
        XML_SetStartDoctypeDeclHandler(self.parser, on_doctype);
        is_whole = XML_Parse(self.parser, text.data, (int)text.size, XML_TRUE) == XML_STATUS_OK;
    }
    json_t *tree = is_whole && !self.failed ? json_incref(self.open[0]) : NULL;
    for (size_t i = 0; i <= self.depth; i++) {
        json_decref(self.open[i]);
    }
    XML_ParserFree(self.parser);
    buffer_release(&self.text);
    return tree;
}

const json_t *xml_child_at(const json_t *parent, const char *name, size_t index)
{
    const json_t *children = json_object_get(parent, name);
    return json_is_array(children) ? json_array_get(children, index) : index == 0 ? children : NULL;
}

void xml_append_escaped(buffer *out, span text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '&' || text.data[i] == '<' || text.data[i] == '>') {
            buffer_printf(out, "&#%d;", text.data[i]);
        } else {
            buffer_append_char(out, text.data[i]);
        }
    }
}
