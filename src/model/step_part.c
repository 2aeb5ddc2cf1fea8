#include "model/step_part.h"

#include "base/array.h"
#include "model/collectives.h"

#include <ctype.h>

enum { MAX_WORDS = 8, WORD_CAPACITY = 24 };

static const char *const PART_NAMES[PART_COUNT] = {
    "input", "compute", "communication", "compile", "checkpoint", "other", "idle"};

/* Each word is between spaces, so that a search for " word " finds whole words only. */
typedef struct word_list {
    char words[MAX_WORDS][WORD_CAPACITY];
    size_t count;
    bool has_more;
} word_list;

typedef struct part_rule {
    step_part part;
    const char *telling; /* One of these must occur, or two neighbours that join into one. */
    const char *allowed; /* If set, every other word must be one of these or of FILLER. */
} part_rule;

static const char FILLER[] = " a an and the to from for of on get do run wait waiting time step "
                             "train training eval test val validation slow sync async host py ";

/* Models have layers called "input_norm" and a "CheckpointFunction" that saves nothing, so these
 * parts are only granted to names that speak of nothing else. The first match wins. */
static const part_rule RULES[] = {
    {PART_CHECKPOINT, " checkpoint checkpoints checkpointing ckpt save saving snapshot ",
     " model models weights state dict params write writing load restore upload disk torch "
     "optimizer manager orbax saver pretrained stall "},
    {PART_COMPILE, " compile compiling compilation recompile recompilation retrace retracing ",
     " jit xla torch model graph backend function fn inner module kernel "},
    {PART_COMMUNICATION,
     " allreduce allgather reducescatter alltoall nccl rccl gloo hccl mpi barrier collective "
     "collectives communication communicate comm comms psum pmean ppermute gradsync "
     "gradientsync syncgrads syncgradients exchangegradients gradientexchange averagegradients ",
     NULL},
    {PART_INPUT,
     " input inputs data dataloader dataset loader infeed load loading loadbatch nextbatch "
     "getbatch readbatch fetchbatch makebatch preparebatch samplebatch forbatch getnext "
     "preprocess preprocessing augment augmentation collate ",
     " batch batches minibatch next read reading fetch make prepare prep sample samples pipeline "
     "iter iterator queue image images examples decode io stall gen generator generate "
     "processing "},
    {PART_COMPUTE,
     " forward backward fwd bwd backprop optimizer optimiser optim update loss compute gradient "
     "gradients grad grads matmul gemm conv attention adam sgd trainstep evalstep inference "
     "predict ",
     NULL},
};

const char *step_part_name(step_part part)
{
    return PART_NAMES[part];
}

step_part step_part_named(span name)
{
    step_part part = 0;
    while (part < PART_COUNT && !span_is(name, PART_NAMES[part])) {
        part++;
    }
    return part;
}

/* Words end at anything but a letter, and where camelCase starts a new one. */
static word_list split_words(span name)
{
    word_list list = {0};
    const unsigned char *text = (const unsigned char *)name.data;
    for (size_t at = 0; at < name.size;) {
        if (!isalpha(text[at])) {
            at++;
            continue;
        }
        if (list.count == MAX_WORDS) {
            list.has_more = true;
            break;
        }
        char *word = list.words[list.count++];
        size_t length = 0;
        word[length++] = ' ';
        do {
            if (length < WORD_CAPACITY - 2) {
                word[length++] = (char)tolower(text[at]);
            }
            at++;
        } while (at < name.size && isalpha(text[at]) &&
                 !(isupper(text[at]) && islower(text[at - 1])));
        word[length] = ' ';
    }
    return list;
}

/* Whether `count` words from `first` on, joined, are in the set. */
static bool joined_is_in(const word_list *list, size_t first, size_t count, const char *set)
{
    char joined[3 * WORD_CAPACITY] = " ";
    size_t length = 1;
    for (size_t i = first; i < first + count; i++) {
        size_t size = strlen(list->words[i] + 1);
        memcpy(joined + length, list->words[i] + 1, size);
        length += size - 1;
    }
    return strstr(set, joined) != NULL;
}

static bool rule_matches(const part_rule *rule, const word_list *list)
{
    bool told = false;
    for (size_t i = 0; i < list->count; i++) {
        bool tells = false;
        for (size_t count = 1; count <= 3 && i + count <= list->count && !tells; count++) {
            tells = joined_is_in(list, i, count, rule->telling);
        }
        if (!tells && rule->allowed != NULL && strstr(rule->allowed, list->words[i]) == NULL &&
            strstr(FILLER, list->words[i]) == NULL) {
            return false;
        }
        told |= tells;
    }
    return told && (rule->allowed == NULL || !list->has_more);
}

step_part step_part_of_scope(span name)
{
    if (collective_event_named(name).kind != COLLECTIVE_KIND_COUNT) {
        return PART_COMMUNICATION;
    }
    word_list list = split_words(name);
    for (size_t i = 0; i < ARRAY_COUNT(RULES); i++) {
        if (rule_matches(&RULES[i], &list)) {
            return RULES[i].part;
        }
    }
    return PART_OTHER;
}
