/* The query of a capture request, and the addresses and times that users type. */
#include "base/clock.h"
#include "base/text.h"
#include "capture/request.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(const capture_request *request)
{
    buffer first = {0};
    buffer second = {0};
    capture_request again;
    capture_request_format(request, &first);
    if (capture_request_parse(buffer_span(&first), &again, NULL) != STEPSCOPE_OK) {
        abort();
    }
    capture_request_format(&again, &second);
    if (!span_equal(buffer_span(&first), buffer_span(&second))) {
        abort();
    }
    buffer_release(&first);
    buffer_release(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    span text = {(const char *)data, size};
    capture_request request;
    stepscope_error error;
    if (capture_request_parse(text, &request, &error) == STEPSCOPE_OK) {
        check_round_trip(&request);
    }
    net_address address;
    net_address again;
    if (address_parse(text, &address, &error) == STEPSCOPE_OK && address.port != 0 &&
        (address_parse(span_of(address_format(&address).text), &again, NULL) != STEPSCOPE_OK ||
         !address_equal(&address, &again))) {
        abort();
    }
    int64_t duration_ns = 0;
    if (text_to_duration_ns(text, NS_PER_SECOND, &duration_ns) && duration_ns < 0) {
        abort();
    }
    return 0;
}
