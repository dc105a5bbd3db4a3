/* What mem.c needs from an allocator, beside the parts of mem.h that the allocator implements. */
#pragma once

#include "base/mem.h"

void *heap_alloc(size_t size);
void *heap_alloc_aligned(size_t size);
/* Bytes that the calling thread has allocated less those it has freed, modulo 2^64. */
uint64_t heap_thread_balance(void);
void heap_report(struct mem_report *report);
