/*
 * The rest of Redis's settings, so that a redis.conf and the tools that read CONFIG GET carry over.
 * One that tunes Redis's internals, or a feature that is off, is checked, stored and has no effect.
 * One that promises something is SETTING_FIXED at the value that Shrike does live up to.
 */
#include <limits.h>

#include "config/entry.h"

#define FLAG(name, value, ...) \
	SETTING_ROW(SETTING_KIND_BOOL, name, 0, .initial = (value), __VA_ARGS__)
#define RANGE(name, value, low, high, ...)                                                      \
	SETTING_ROW(SETTING_KIND_INT, name, 0, .initial = (value), .min = (low), .max = (high), \
		    __VA_ARGS__)
#define COUNT(name, value, ...) RANGE(name, value, 0, INT_MAX, __VA_ARGS__)
#define PORT(name, ...) RANGE(name, 0, 0, UINT16_MAX, __VA_ARGS__)
#define BYTES(name, value, ...) \
	SETTING_ROW(SETTING_KIND_BYTES, name, 0, .initial = (value), __VA_ARGS__)
#define TEXT(name, value, ...) \
	SETTING_ROW(SETTING_KIND_TEXT, name, 0, .initial_text = (value), __VA_ARGS__)
/* The first choice is the default. */
#define CHOICE(name, ...) SETTING_ROW(SETTING_KIND_ENUM, name, 0, .choices = __VA_ARGS__)
#define OF(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define WORDS(name, value, ...)                                                                  \
	SETTING_ROW(SETTING_KIND_CUSTOM, name, 0, .initial_text = (value), .parse = parse_words, \
		    .format = format_words, .release = release_words, __VA_ARGS__)
#define REFUSED(name) SETTING_ROW(SETTING_KIND_REPEATED, name, 0, .parse = refuse_directive)

#define FIXED .flags = SETTING_FIXED
#define STARTUP .flags = SETTING_STARTUP_ONLY
#define HIDDEN .flags = SETTING_HIDDEN

static void release_words(void *field)
{
	mem_free(*(char **)field);
}

static int parse_words(void *field, const struct span *words, uint32_t count,
		       UNUSED struct buffer *error)
{
	struct buffer joined = { 0 };

	for (uint32_t i = 0; i < count; i++) {
		if (i)
			buffer_append(&joined, SPAN(" "));
		config_append_word(&joined, words[i]);
	}
	release_words(field);
	*(char **)field = mem_strdup(buffer_span(&joined));
	buffer_free(&joined);
	return 0;
}

static void format_words(const void *field, struct buffer *out)
{
	buffer_append(out, span_of(*(char *const *)field));
}

static int refuse_directive(UNUSED void *field, UNUSED const struct span *words,
			    UNUSED uint32_t count, struct buffer *error)
{
	return config_refuse(error, "Shrike does not support this directive");
}

const struct setting config_foreign_rows[] = {
	/* The process */
	FLAG("always-show-logo", false, STARTUP),
	FLAG("crash-log-enabled", true),
	FLAG("crash-memcheck-enabled", true),
	FLAG("disable-thp", true, STARTUP),
	FLAG("dynamic-hz", true),
	COUNT("hz", 10),
	TEXT("ignore-warnings", ""),
	RANGE("io-threads", 1, 1, 128, STARTUP),
	FLAG("io-threads-do-reads", false, HIDDEN),
	FLAG("jemalloc-bg-thread", true),
	TEXT("locale-collate", "", FIXED),
	RANGE("lookahead", 16, 1, INT_MAX),
	RANGE("prefetch-batch-max-size", 16, 0, 128, HIDDEN),
	RANGE("max-new-connections-per-cycle", 10, 1, 1000),
	TEXT("proc-title-template", "{title} {listen-addr} {server-mode}"),
	FLAG("set-proc-title", true, STARTUP),

	/* Clients and access */
	CHOICE("enable-module-command", OF("no", "yes", "local"), STARTUP),
	COUNT("socket-mark-id", 0, FIXED),
	REFUSED("loadmodule"),

	/* Diagnostics and scripts */
	FLAG("key-memory-histograms", false, FIXED),
	FLAG("lua-replicate-commands", true, HIDDEN),

	/* Memory and encodings */
	RANGE("active-defrag-max-scan-fields", 1000, 1, INT64_MAX),
	RANGE("active-expire-effort", 1, 1, 10),
	FLAG("activerehashing", true),
	COUNT("array-slice-size", 4096),
	COUNT("array-sparse-kmax", 10),
	COUNT("array-sparse-kmin", 5),
	FLAG("lazyfree-lazy-eviction", false),
	FLAG("lazyfree-lazy-expire", false),
	FLAG("lazyfree-lazy-server-del", false),
	FLAG("lazyfree-lazy-user-del", false),
	FLAG("lazyfree-lazy-user-flush", false),
	COUNT("list-compress-depth", 0),
	COUNT("list-max-ziplist-entries", 512, HIDDEN),
	COUNT("list-max-ziplist-value", 64, HIDDEN),
	FLAG("vset-force-single-threaded-execution", false),

	/* Persistence */
	FLAG("aof-rewrite-incremental-fsync", true),
	FLAG("rdb-del-sync-files", false),
	FLAG("rdb-save-incremental-fsync", true),
	CHOICE("sanitize-dump-payload", OF("no", "yes", "clients")),

	/* Replication */
	FLAG("repl-disable-tcp-nodelay", false),
	CHOICE("repl-diskless-load", OF("disabled", "on-empty-db", "swapdb", "flushdb")),
	FLAG("repl-diskless-sync", true),
	COUNT("repl-diskless-sync-delay", 5),
	COUNT("repl-diskless-sync-max-replicas", 0),
	BYTES("replica-full-sync-buffer-limit", 0),
	FLAG("replica-ignore-disk-write-errors", false),
	FLAG("replica-lazy-flush", false, .alias = "slave-lazy-flush"),

	/* Cluster */
	RANGE("cluster-compatibility-sample-ratio", 0, 0, 100, FIXED),
	BYTES("cluster-slot-migration-handoff-max-lag-bytes", MIB),
	RANGE("cluster-slot-migration-write-pause-timeout", 10000, 0, INT64_MAX),
	WORDS("cluster-slot-stats-enabled", "no"),

	{ 0 },
};
