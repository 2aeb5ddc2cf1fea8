#include "server/page.h"

#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n"                                                   \
            ".incbin \"" WEB_DIR "/" file "\"\n"                                                   \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(embedded_html, "index.html");
EMBED(embedded_policy, "policy.txt");

span page_html(void)
{
    return span_of(embedded_html);
}

span page_policy(void)
{
    return span_of(embedded_policy);
}
