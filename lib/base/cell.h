/*
 * Cells: the heap for stored data, where there are millions of small blocks. Sizes come in steps
 * of four bytes, where jemalloc's are 16 or more apart, and a cell can be moved out of a slab that
 * is mostly empty. The caller remembers each cell's size. A cell is aligned to four bytes,
 * or to eight if its size is a multiple of eight.
 *
 * Cells count in mem_used() and follow mem_place(). Any thread may free what another allocated.
 */
#pragma once

#include "base/common.h"

/* A larger one is an ordinary block of the heap. */
#define CELL_SLAB_SIZE_MAX 4608

void *cell_alloc(size_t size) __attribute__((malloc, returns_nonnull));
/* `size` is any with the same cell_rounded() as the one that was asked for. */
void cell_free(void *cell, size_t size);
size_t cell_rounded(size_t size);

/* Moves the cell to a fuller slab, if that helps to empty its own. Returns where it is now. */
void *cell_compact(void *cell, size_t size);
/* A thread stashes a few cells that it has freed, and they keep their slabs until it calls this. */
void cell_return_stashed(void);
/* The bytes of the slabs that no cell uses. */
size_t cell_spare_bytes(void);
