/* Slurm's srun. A batch script is not a step: it runs once, whatever SLURM_NTASKS says. */
#include "base/text.h"
#include "cluster/launch.h"
#include "cluster/place.h"

#include <stdio.h>

enum { MAX_RANGE_DIGITS = 9, MAX_BRACKETS = 8 };

typedef struct host_expander {
    variables *from;
    launch *out;
    char host[ADDRESS_HOST_CAPACITY];
} host_expander;

static bool read_bound(span digits, int64_t *out)
{
    return digits.size <= MAX_RANGE_DIGITS && text_to_int(digits, out) && *out >= 0;
}

/* Adds every host that `pattern` stands for, after the first `size` bytes of expander->host. */
static bool expand_pattern(host_expander *expander, size_t size, span pattern, int depth)
{
    bool has_ranges = span_contains(pattern, "[");
    span literal = span_take_until(&pattern, '[');
    if (depth > MAX_BRACKETS || size + literal.size + MAX_RANGE_DIGITS >= sizeof expander->host) {
        return false;
    }
    text_copy(expander->host + size, sizeof expander->host - size, literal);
    size += literal.size;
    if (!has_ranges) {
        launch_node node = {0};
        return address_parse(span_of(expander->host), &node.address, NULL) == STEPSCOPE_OK &&
               launch_add_node(expander->from, expander->out, node);
    }
    bool valid = span_contains(pattern, "]");
    span ranges = span_take_until(&pattern, ']');
    do {
        span last_digits = span_take_until(&ranges, ',');
        span first_digits = span_take_until(&last_digits, '-');
        int64_t first = 0;
        int64_t last = 0;
        valid = valid && read_bound(first_digits, &first) &&
                read_bound(last_digits.size > 0 ? last_digits : first_digits, &last) &&
                first <= last;
        for (int64_t number = first; valid && number <= last; number++) {
            int digits = snprintf(expander->host + size, sizeof expander->host - size, "%0*d",
                                  (int)first_digits.size, (int)number);
            valid = expand_pattern(expander, size + (size_t)digits, pattern, depth + 1);
        }
    } while (valid && ranges.size > 0);
    return valid;
}

/* "n[001-003,007],m2" */
static bool expand_host_list(variables *from, const char *list, launch *out)
{
    host_expander expander = {.from = from, .out = out};
    const char *start = list;
    bool in_brackets = false;
    for (const char *at = list;; at++) {
        in_brackets = *at == '[' || (in_brackets && *at != ']');
        if (*at == '\0' || (*at == ',' && !in_brackets)) {
            if (!expand_pattern(&expander, 0, (span){start, (size_t)(at - start)}, 0)) {
                return false;
            }
            if (*at == '\0') {
                return true;
            }
            start = at + 1;
        }
    }
}

static size_t find_own_node(variables *from, const launch *out)
{
    int node = variables_int(from, "SLURM_NODEID", 0, (int)out->nodes.count - 1, -1);
    for (size_t i = 0; node < 0 && i < out->nodes.count; i++) {
        if (launch_is_this_host(out->nodes.items[i].address.host)) {
            return i;
        }
    }
    return node >= 0 ? (size_t)node : out->nodes.count;
}

bool launch_read_slurm(variables *from, launch *out)
{
    const char *hosts = variables_text(from, "SLURM_STEP_NODELIST");
    bool has_step_size = variables_text(from, "SLURM_STEP_NUM_TASKS") != NULL;
    if (hosts == NULL ||
        !launch_read_rank(from, "SLURM_PROCID",
                          has_step_size ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS", out)) {
        return false;
    }
    out->job = variables_hash(from, "SLURM_JOB_ID", TEXT_HASH_SEED);
    out->job = variables_hash(from, "SLURM_STEP_ID", out->job);
    if (!expand_host_list(from, hosts, out)) {
        variables_problem(from, "SLURM_STEP_NODELIST is '%.60s', not a list of at most %d hosts",
                          hosts, CLUSTER_MAX_NODES);
        out->nodes.count = 0;
        out->one_node = true;
        return true;
    }
    out->one_node = out->nodes.count == 1;
    out->node = out->one_node ? 0 : find_own_node(from, out);
    out->leads = out->node == 0;
    out->chief = out->nodes.items[0].address;
    return true;
}
