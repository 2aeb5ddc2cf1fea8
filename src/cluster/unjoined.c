#include "cluster/unjoined.h"

#include "base/text.h"
#include "cluster/variables.h"

#define BY_GROUP                                                                                   \
    "they join once the script forms a jax.distributed or PyTorch group, if all have "             \
    "STEPSCOPE_TOKEN; without one, set RANK, WORLD_SIZE and MASTER_ADDR"

static const unjoined_sign SIGNS[] = {
    {"JOBSET_NAME", -1, "set REPLICATED_JOB_NAME and JOB_COMPLETIONS too; or else " BY_GROUP},
    {"MEGASCALE_NUM_SLICES", 2,
     "set TPU_WORKER_HOSTNAMES, TPU_WORKER_ID, MEGASCALE_SLICE_ID and "
     "MEGASCALE_COORDINATOR_ADDRESS; or else " BY_GROUP},
    {"TPU_WORKER_ID", 1, "set TPU_WORKER_HOSTNAMES; or else " BY_GROUP},
    {"JAX_COORDINATOR_ADDRESS", -1, "set JAX_NUM_PROCESSES and JAX_PROCESS_ID; or else " BY_GROUP},
    {"SLURM_JOB_NUM_NODES", 2, "start it with srun"},
    {"JOB_COMPLETION_INDEX", 1, BY_GROUP},
    {"LWS_GROUP_SIZE", 2, BY_GROUP},
    {"AWS_BATCH_JOB_NUM_NODES", 2, BY_GROUP},
    {"PMIX_RANK", 1, BY_GROUP},
    {"NNODES", 2, BY_GROUP},
    {"RAY_ADDRESS", -1,
     "PyTorch's, JAX's and TensorFlow's trainers join by themselves, if all workers have "
     "STEPSCOPE_TOKEN; for others set STEPSCOPE_CHIEF to the host of rank 0"},
};

const unjoined_sign *cluster_find_unjoined(const char *const *environment, const cluster *place)
{
    variables from = {.entries = environment};
    for (size_t i = 0; i < ARRAY_COUNT(SIGNS) && place->world_size == 1; i++) {
        const char *text = variables_text(&from, SIGNS[i].variable);
        int64_t number = 0;
        if (text != NULL && (SIGNS[i].least < 0 ||
                             (text_to_int(span_of(text), &number) && number >= SIGNS[i].least))) {
            return &SIGNS[i];
        }
    }
    return NULL;
}
