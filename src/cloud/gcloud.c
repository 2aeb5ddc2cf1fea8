#include "cloud/gcloud.h"

#include "base/file.h"
#include "base/text.h"
#include "cloud/encoding.h"
#include "cloud/ini.h"

void gcloud_append_path(buffer *out, const char *name)
{
    const char *config = text_from_environment("CLOUDSDK_CONFIG");
    buffer_printf(out, "%s%s/%s",
                  config != NULL ? config : span_of(text_from_environment("HOME")).data,
                  config != NULL ? "" : "/.config/gcloud", name);
}

void gcloud_append_project(buffer *out)
{
    const char *chosen = text_from_environment("CLOUDSDK_CORE_PROJECT");
    if (chosen != NULL) {
        buffer_append_text(out, chosen);
        return;
    }
    buffer folder = {0};
    buffer active = {0};
    buffer settings = {0};
    gcloud_append_path(&folder, "");
    span name = span_of(text_from_environment("CLOUDSDK_ACTIVE_CONFIG_NAME"));
    if (name.size == 0) {
        name = without_blanks_around(
            span_of(file_read_text(&active, "%sactive_config", buffer_text(&folder))));
    }
    name = name.size > 0 ? name : SPAN("default");
    span text = span_of(file_read_text(&settings, "%sconfigurations/config_%.*s",
                                       buffer_text(&folder), SPAN_PRINT(name)));
    span project = ini_value(text, "core", "project");
    buffer_append(out, project.data, project.size);
    buffer_release(&folder);
    buffer_release(&active);
    buffer_release(&settings);
}
