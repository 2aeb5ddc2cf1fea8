#include "analysis/digest.h"

#include "analysis/common/tool_arrange.h"
#include "analysis/tools/tools.h"

stepscope_status digest_make(const profile *capture, const tool_options *options, digest *out,
                             stepscope_error *error)
{
    *out = (digest){.capture = capture, .host_name = options->host};
    tool_input input;
    stepscope_status status = tool_input_make(&input, capture, options, error);
    if (status == STEPSCOPE_OK) {
        add_step_statistics(&input, &out->tables);
        add_step_breakdown(&input, &out->tables);
        add_device_times(&input, &out->tables);
        add_top_scopes(&input, &out->tables);
        add_cut_steps(&input, &out->tables);
        add_counter_totals(&input, &out->tables);
        note_missing_stacks(&input, &out->tables);
        status = tool_run_on(tool_named("verdict"), &input, &out->verdict, error);
    }
    tool_input_release(&input);
    TRY(status);
    TRY(table_set_status(&out->verdict, error));
    return tool_arrange(&out->tables, options, error);
}

void digest_release(digest *report)
{
    table_set_release(&report->verdict);
    table_set_release(&report->tables);
}
