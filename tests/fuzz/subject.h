/*
 * The node under test: every feature, one lcore that the target turns by hand, and pipes for a
 * network. Input cannot run the commands that dial, write files, wait, loop or lock the target out.
 */
#pragma once

#include "engine/engine.h"
#include "fuzz.h"
#include "pipes.h"

struct subject {
	struct engine *engine;
	struct node *node;
	struct pipes pipes;
	struct pipe *own; /* the target's connection */
};

extern struct subject subject;

/* The names of the keys that subject_fill() makes. */
#define SUBJECT_KEYS "string number list set integers hash timed zset geo stream receipts hll long"

/* `settings` are lines of a config file. Returns false if the node refuses its files. */
bool subject_start(const char *settings);
void subject_stop(void);
/* For a node that serves every input. It stops when the process exits. */
void subject_start_for_good(const char *settings);
/* Runs the lcore until it is idle. */
void subject_turn(void);
/* Ends every connection. */
void subject_hang_up(void);

/* Runs any command. The reply lasts until the next one. */
struct span subject_call(const struct span *argv, size_t argc);
#define SUBJECT_CALL(...) \
	subject_call((struct span[]){ __VA_ARGS__ }, COUNT_OF(((struct span[]){ __VA_ARGS__ })))

/* Inline requests, one on each line, that make a key of each kind. */
extern const char subject_filling[];
void subject_fill(void);
/* Reads and changes the first keys in many ways. Each must survive DUMP and RESTORE. */
void subject_use_keys(void);
