/* Which GPUs this process uses, by the UUIDs that NVML knows too. Numbers and process ids would
 * mislead: CUDA_VISIBLE_DEVICES and containers change both. */
#pragma once

enum { CUDA_CARDS_TEXT_BYTES = 1024 };

/* Writes "number=uuid" for each card on which it has a context, with commas between, or nothing.
 * It asks the driver only if the program has loaded and started it, and makes no context. */
void cuda_cards_describe(char out[CUDA_CARDS_TEXT_BYTES]);
