/* The agent's lower layers, on a process that does not run our library. */
#include "agent/capture/node_capture.h"
#include "agent/sources/sources.h"
#include "support/testing.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static agent_core core;
static trainer_list trainers;
static net_timer poll_timer;
static spool reply;

static void on_poll(void *unused)
{
    (void)unused;
    if (!trainer_list_poll(&trainers)) {
        net_loop_stop(core.loop);
    }
    net_timer_set(&poll_timer, 50 * NS_PER_MS);
}

static void on_recorded(spool *recorded, void *child)
{
    reply = *recorded;
    kill(*(pid_t *)child, SIGKILL);
}

TEST(a_process_without_rings_is_captured_and_its_death_is_seen)
{
    pid_t child = fork();
    if (child == 0) {
        sleep(60);
        _exit(0);
    }
    REQUIRE(core_init(&core, (const char *const[]){NULL}, NULL) == STEPSCOPE_OK);
    trainer_list_init(&trainers, &core);
    trainer *watched = trainer_watch(&core, child);
    static control_message hello;
    control_begin(&hello, "hello");
    REQUIRE(watched != NULL && sources_attach(watched));
    REQUIRE(trainer_list_add(&trainers, watched, &hello, NULL) == STEPSCOPE_OK);

    node_captures captures = {&trainers};
    static profile_call call;
    call.request = capture_request_defaults();
    node_capture_plan plan = {.call = &call, .done = on_recorded, .context = &child};
    REQUIRE(node_capture_start(&captures, &plan, NULL, NULL) == STEPSCOPE_OK);
    REQUIRE(net_timer_init(&poll_timer, core.loop, on_poll, NULL));
    net_timer_set(&poll_timer, 0);
    net_loop_run(core.loop);

    reply_workers workers = {0};
    REQUIRE(profile_reply_decode(buffer_span(&reply.tail), NULL, &workers, NULL) == STEPSCOPE_OK);
    REQUIRE(workers.count == 1 && workers.items[0].report.status == WORKER_OK);
    assert_true(span_contains(workers.items[0].files[WORKER_XSPACE], "host.resident_bytes"));
    assert_int_equal(watched->state, TRAINER_DIED);
    assert_true(span_starts_with(span_of(watched->failure.text), "died of signal 9"));

    waitpid(child, NULL, 0);
    free(workers.items);
    spool_release(&reply);
    trainer_release(watched);
    trainer_list_release(&trainers);
    net_timer_release(&poll_timer);
    core_release(&core);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_without_rings_is_captured_and_its_death_is_seen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
