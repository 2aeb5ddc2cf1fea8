// Prints the nanoseconds that one scope costs in a peer, a line for each round. Built by
// scope_cost.py, against TensorFlow or against Tracy.
#include <cstdio>
#include <ctime>

#ifdef TRACY_ENABLE
#include <tracy/Tracy.hpp>
#define PEER_SCOPE() ZoneScopedN("scope")
static bool start_round()
{
    return true;
}
static bool end_round(int)
{
    return true;
}
#else
#include "tsl/profiler/lib/traceme.h"
#define PEER_SCOPE() tsl::profiler::TraceMe scope("scope")
static bool start_round()
{
    return tsl::profiler::TraceMeRecorder::Start(1);
}
static bool end_round(int scopes)
{
    size_t recorded = 0;
    for (const auto &thread : tsl::profiler::TraceMeRecorder::Stop()) {
        recorded += thread.events.size();
    }
    return recorded == static_cast<size_t>(scopes);
}
#endif

static double thread_ns()
{
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main()
{
    const int scopes = 1000000;
    for (int round = 0; round < 9; round++) {
        if (!start_round()) {
            return 1;
        }
        double start = thread_ns();
        for (int i = 0; i < scopes; i++) {
            PEER_SCOPE();
        }
        std::printf("%f\n", (thread_ns() - start) / scopes);
        if (!end_round(scopes)) {
            return 1;
        }
    }
}
