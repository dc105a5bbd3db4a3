/* What the fuzz targets share. scripts/fuzz builds and runs them. */
#pragma once

#include "base/base.h"

struct fuzz_target {
	const char *name;
	/* Once: sets up what every input uses, and calls fuzz_seed() and fuzz_word(). */
	void (*prepare)(void);
	/* The input is an allocation of its own, so that reading past its end is reported. */
	void (*run)(struct span input);
};

extern const struct fuzz_target acl_target, aof_target, bus_target, commands_target, config_target,
	frames_target, http_target, ledger_target, msgpack_target, nodes_target, rdb_target,
	replication_target, resp_target, restore_target, sentinel_target, struct_target;

/* An input to start from. */
void fuzz_seed(struct span input);
/* The same, and frees the buffer. */
void fuzz_seed_buffer(struct buffer *input);
/* Something for the fuzzer to insert. */
void fuzz_word(struct span word);

/* An input that stands for several events is cut into pieces, each led by a byte of options. */
struct piece {
	uint8_t options;
	struct span bytes;
};

bool piece_next(struct span *input, struct piece *piece);
void piece_append(struct buffer *input, uint8_t options, struct span bytes);

/* Removes and returns what precedes the first `separator`, or everything if there is none. */
struct span fuzz_take_until(struct span *input, struct span separator);
void fuzz_append_request(struct buffer *out, const struct span *argv, size_t argc);

/* The working folder is the target's own. */
void fuzz_write_file(const char *path, struct span bytes);
void fuzz_empty_folder(void);
