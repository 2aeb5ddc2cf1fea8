/* A capture's folder is named for the local time: YYYY_MM_DD_HH_MM_SS. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SESSION_NAME_CAPACITY = 32 };

void session_name_at(char name[SESSION_NAME_CAPACITY], int64_t unix_ns);
bool session_name_time(const char *name, int64_t *unix_ns);

/* Moves a name on by one second. False if it is no time. */
bool session_name_advance(char name[SESSION_NAME_CAPACITY]);
