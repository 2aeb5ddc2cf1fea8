#include "cli/doctor_stacks.h"

#include "sampler/runtime.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* It says its id, since a wrapper may have started it, and waits for the end of its input. Yama
 * admits us as its ancestor wherever it would admit the agent that a trainer names. */
static const char SCRIPT[] = "import os; os.write(0, str(os.getpid()).encode()); os.read(0, 1)";

stepscope_status doctor_try_stacks(const char *python, stepscope_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return error_from_errno(error, "cannot make a socket");
    }
    char *arguments[] = {(char *)python, "-c", (char *)SCRIPT, NULL};
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    pid_t child = 0;
    bool has_started = posix_spawnp(&child, python, &files, NULL, arguments, environ) == 0;
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);

    char id[16] = "";
    stepscope_status status = error_set(error, STEPSCOPE_UNAVAILABLE, "%s does not start", python);
    if (has_started && read(ends[0], id, sizeof id - 1) > 0) {
        remote_process memory = remote_process_of((int)strtol(id, NULL, 10));
        status = python_runtime_find(&(python_runtime){0}, &memory, error);
        remote_process_release(&memory);
    }
    close(ends[0]);
    if (has_started) {
        waitpid(child, NULL, 0);
    }
    return status;
}
