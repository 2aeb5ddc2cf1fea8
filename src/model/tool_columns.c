#include "model/tool_columns.h"

const table_column OP_COLUMNS[] = {{"name", UNIT_TEXT},
                                   {"type", UNIT_TEXT},
                                   {"where", UNIT_TEXT},
                                   {"count", UNIT_COUNT},
                                   {"total_us", UNIT_US},
                                   {"self_us", UNIT_US},
                                   {"mean_us", UNIT_US},
                                   {"self_percent", UNIT_PERCENT},
                                   {NULL}};

const table_column KERNEL_COLUMNS[] = {{"name", UNIT_TEXT},
                                       {"op", UNIT_TEXT},
                                       {"kind", UNIT_TEXT},
                                       {"count", UNIT_COUNT},
                                       {"total_us", UNIT_US},
                                       {"mean_us", UNIT_US},
                                       {"min_us", UNIT_US},
                                       {"max_us", UNIT_US},
                                       {"percent", UNIT_PERCENT},
                                       {"launch_delay_us", UNIT_US},
                                       {"grid", UNIT_TEXT},
                                       {"block", UNIT_TEXT},
                                       {"registers", UNIT_COUNT},
                                       {"shared_bytes", UNIT_BYTES},
                                       {"occupancy_percent", UNIT_PERCENT},
                                       {"tensor_cores", UNIT_TEXT},
                                       {"bytes", UNIT_BYTES},
                                       {NULL}};

const table_column INPUT_STEP_COLUMNS[] = {{"name", UNIT_TEXT},
                                           {"host", UNIT_TEXT},
                                           {"step", UNIT_ID},
                                           {"step_us", UNIT_US},
                                           {"input_us", UNIT_US},
                                           {"input_percent", UNIT_PERCENT},
                                           {NULL}};

const table_column INPUT_SUMMARY_COLUMNS[] = {{"name", UNIT_TEXT},
                                              {"host", UNIT_TEXT},
                                              {"steps", UNIT_COUNT},
                                              {"step_us", UNIT_US},
                                              {"input_us", UNIT_US},
                                              {"max_input_us", UNIT_US},
                                              {"input_percent", UNIT_PERCENT},
                                              {NULL}};

const table_column INPUT_STAGE_COLUMNS[] = {
    {"stage", UNIT_TEXT},   {"name", UNIT_TEXT},    {"depth", UNIT_ID},
    {"count", UNIT_COUNT},  {"total_us", UNIT_US},  {"self_us", UNIT_US},
    {"slowest", UNIT_TEXT}, {"waited_us", UNIT_US}, {NULL}};

const table_column OP_COST_COLUMNS[] = {{"program", UNIT_TEXT},
                                        {"name", UNIT_TEXT},
                                        {"category", UNIT_TEXT},
                                        {"count", UNIT_COUNT},
                                        {"self_us", UNIT_US},
                                        {"percent", UNIT_PERCENT},
                                        {"flops", UNIT_NUMBER},
                                        {"bytes", UNIT_BYTES},
                                        {"gflops_per_s", UNIT_NUMBER},
                                        {"gb_per_s", UNIT_NUMBER},
                                        {"flops_per_byte", UNIT_NUMBER},
                                        {"bound_by", UNIT_TEXT},
                                        {"roofline_percent", UNIT_PERCENT},
                                        {"source", UNIT_TEXT},
                                        {"op", UNIT_TEXT},
                                        {NULL}};

const table_column ALLOCATOR_COLUMNS[] = {{"host", UNIT_TEXT},
                                          {"allocator", UNIT_TEXT},
                                          {"peak_bytes", UNIT_BYTES},
                                          {"peak_at_us", UNIT_US},
                                          {"lifetime_peak_bytes", UNIT_BYTES},
                                          {"capacity_bytes", UNIT_BYTES},
                                          {"allocations", UNIT_COUNT},
                                          {"frees", UNIT_COUNT},
                                          {NULL}};

const table_column MEMORY_TIMELINE_COLUMNS[] = {
    {"host", UNIT_TEXT},   {"allocator", UNIT_TEXT},       {"time_us", UNIT_US},
    {"bytes", UNIT_BYTES}, {"reserved_bytes", UNIT_BYTES}, {NULL}};

const table_column LIVE_BLOCK_COLUMNS[] = {
    {"host", UNIT_TEXT},          {"allocator", UNIT_TEXT},        {"op", UNIT_TEXT},
    {"shape", UNIT_TEXT},         {"count", UNIT_COUNT},           {"bytes", UNIT_BYTES},
    {"latest_start_us", UNIT_US}, {"latest_duration_us", UNIT_US}, {NULL}};

const table_column POD_COLUMNS[] = {
    {"step", UNIT_ID}, {"host", UNIT_TEXT},     {"core", UNIT_TEXT},        {"step_us", UNIT_US},
    PART_COLUMNS,      {"between_us", UNIT_US}, {"collective_us", UNIT_US}, {NULL}};

const table_column COLLECTIVE_COLUMNS[] = {{"name", UNIT_TEXT},
                                           {"host", UNIT_TEXT},
                                           {"count", UNIT_COUNT},
                                           {"total_us", UNIT_US},
                                           {"mean_us", UNIT_US},
                                           {"bytes", UNIT_BYTES},
                                           {NULL}};

const table_column STEP_STATISTICS_COLUMNS[] = {{"name", UNIT_TEXT},
                                                {"host", UNIT_TEXT},
                                                {"count", UNIT_COUNT},
                                                {"mean_us", UNIT_US},
                                                {"p50_us", UNIT_US},
                                                {"p95_us", UNIT_US},
                                                {"min_us", UNIT_US},
                                                {"max_us", UNIT_US},
                                                {"stddev_us", UNIT_US},
                                                {"source", UNIT_TEXT},
                                                {NULL}};

const table_column EACH_STEP_COLUMNS[] = {
    {"name", UNIT_TEXT},  {"host", UNIT_TEXT}, {"step", UNIT_ID},       {"start_us", UNIT_US},
    {"step_us", UNIT_US}, PART_COLUMNS,        {"between_us", UNIT_US}, {NULL}};

const table_column ENVIRONMENT_COLUMNS[] = {
    {"host", UNIT_TEXT}, {"key", UNIT_TEXT}, {"value", UNIT_TEXT}, {NULL}};
