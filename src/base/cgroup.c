#include "base/cgroup.h"

#include "base/file.h"

#include <stdio.h>
#include <unistd.h>

/* `tree` is a controller's name, or "" for version 2. */
static bool find_in_tree(const char *root, const char *tree, span path, cgroup *out)
{
    /* The process is outside our cgroup namespace, so no folder here is its group. */
    if (span_list_has(path, '/', "..")) {
        return false;
    }
    path = span_without_end_slashes(path);
    out->version = tree[0] != '\0' ? 1 : 2;
    int size = snprintf(out->folder, sizeof out->folder, "%s/sys/fs/cgroup%s%s%.*s", root,
                        out->version == 1 ? "/" : "", tree, SPAN_PRINT(path));
    if (size < 0 || (size_t)size >= sizeof out->folder) {
        return false;
    }
    out->mount_size = (size_t)size - path.size;
    if (access(out->folder, F_OK) != 0) {
        /* A container sees its own group at the top, whatever the path says. */
        out->folder[out->mount_size] = '\0';
    }
    return access(out->folder, F_OK) == 0;
}

bool cgroup_find(const char *root, int pid, const char *controller, cgroup *out)
{
    buffer text = {0};
    span lines =
        span_of(pid == CGROUP_OF_SELF ? file_read_text(&text, "%s/proc/self/cgroup", root)
                                      : file_read_text(&text, "%s/proc/%d/cgroup", root, pid));
    bool found = false;
    span version2_path = {0};
    while (!found && lines.size > 0) {
        span path = span_take_until(&lines, '\n');
        (void)span_take_until(&path, ':');
        span controllers = span_take_until(&path, ':');
        if (controllers.size == 0) {
            version2_path = path;
        } else if (span_list_has(controllers, ',', controller)) {
            found = find_in_tree(root, controller, path, out);
        }
    }
    found = found || (version2_path.size > 0 && find_in_tree(root, "", version2_path, out));
    buffer_release(&text);
    return found;
}

bool cgroup_to_parent(cgroup *group)
{
    char *slash = strrchr(group->folder + group->mount_size, '/');
    if (slash != NULL) {
        *slash = '\0';
    }
    return slash != NULL;
}

const char *cgroup_read(const cgroup *group, const char *name, buffer *text)
{
    return file_read_text(text, "%s/%s", group->folder, name);
}
