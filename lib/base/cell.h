/*
 * Cells: the heap for stored data, where there are millions of small blocks. Sizes come in steps
 * of two bytes, where jemalloc's are 16 or more apart, and a cell can be moved out of a slab that
 * is mostly empty. The caller remembers each cell's size. A cell is aligned to two bytes, or to
 * four or eight if its size is a multiple of that.
 *
 * Cells count in mem_used() and follow mem_place(). Any thread may free what another allocated.
 */
#pragma once

#include "base/common.h"

/* A larger one is an ordinary block of the heap. */
#define CELL_SLAB_SIZE_MAX 8184

void *cell_alloc(size_t size) __attribute__((malloc, returns_nonnull));
/* `size` is any with the same cell_rounded() as the one that was asked for. */
void cell_free(void *cell, size_t size);
size_t cell_rounded(size_t size);

/* Moves the cell to a fuller slab, if that helps to empty its own. Returns where it is now. */
void *cell_compact(void *cell, size_t size);
/* A thread stashes a few cells that it has freed, and they keep their slabs until it calls this. */
void cell_return_stashed(void);

struct cell_report {
	size_t spare_bytes;    /* of the slabs, that no cell uses */
	size_t winnable_bytes; /* of those, as much as would make whole slabs */
	size_t won_bytes;      /* of all the slabs that cell_compact() has ever emptied */
};

struct cell_report cell_report(void);
