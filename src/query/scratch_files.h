/* A file system for SQLite that keeps its temporary files in its own heap, and opens no other.
 *
 * With `temp_store = MEMORY`, SQLite sorts all rows as one linked list. With files it sorts runs
 * that fit the processor's cache, which is twice as fast. Its own "memdb" would do, but for a limit
 * of 2 GiB on each file. Its sorting threads stay off, as they reorder equal rows and so change how
 * a sum rounds. */
#pragma once

/* The name to open a database with. */
const char *scratch_files_name(void);
