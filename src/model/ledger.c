#include "model/ledger.h"

static const struct {
    const char *name;
    step_part part;
} OWNERS[OWNER_COUNT] = {
    [OWNER_NONE] = {"", PART_IDLE},
    [OWNER_KERNEL] = {"compute", PART_COMPUTE},
    [OWNER_FULL_PRECISION] = {"full precision", PART_COMPUTE},
    [OWNER_MISALIGNED] = {"misaligned matrices", PART_COMPUTE},
    [OWNER_LAYOUT] = {"memory layout", PART_COMPUTE},
    [OWNER_ATTENTION] = {"attention by hand", PART_COMPUTE},
    [OWNER_COLLECTIVE] = {"communication", PART_COMMUNICATION},
    [OWNER_TRANSFER] = {"transfer", PART_OTHER},
    [OWNER_INPUT] = {"input", PART_INPUT},
    [OWNER_CHECKPOINT] = {"checkpoint", PART_CHECKPOINT},
    [OWNER_COMPILE] = {"compile", PART_COMPILE},
    [OWNER_SYNC] = {"sync", PART_OTHER},
    [OWNER_ALLOCATOR] = {"allocator", PART_OTHER},
    [OWNER_COLLECTOR] = {"garbage collection", PART_OTHER},
    [OWNER_SCRIPT] = {"script", PART_OTHER},
    [OWNER_UNRECORDED] = {"unrecorded", PART_IDLE},
    [OWNER_LAUNCH] = {"dispatch", PART_OTHER},
    [OWNER_TRACER] = {"tracer", PART_OTHER},
    [OWNER_BETWEEN_KERNELS] = {"between kernels", PART_IDLE},
    [OWNER_UNKNOWN] = {"unexplained", PART_IDLE},
    [OWNER_EVALUATION] = {"evaluation", PART_COMPUTE},
};

const char *owner_name(time_owner which)
{
    return OWNERS[which].name;
}

step_part owner_part(time_owner which)
{
    return OWNERS[which].part;
}
