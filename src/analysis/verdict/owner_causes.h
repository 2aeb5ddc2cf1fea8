/* The causes that are one owner of the ledger. */
#pragma once

#include "analysis/verdict/search.h"

/* Finds the time of the cause's `owner`, on the host that has most. */
cause_test owner_test;

cause_evidence sync_evidence;
cause_evidence transfer_evidence;
cause_evidence allocator_evidence;
cause_evidence precision_evidence;
cause_evidence misaligned_evidence;
cause_evidence layout_evidence;
cause_evidence attention_evidence;
cause_evidence collector_evidence;

/* Long stretches of the script that no function has been blamed for. */
cause_test script_test;
cause_evidence script_evidence;

cause_test dispatch_test;
cause_evidence dispatch_evidence;

/* The owner's largest name, or NULL. */
const named_owner *largest_name_of(const host_summary *summary, time_owner which);
