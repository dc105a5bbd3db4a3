/* One run of a script, of a function, or of a library's own code as it loads. */
#pragma once

#include <pthread.h>

#include "script/flags.h"
#include "script/vm.h"

/* In EVAL and FCALL, after the script and the number of keys. */
#define FIRST_KEY 3

enum run_kind {
	RUN_EVAL,
	RUN_FUNCTION,
	RUN_LIBRARY
};

/* A run leaves FATE_OPEN once, by its first write or by a kill, whichever is first. */
enum fate {
	FATE_OPEN,
	FATE_WROTE,
	FATE_KILLED
};

struct library;

struct run {
	enum run_kind kind;
	unsigned flags; /* enum script_flag */
	const char *name;
	struct vm *vm;
	struct worker *worker;
	struct call *call; /* NULL in RUN_LIBRARY */
	uint32_t key_count;
	unsigned db, protocol, targets; /* of the commands that it calls */
	unsigned commands;
	bool has_slot; /* in a cluster, once it has named a key */
	unsigned slot;
	size_t bytes_max;
	size_t written_bytes; /* of its writes' arguments, while there is a log */
	uint64_t start_ticks;
	bool committed; /* it can no longer be run again */
	/* Once set, every way of catching an error raises this one again. */
	const char *stop_reason;
	int error_line; /* 0 if unknown */

	_Atomic uint8_t fate;
	bool listed, busy;
	LIST_ENTRY(run) link;

	struct library *library; /* in RUN_LIBRARY */
	bool first_load;
};

/* Reads the number of keys, or replies with an error. */
bool run_read_key_count(struct call *call, const char *not_a_number, uint32_t *count);

/* Returns false, having replied, if a script with these flags may not start now. */
bool run_start(struct run *run, struct call *call, enum run_kind kind, const char *name,
	       unsigned flags, uint32_t key_count);

/* Pushes the call's keys, or its other arguments, as a new table. */
void run_push_arguments(const struct run *run, enum vm_fixture which);
/* Sets KEYS and ARGV. */
void run_set_arguments(const struct run *run);

/* Calls the function below its arguments on the stack, and replies. */
void run_and_reply(struct run *run, int argument_count);

/* Calls it under the limits. Leaves its result or error, and returns lua_pcall()'s status. */
int run_protected(struct run *run, int argument_count);
/* Appends the text of a reply for the error on top of the stack. */
void run_describe_error(const struct run *run, int status, struct buffer *text);
/* The handler of uncaught errors: notes the line. */
int run_locate_error(lua_State *lua);

/* Raises an error that nothing can catch. */
int run_stop(lua_State *lua, const char *reason);

/* Runs that have lasted long enough for other lcores to care. */
struct long_runs {
	pthread_mutex_t lock;
	LIST_HEAD(, run) list;
};

/* How often a loop over Lua values, which the hook does not see, calls one of the next two. */
#define VALUES_PER_CHECK 65536

/* Called often: keeps the network alive, notices time passing, and says whether to go on. */
bool run_continues(struct run *run);
/* The same inside Lua, where it raises the error. */
void run_check(lua_State *lua);
/* Before a write. Returns false if the run has been killed. */
bool run_forbid_kill(struct run *run);
void run_unlist(struct run *run);

enum verdict busy_admit(struct call *call);
/* SCRIPT KILL and FUNCTION KILL. */
void busy_kill(struct call *call, enum run_kind kind);
/* Returns false, having replied BUSY, if an EVAL script is busy. */
bool busy_allows_stats(struct call *call);
/* Replies with a description of a function that is running long, or null. */
void busy_reply_running_function(struct call *call);
