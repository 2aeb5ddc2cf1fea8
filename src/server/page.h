/* The dashboard's one page, which web/build.cmake makes and the program carries. */
#pragma once

#include "base/span.h"

/* Where a report's data goes in the page. */
#define PAGE_DATA_MARK "<!--data-->"

span page_html(void);

/* Its content security policy, which names its script and its styles by their hashes. */
span page_policy(void);
