/* CLUSTER_SPEC and TF_CONFIG: {"cluster": {pool: [address]}, "task": {"type": pool, "index": n}} */
#include "base/text.h"
#include "cluster/launch.h"
#include "cluster/place.h"
#include "wire/json_tree.h"

/* In the order of their ranks, so the first task found is the chief. Other pools follow. */
static const char *const TRAINING_POOLS[] = {"workerpool0", "chief", "master", "workerpool1",
                                             "worker"};

typedef struct task_reader {
    variables *from;
    launch *out;
    const char *own_pool;
    int64_t own_index;
    bool found_own;
    size_t trainer_count;
} task_reader;

static bool is_training_pool(const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(TRAINING_POOLS); i++) {
        if (strcmp(name, TRAINING_POOLS[i]) == 0) {
            return true;
        }
    }
    return false;
}

static stepscope_status read_pool(task_reader *reader, const char *name, const json_t *pool,
                                  stepscope_error *error)
{
    launch *out = reader->out;
    if (!json_is_array(pool)) {
        return error_set(error, STEPSCOPE_BAD_DATA, "cluster.%s is not a list", name);
    }
    for (size_t i = 0; i < json_array_size(pool); i++) {
        const char *text = json_string_value(json_array_get(pool, i));
        launch_node node = {.optional = !is_training_pool(name)};
        if (text == NULL) {
            return error_set(error, STEPSCOPE_BAD_DATA, "cluster.%s is not a list of host:port",
                             name);
        }
        TRY(address_parse(span_of(text), &node.address, error));
        if (strcmp(name, reader->own_pool) == 0 && (int64_t)i == reader->own_index) {
            reader->found_own = true;
            out->node = out->nodes.count;
        }
        if (!launch_add_node(reader->from, out, node)) {
            return error_set(error, STEPSCOPE_TOO_LARGE, "more than %d tasks", CLUSTER_MAX_NODES);
        }
    }
    return STEPSCOPE_OK;
}

/* By name, because the tasks of one job may write their pools in different orders. */
static const char *next_other_pool(json_t *pools, const char *after)
{
    const char *next = NULL;
    for (void *at = json_object_iter(pools); at != NULL; at = json_object_iter_next(pools, at)) {
        const char *name = json_object_iter_key(at);
        if (!is_training_pool(name) && (after == NULL || strcmp(name, after) > 0) &&
            (next == NULL || strcmp(name, next) < 0)) {
            next = name;
        }
    }
    return next;
}

static stepscope_status read_pools(task_reader *reader, json_t *pools, stepscope_error *error)
{
    enum { MAX_POOLS = 64 };
    if (json_object_size(pools) > MAX_POOLS) {
        return error_set(error, STEPSCOPE_TOO_LARGE, "more than %d pools", MAX_POOLS);
    }
    for (size_t i = 0; i < ARRAY_COUNT(TRAINING_POOLS); i++) {
        const json_t *pool = json_object_get(pools, TRAINING_POOLS[i]);
        if (pool != NULL) {
            TRY(read_pool(reader, TRAINING_POOLS[i], pool, error));
        }
    }
    reader->trainer_count = reader->out->nodes.count;
    for (const char *name = NULL; (name = next_other_pool(pools, name)) != NULL;) {
        TRY(read_pool(reader, name, json_object_get(pools, name), error));
    }
    return STEPSCOPE_OK;
}

static stepscope_status read_task(task_reader *reader, const json_t *task, stepscope_error *error)
{
    const json_t *index = json_object_get(task, "index");
    reader->own_pool = json_string_value(json_object_get(task, "type"));
    reader->own_index = json_integer_value(index);
    bool has_index = json_is_integer(index) ||
                     text_to_int(span_of(json_string_value(index)), &reader->own_index);
    if (reader->own_pool == NULL || !has_index || reader->own_index < 0 ||
        reader->own_index >= CLUSTER_MAX_NODES) {
        return error_set(error, STEPSCOPE_BAD_DATA, "it needs task.type and task.index");
    }
    return STEPSCOPE_OK;
}

static stepscope_status read_document(variables *from, const json_t *document, launch *out,
                                      stepscope_error *error)
{
    task_reader reader = {.from = from, .out = out};
    json_t *pools = json_object_get(document, "cluster");
    if (!json_is_object(pools)) {
        return error_set(error, STEPSCOPE_BAD_DATA, "it has no \"cluster\" object");
    }
    TRY(read_task(&reader, json_object_get(document, "task"), error));
    TRY(read_pools(&reader, pools, error));
    if (!reader.found_own) {
        /* TensorFlow leaves an evaluator out of the cluster. */
        if (strcmp(reader.own_pool, "evaluator") != 0 || out->nodes.count == 0) {
            return error_set(error, STEPSCOPE_BAD_DATA, "task %lld of '%s' is not in the cluster",
                             (long long)reader.own_index, reader.own_pool);
        }
        out->node = out->nodes.count + (size_t)reader.own_index;
    }
    out->rank = (int)out->node;
    /* A capture misses each rank below the world size that is absent, so only trainers count. */
    out->world_size = (int)MAX_OF(reader.trainer_count, out->node + 1);
    out->one_node = out->nodes.count == 1 && out->node == 0;
    out->leads = out->node == 0;
    out->chief = out->nodes.items[0].address;
    out->job = text_stable_hash(TEXT_HASH_SEED, span_of(address_format(&out->chief).text));
    out->nodes_are_tasks = true;
    return STEPSCOPE_OK;
}

static bool read_task_list(variables *from, const char *name, launch *out)
{
    const char *text = variables_text(from, name);
    if (text == NULL) {
        return false;
    }
    json_error_t syntax;
    json_t *document = NULL;
    if (!json_tree_parse(span_of(text), 0, &document, &syntax)) {
        from->out_of_memory = true;
        return false;
    }
    if (document == NULL) {
        variables_problem(from, "%s is not JSON: %s", name, syntax.text);
        return false;
    }
    /* "{}" is the usual way to say that there is no cluster. */
    bool usable = !json_is_object(document) || json_object_size(document) > 0;
    stepscope_error error;
    if (usable && read_document(from, document, out, &error) != STEPSCOPE_OK) {
        variables_problem(from, "%s: %s", name, error.message);
        usable = false;
    }
    json_decref(document);
    return usable;
}

bool launch_read_vertex(variables *from, launch *out)
{
    return read_task_list(from, "CLUSTER_SPEC", out);
}

bool launch_read_tf_config(variables *from, launch *out)
{
    return read_task_list(from, "TF_CONFIG", out);
}
