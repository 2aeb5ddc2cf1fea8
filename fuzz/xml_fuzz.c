/* A reply of AWS's, and one of its files of settings. */
#include "cloud/ini.h"
#include "cloud/xml.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    span text = {size == 0 ? "" : (const char *)data, size};
    json_decref(xml_to_tree(text));
    (void)ini_nested_value(text, "default", "s3", "addressing_style");
    return 0;
}
