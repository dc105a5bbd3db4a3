/* The agent's named values: one table serves the file, SENTINEL SET, CONFIG and DEBUG. */
#pragma once

#include "base/base.h"

enum option_kind {
	OPTION_NUMBER,
	OPTION_FLAG,
	OPTION_TEXT,
	OPTION_HOST,
	OPTION_SECRET,
	OPTION_SCRIPT,
};

struct option {
	const char *name;
	enum option_kind kind;
	size_t offset;
	int64_t initial, min, max;
	bool file_only;
};

/* Each struct of options begins with a mask of the rows that belong in the saved state. */

struct group_options {
	uint32_t saved;
	int64_t quorum, down_after_ms, failover_timeout_ms, parallel_syncs, reboot_down_after_ms;
	char *notification_script, *reconfig_script, *auth_user, *auth_pass;
};

struct agent_options {
	uint32_t saved;
	bool resolve_hostnames, announce_hostnames, deny_scripts_reconfig;
	char *announce_ip, *peer_user, *peer_pass;
	int64_t announce_port;
};

/* In milliseconds. */
struct periods {
	uint32_t saved;
	int64_t info, ping, ask, publish, default_down_after, default_failover_timeout;
	int64_t tilt_trigger, tilt, reconf_timeout, reconnect, election_timeout;
	int64_t script_runtime, script_retry;
};

/* Each ends with a zeroed row. */
extern const struct option group_option_rows[], agent_option_rows[], period_rows[];

void options_init(const struct option *rows, void *values);
void options_free(const struct option *rows, void *values);

const struct option *option_find(const struct option *rows, struct span name);
bool option_accepts(const struct option *row, struct span text);
/* The text has been accepted. With `save`, the row joins the saved state. */
void option_set(const struct option *rows, const struct option *row, void *values, struct span text,
		bool save);
bool option_is_saved(const struct option *rows, const struct option *row, const void *values);
/* Valid until the value changes, or `digits` does. */
struct span option_text(const struct option *row, const void *values,
			char digits[INTEGER_TEXT_MAX]);
