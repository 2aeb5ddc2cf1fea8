#include "server/run_labels.h"

#include "loader/manifest.h"
#include "wire/json_tree.h"

#include <stdlib.h>

static uint32_t place_of(run_labels *labels, uint64_t key)
{
    pthread_mutex_lock(&labels->lock);
    uint32_t place = id_map_get(&labels->places, key);
    pthread_mutex_unlock(&labels->lock);
    return place;
}

static void learn(run_labels *labels, const logdir_capture *capture, uint64_t key)
{
    manifest found = manifest_read(capture);
    const json_t *trigger = json_object_get(found.root, "trigger");
    pthread_mutex_lock(&labels->lock);
    run_label label = {0};
    label.name = names_add(&labels->texts, span_of(json_member_text(found.root, "name")));
    label.trigger = names_add(&labels->texts, span_of(json_member_text(trigger, "kind")));
    label.reason = names_add(&labels->texts, span_of(json_member_text(trigger, "reason")));
    /* A store's failure may pass. Without memory, the file is only read again. */
    bool is_final = found.fault.status == STEPSCOPE_OK || found.fault.status == STEPSCOPE_BAD_DATA;
    if (is_final && array_push(&labels->known, label)) {
        (void)id_map_put(&labels->places, key, (uint32_t)labels->known.count - 1);
    }
    pthread_mutex_unlock(&labels->lock);
    manifest_release(&found);
}

void run_labels_write(run_labels *labels, json_writer *json, const logdir_capture *capture,
                      size_t *reads_left)
{
    uint64_t key = id_mix(name_hash(span_of(capture->run)), capture->stamp);
    if (place_of(labels, key) == NO_INDEX && *reads_left > 0) {
        --*reads_left;
        learn(labels, capture, key);
    }
    pthread_mutex_lock(&labels->lock);
    uint32_t place = id_map_get(&labels->places, key);
    if (place != NO_INDEX) {
        run_label label = labels->known.items[place];
        json_write_span(json, "name", names_get(&labels->texts, label.name));
        json_write_span(json, "trigger", names_get(&labels->texts, label.trigger));
        json_write_span(json, "reason", names_get(&labels->texts, label.reason));
    }
    pthread_mutex_unlock(&labels->lock);
}

void run_labels_release(run_labels *labels)
{
    names_release(&labels->texts);
    free(labels->known.items);
    id_map_release(&labels->places);
    pthread_mutex_destroy(&labels->lock);
}
