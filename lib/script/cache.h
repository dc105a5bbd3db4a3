/*
 * The sources of EVAL scripts, for the whole node, and each lcore's compiled copies. An lcore finds
 * its own copy by source or by digest with no lock, and with no SHA1.
 */
#pragma once

#include <pthread.h>

#include "script/vm.h"

#define ERROR_NO_SCRIPT "NOSCRIPT No matching script. Please use EVAL."

#define DIGEST_DIGITS 40
/* Of those that only EVAL has sent. The one that was used longest ago makes way. */
#define EVICTABLE_SCRIPTS_MAX 500

struct script {
	_Atomic unsigned references;
	_Atomic bool evicted;
	_Atomic bool pinned;   /* by SCRIPT LOAD */
	_Atomic uint64_t used; /* the cache's clock */
	unsigned flags;	       /* enum script_flag */
	char digest[DIGEST_DIGITS + 1];
	size_t len;
	char source[];
};

struct cache {
	_Atomic uint64_t clock; /* advances only when a script is added, so uses seldom write */
	pthread_mutex_t lock;
	struct table by_digest;
	struct script *evictable[EVICTABLE_SCRIPTS_MAX];
	unsigned evictable_count;
	struct counter count, bytes, evictions;
};

struct compiled {
	struct script *script;
	int function; /* in the registry */
	LIST_ENTRY(compiled) link;
};

struct compiled_scripts {
	struct table by_source, by_digest;
	LIST_HEAD(, compiled) list;
	uint64_t swept_evictions;
};

void digest_of(struct span text, char digest[DIGEST_DIGITS + 1]);

/* Each result is valid until the lcore's next call here. NULL, having replied, on an error. */
const struct compiled *cache_compile(struct call *call, struct span source, bool pin);
const struct compiled *cache_compile_digest(struct call *call, struct span digest);

/* Whether a script has this digest, in either case; and if so, its flags. */
bool cache_find_flags(struct node *node, struct span digest, unsigned *flags);

/* Needs the whole node. */
void cache_flush(struct node *node);
