/* What a capture says of the job's pace, apart from its steps. */
#pragma once

/* Facts of a host whose capture ran a framework's tracer: means over the steps before it, which no
 * tracer slowed. The step is the time from one of the main series to the next, with all that lies
 * between. The pauses are checkpoints, compiles and evaluation. The input is left out if no scope
 * measures it, and all are if there were too few steps. */
#define FACT_EARLIER_STEPS "earlier_steps"
#define FACT_EARLIER_STEP_US "earlier_step_us"
#define FACT_EARLIER_INPUT_US "earlier_input_us"
#define FACT_EARLIER_PAUSES_US "earlier_pauses_us"

/* The name of a line whose role is TRACK_DEVICE_QUEUE, and those of its events. */
#define DEVICE_QUEUE_TRACK "device queue (markers)"
#define QUEUED_STEP_END "queued: step end"
#define QUEUED_INPUT_BEGIN "queued: input begin"
#define QUEUED_INPUT_END "queued: input end"

/* A line of a device whose work our own tracer recorded, which knows no launches. Its one event
 * spans the time in which no work is missing. */
#define KERNEL_TRACER_TRACK "kernel tracer"
#define KERNELS_RECORDED "kernels recorded"
