#include "formats/table/formats.h"

#include "formats/chrome/reader.h"
#include "formats/legacy/binary_trace.h"
#include "formats/nsight/reader.h"
#include "formats/xspace/reader.h"

const file_format FORMATS[] = {
    [KIND_UNKNOWN] = {HOLDS_EVENTS},
    [KIND_XSPACE] = {HOLDS_EVENTS,
                     {{"xplane.pb"}},
                     .reader = &XSPACE_READER,
                     .merging = MERGE_LEADS},
    [KIND_PYTORCH_TRACE] = {HOLDS_EVENTS,
                            {{".pt.trace.json"}, {".pt.trace.json.gz"}},
                            .has_time_in_name = true,
                            .reader = &CHROME_READER,
                            .merging = MERGE_JOINS},
    [KIND_CHROME_TRACE] = {HOLDS_EVENTS,
                           {{".trace.json"},
                            {"trace.json.gz"},
                            {".json", .needs_sniffing = true},
                            {".json.gz", .needs_sniffing = true}},
                           .reader = &CHROME_READER},
    [KIND_BINARY_TRACE] = {HOLDS_EVENTS,
                           {{"trace", .needs_sniffing = true}},
                           .reader = &BINARY_TRACE_READER},
    [KIND_NSIGHT_EXPORT] = {HOLDS_EVENTS,
                            {{".sqlite", .needs_sniffing = true}},
                            .reader = &NSIGHT_READER},
    [KIND_TOOL_JSON] = {HOLDS_RESULTS,
                        {{"op_profile.json", .tool = "op_profile"},
                         {"memory_viewer.json", .tool = "memory_viewer"},
                         {"pod_viewer.json", .tool = "pod_viewer"},
                         {"google_chart_demo.json", .tool = "google_chart_demo"},
                         {"input_pipeline.json", .tool = "input_pipeline"},
                         {"overview_page.json", .tool = "overview_page"},
                         {"memory_profile.json.gz", .tool = "memory_profile"},
                         {"tf_data_bottleneck_analysis.json",
                          .tool = "tf_data_bottleneck_analysis"}}},
    [KIND_TOOL_PROTO] = {HOLDS_RESULTS,
                         {{"input_pipeline.pb", .tool = "input_pipeline"},
                          {"overview_page.pb", .tool = "overview_page"},
                          {"tensorflow_stats.pb", .tool = "tensorflow_stats"},
                          {"kernel_stats.pb", .tool = "kernel_stats"}}},
    [KIND_HLO_MODULE] = {HOLDS_ATTACHMENT, {{"hlo_proto.pb"}}},
    [KIND_MANIFEST] = {HOLDS_ATTACHMENT, .whole_name = "capture.json"},
    [KIND_STACKS] = {HOLDS_ATTACHMENT, {{".stacks.txt"}}},
};

const size_t FORMAT_COUNT = ARRAY_COUNT(FORMATS);

const format_reader *format_reader_for(span bytes)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        const format_reader *reader = FORMATS[i].reader;
        if (reader != NULL && reader->recognizes != NULL && reader->recognizes(bytes)) {
            return reader;
        }
    }
    return &XSPACE_READER;
}

const source_format *source_format_named(span name)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        if (FORMATS[i].reader != NULL && span_is(name, FORMATS[i].reader->source.name)) {
            return &FORMATS[i].reader->source;
        }
    }
    return NULL;
}
