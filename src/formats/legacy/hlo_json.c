/* memory_viewer.json is an HloProto as JSON. It is turned back into the message, so that there is
 * one reader of programs. */
#include "base/text.h"
#include "formats/hlo/schema.h"
#include "formats/legacy/readers.h"
#include "model/hlo.h"
#include "wire/proto_writer.h"

typedef struct json_field {
    const char *key;
    uint32_t number;
    const struct json_field *members; /* For a message. */
    bool is_text;
} json_field;

static const json_field SHAPE[] = {{"elementType", HLO_SHAPE_ELEMENT_TYPE},
                                   {"dimensions", HLO_SHAPE_DIMENSIONS},
                                   {"tupleShapes", HLO_SHAPE_MEMBERS, SHAPE},
                                   {NULL}};
static const json_field METADATA[] = {{"opName", HLO_METADATA_OP_NAME, NULL, true}, {NULL}};
static const json_field INSTRUCTION[] = {{"name", HLO_INSTRUCTION_NAME, NULL, true},
                                         {"opcode", HLO_INSTRUCTION_OPCODE, NULL, true},
                                         {"shape", HLO_INSTRUCTION_SHAPE, SHAPE},
                                         {"metadata", HLO_INSTRUCTION_METADATA, METADATA},
                                         {"id", HLO_INSTRUCTION_ID},
                                         {"operandIds", HLO_INSTRUCTION_OPERANDS},
                                         {"calledComputationIds", HLO_INSTRUCTION_CALLEES},
                                         {NULL}};
static const json_field COMPUTATION[] = {
    {"name", HLO_COMPUTATION_NAME, NULL, true},
    {"instructions", HLO_COMPUTATION_INSTRUCTIONS, INSTRUCTION},
    {"id", HLO_COMPUTATION_ID},
    {NULL}};
static const json_field MODULE[] = {{"name", HLO_MODULE_NAME, NULL, true},
                                    {"computations", HLO_MODULE_COMPUTATIONS, COMPUTATION},
                                    {NULL}};
static const json_field LOCATION[] = {
    {"instructionName", HLO_LOCATION_INSTRUCTION_NAME, NULL, true},
    {"instructionId", HLO_LOCATION_INSTRUCTION_ID},
    {NULL}};
static const json_field BUFFER[] = {{"id", HLO_BUFFER_ID},
                                    {"size", HLO_BUFFER_SIZE},
                                    {"definedAt", HLO_BUFFER_DEFINED_AT, LOCATION},
                                    {"color", HLO_BUFFER_COLOR},
                                    {NULL}};
static const json_field ASSIGNED[] = {{"logicalBufferId", HLO_ASSIGNED_BUFFER_ID}, {NULL}};
static const json_field ALLOCATION[] = {
    {"index", HLO_ALLOCATION_INDEX},
    {"size", HLO_ALLOCATION_SIZE},

    {"isEntryComputationParameter", HLO_ALLOCATION_IS_PARAMETER},
    {"maybeLiveOut", HLO_ALLOCATION_IS_OUTPUT},
    {"color", HLO_ALLOCATION_COLOR},
    {"assigned", HLO_ALLOCATION_ASSIGNED, ASSIGNED},
    {"isConstant", HLO_ALLOCATION_IS_CONSTANT},
    {NULL}};
static const json_field EVENT[] = {{"kind", HLO_EVENT_KIND},
                                   {"bufferId", HLO_EVENT_BUFFER_ID},
                                   {"instructionName", HLO_EVENT_INSTRUCTION_NAME, NULL, true},
                                   {"shareWithCanonicalId", HLO_EVENT_SHARED_ID},
                                   {NULL}};
static const json_field TRACE[] = {{"events", HLO_TRACE_EVENTS, EVENT}, {NULL}};
static const json_field ASSIGNMENT[] = {
    {"logicalBuffers", HLO_ASSIGNMENT_BUFFERS, BUFFER},
    {"bufferAllocations", HLO_ASSIGNMENT_ALLOCATIONS, ALLOCATION},
    {"heapSimulatorTraces", HLO_ASSIGNMENT_TRACES, TRACE},
    {NULL}};
static const json_field PROTO[] = {{"hloModule", HLO_PROTO_MODULE, MODULE},
                                   {"bufferAssignment", HLO_PROTO_ASSIGNMENT, ASSIGNMENT},
                                   {NULL}};

/* A number, a bool, or an enum by name. */
static uint64_t integer_of(const json_t *value)
{
    span text = span_of(json_string_value(value));
    int64_t integer = 0;
    if (text_to_int(text, &integer)) {
        return (uint64_t)integer;
    }
    if (text.size > 0) {
        return span_is(text, "FREE")         ? HLO_FREE
               : span_is(text, "SHARE_WITH") ? HLO_SHARE
                                             : hlo_element_named(text.data);
    }
    double number = json_number_value(value);
    return json_is_true(value) ? 1 : fabs(number) < 9e18 ? (uint64_t)(int64_t)number : 0;
}

static void write_message(const json_t *object, const json_field *fields, buffer *out);

static void write_value(const json_t *value, const json_field *field, buffer *out)
{
    if (field->members != NULL) {
        size_t mark = proto_begin(out, field->number);
        write_message(value, field->members, out);
        proto_end(out, mark);
    } else if (field->is_text) {
        proto_write_bytes(out, field->number, span_of(json_string_value(value)));
    } else {
        proto_write_varint(out, field->number, integer_of(value));
    }
}

static void write_message(const json_t *object, const json_field *fields, buffer *out)
{
    for (const json_field *field = fields; field->key != NULL; field++) {
        const json_t *value = json_object_get(object, field->key);
        for (size_t i = 0; i < json_array_size(value); i++) {
            write_value(json_array_get(value, i), field, out);
        }
        if (value != NULL && !json_is_array(value)) {
            write_value(value, field, out);
        }
    }
}

void legacy_hlo_json_to_proto(const json_t *root, buffer *out)
{
    write_message(root, PROTO, out);
}
