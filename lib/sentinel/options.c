#include <unistd.h>

#include "sentinel/options.h"
#include "sentinel/place.h"

/* Over 30 years, yet sums of a few of them cannot overflow. */
#define DURATION_MS_MAX INT64_C(1000000000000)

#define ROW(name, kind, field, ...)                              \
	{                                                        \
		name, kind, offsetof(VALUES, field), __VA_ARGS__ \
	}
#define DURATION(name, field, initial) ROW(name, OPTION_NUMBER, field, initial, 1, DURATION_MS_MAX)

#define VALUES struct group_options
const struct option group_option_rows[] = {
	ROW("quorum", OPTION_NUMBER, quorum, 1, 1, INT32_MAX),
	DURATION("down-after-milliseconds", down_after_ms, 0),
	DURATION("failover-timeout", failover_timeout_ms, 0),
	ROW("parallel-syncs", OPTION_NUMBER, parallel_syncs, 1, 1, INT32_MAX),
	ROW("master-reboot-down-after-period", OPTION_NUMBER, reboot_down_after_ms, 0, 0,
	    DURATION_MS_MAX),
	ROW("notification-script", OPTION_SCRIPT, notification_script),
	ROW("client-reconfig-script", OPTION_SCRIPT, reconfig_script),
	ROW("auth-user", OPTION_TEXT, auth_user),
	ROW("auth-pass", OPTION_SECRET, auth_pass),
	{ 0 },
};
#undef VALUES

#define VALUES struct agent_options
const struct option agent_option_rows[] = {
	ROW("resolve-hostnames", OPTION_FLAG, resolve_hostnames),
	ROW("announce-hostnames", OPTION_FLAG, announce_hostnames),
	ROW("announce-ip", OPTION_HOST, announce_ip),
	ROW("announce-port", OPTION_NUMBER, announce_port, .max = UINT16_MAX),
	ROW("sentinel-user", OPTION_TEXT, peer_user),
	ROW("sentinel-pass", OPTION_SECRET, peer_pass),
	ROW("deny-scripts-reconfig", OPTION_FLAG, deny_scripts_reconfig, true, .file_only = true),
	{ 0 },
};
#undef VALUES

#define VALUES struct periods
const struct option period_rows[] = {
	DURATION("info-period", info, 1000),
	DURATION("ping-period", ping, 100),
	DURATION("ask-period", ask, 1000),
	DURATION("publish-period", publish, 2000),
	DURATION("default-down-after", default_down_after, 30000),
	DURATION("default-failover-timeout", default_failover_timeout, 180000),
	DURATION("tilt-trigger", tilt_trigger, 2000),
	DURATION("tilt-period", tilt, 30000),
	DURATION("slave-reconf-timeout", reconf_timeout, 10000),
	DURATION("min-link-reconnect-period", reconnect, 1000),
	DURATION("election-timeout", election_timeout, 10000),
	DURATION("script-max-runtime", script_runtime, 60000),
	DURATION("script-retry-delay", script_retry, 30000),
	{ 0 },
};

#define FIELD(type, row, values) (*(type *)(void *)((char *)(values) + (row)->offset))

void options_init(const struct option *rows, void *values)
{
	for (const struct option *row = rows; row->name; row++) {
		if (row->kind == OPTION_NUMBER)
			FIELD(int64_t, row, values) = row->initial;
		else if (row->kind == OPTION_FLAG)
			FIELD(bool, row, values) = row->initial;
		else
			FIELD(char *, row, values) = mem_strdup(SPAN(""));
	}
}

void options_free(const struct option *rows, void *values)
{
	for (const struct option *row = rows; row->name; row++)
		if (row->kind >= OPTION_TEXT)
			mem_free(FIELD(char *, row, values));
}

const struct option *option_find(const struct option *rows, struct span name)
{
	while (rows->name && !span_is(name, rows->name))
		rows++;
	return rows->name ? rows : NULL;
}

static bool is_program(struct span text)
{
	char *path = mem_strdup(text);
	bool runs = access(path, X_OK) == 0;

	mem_free(path);
	return runs;
}

bool option_accepts(const struct option *row, struct span text)
{
	int64_t number;

	if (row->kind == OPTION_NUMBER)
		return integer_parse(text, &number) && number >= row->min && number <= row->max;
	if (row->kind == OPTION_FLAG)
		return span_is(text, "yes") || span_is(text, "no");
	if (row->kind == OPTION_HOST)
		return !text.len || place_parse(&(struct place){ 0 }, text, SPAN("1"));
	return !memchr(text.data, '\0', text.len) &&
	       (row->kind != OPTION_SCRIPT || !text.len || is_program(text));
}

void option_set(const struct option *rows, const struct option *row, void *values, struct span text,
		bool save)
{
	*(uint32_t *)values |= (uint32_t)save << (row - rows);
	if (row->kind == OPTION_NUMBER) {
		integer_parse(text, &FIELD(int64_t, row, values));
	} else if (row->kind == OPTION_FLAG) {
		FIELD(bool, row, values) = span_is(text, "yes");
	} else {
		mem_free(FIELD(char *, row, values));
		FIELD(char *, row, values) = mem_strdup(text);
	}
}

bool option_is_saved(const struct option *rows, const struct option *row, const void *values)
{
	return *(const uint32_t *)values >> (row - rows) & 1;
}

struct span option_text(const struct option *row, const void *values, char digits[INTEGER_TEXT_MAX])
{
	if (row->kind == OPTION_NUMBER)
		return integer_text(digits, FIELD(int64_t, row, values));
	if (row->kind == OPTION_FLAG)
		return span_of(FIELD(bool, row, values) ? "yes" : "no");
	return span_of(FIELD(char *, row, values));
}
