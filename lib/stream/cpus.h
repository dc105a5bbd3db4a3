/* Sets of CPUs as text. A range is `3`, `2-9`, or `0-7:2` for every second one. */
#pragma once

#include <sched.h>

#include "base/base.h"

/* These move `*at` past what they read, and return false if it is not there. */
bool cpus_take_mark(const char **at, char expected);
/* A range, or a group of them in parentheses. */
bool cpus_take_set(const char **at, cpu_set_t *set, bool *grouped);

/* Adds ranges with commas between them, as taskset takes. */
bool cpus_add_list(cpu_set_t *set, const char *list);
void cpus_append(struct buffer *text, const cpu_set_t *set);
