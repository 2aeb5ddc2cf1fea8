#include "agent/process/throughput.h"

#include "base/text.h"

const char *const THROUGHPUT_KEYS[THROUGHPUT_KINDS] = {"samples_per_second", "tokens_per_second"};

void throughput_hear(throughput *self, const control_message *message)
{
    for (size_t i = 0; i < THROUGHPUT_KINDS; i++) {
        double rate = 0;
        if (text_to_double(span_of(control_get(message, THROUGHPUT_KEYS[i], "")), &rate)) {
            self->rates[i] = rate >= 0 && rate < 1e18 ? rate : 0;
        }
    }
}
