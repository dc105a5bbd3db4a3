/* Files that appear whole or not at all. For control threads; all return 0 or a negative errno. */
#pragma once

#include <limits.h>

#include "base/base.h"

/* A file under a temporary name. */
struct draft {
	int folder; /* borrowed */
	int fd;	    /* -1 unless it is open */
	uint64_t len;
	char name[NAME_MAX + 1];
};

int draft_open(struct draft *draft, int folder, const char *temporary_name);
int draft_append(struct draft *draft, struct span bytes);
int draft_sync(const struct draft *draft);
/* After draft_sync(): closes it and gives it its name, which lasts once the folder is synced. */
int draft_place(struct draft *draft, const char *name);
/* Removes it, unless it was placed or never opened. */
void draft_discard(struct draft *draft);

/* Writes at the end of a file of `*len` bytes. `*len` grows only if all were written. */
int file_append(int fd, uint64_t *len, struct span bytes);
int file_sync(int fd);
/* Appends up to `most` bytes, and returns their count: 0 at the end. */
ssize_t file_read(int fd, uint64_t offset, size_t most, struct buffer *bytes);
/* The length of a file, or a negative errno. */
int64_t file_length(int folder, const char *name);
/* A descriptor, or a negative errno. */
int folder_open(const char *path);

/* For a setting that names a file or folder inside `dir`; its field has NAME_MAX + 1 bytes. */
int file_name_parse(void *field, const char *setting, struct span name, struct buffer *error);
void file_name_format(const void *field, struct buffer *out);
