/* The list of the files that make up an append-only file, in the order in which they load. */
#pragma once

#include "persist/disk/file.h"

enum part_kind {
	PART_BASE = 'b',
	PART_INCREMENT = 'i',
	PART_HISTORY = 'h', /* replaced, and yet to be removed */
};

struct part {
	enum part_kind kind;
	int64_t sequence;
	char name[NAME_MAX + 1];
};

struct manifest {
	int folder;	    /* -1 while there is none */
	const char *prefix; /* `appendfilename` */
	struct part *parts;
	size_t count;
	int64_t last_base, last_increment; /* the highest numbers in use */
};

/* A missing folder or manifest gives an empty list. Close it even after a failure. */
int manifest_open(struct manifest *manifest, const char *folder, const char *prefix,
		  struct buffer *error);
void manifest_close(struct manifest *manifest);
/* Makes the folder if there is none. */
int manifest_make_folder(struct manifest *manifest, const char *folder);

/* A name that no listed file has. It is not listed yet. */
struct part manifest_next_part(struct manifest *manifest, enum part_kind kind, const char *suffix);
void manifest_add(struct manifest *manifest, const struct part *part);
/* NULL if there is none. */
const struct part *manifest_last(const struct manifest *manifest, enum part_kind kind);

/* Replaces the file, or on failure leaves it as it was. The caller syncs the folder. */
int manifest_save(const struct manifest *manifest);
/* Removes the files of history, and then their lines. */
void manifest_purge(struct manifest *manifest, struct background *reaper);
