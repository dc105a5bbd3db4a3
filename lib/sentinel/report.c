/* Reads a node's INFO. */
#include <ctype.h>

#include "sentinel/agent.h"

#define LINK_DOWN_S_MAX INT32_MAX

struct span take_field(struct span *rest, char separator)
{
	struct span field = { rest->data, 0 };

	while (field.len < rest->len && field.data[field.len] != separator)
		field.len++;
	*rest = span_skip(*rest, MIN(field.len + 1, rest->len));
	return field;
}

static void read_run_id(struct instance *node, struct span id)
{
	if (!is_run_id(id) || span_equal(id, span_of(node->run_id)))
		return;
	if (*node->run_id) {
		event_notice(node, "+reboot");
		node->rebooted_ms = node->group->agent->now_ms;
	}
	span_copy(node->run_id, id);
}

static void read_role(struct instance *node, bool is_primary)
{
	struct report *report = &node->report;

	if (is_primary == report->is_primary)
		return;
	report->is_primary = is_primary;
	report->role_since_ms = report->follows_since_ms = node->group->agent->now_ms;
	event_detail(node, LOGGER_VERBOSE,
		     is_primary == (node == node->group->primary) ? "+role-change" : "-role-change",
		     is_primary ? " new reported role is master" : " new reported role is slave");
}

static void read_followed(struct instance *node, struct span host, struct span port)
{
	struct agent *agent = node->group->agent;
	struct place place = { 0 };

	if (place_parse(&place, host, port) && agent->options.resolve_hostnames)
		resolver_fill(agent->resolver, &place, agent->now_ms);
	if (!place_equal(&place, &node->report.follows))
		node->report.follows_since_ms = agent->now_ms;
	node->report.follows = place;
}

static void read_line(struct instance *node, struct span name, struct span value)
{
	struct report *report = &node->report;
	int64_t number;

	if (span_is(name, "run_id"))
		read_run_id(node, value);
	else if (span_is(name, "role"))
		read_role(node, span_is(value, "master"));
	else if (span_is(name, "master_link_status"))
		report->link_up = span_is(value, "up");
	else if (span_is(name, "master_link_down_since_seconds") && integer_parse(value, &number))
		report->link_down_ms = MAX(-1, MIN(number, LINK_DOWN_S_MAX)) * MS_PER_S;
	else if (span_is(name, "slave_priority"))
		integer_parse(value, &report->priority);
	else if (span_is(name, "slave_repl_offset"))
		integer_parse(value, &report->offset);
	else if (span_is(name, "replica_announced"))
		report->announced = !span_is(value, "0");
	else if (node == node->group->primary && name.len > strlen("slave") &&
		 memcmp(name.data, "slave", strlen("slave")) == 0 &&
		 isdigit((unsigned char)name.data[strlen("slave")]))
		replicas_read(node->group, value);
}

void report_read(struct instance *node, struct span text)
{
	struct report *report = &node->report;
	struct span host = { 0 }, port = { 0 };
	struct config_line line;

	report->text.len = 0;
	buffer_append(&report->text, text);
	report->at_ms = node->group->agent->now_ms;
	report->link_down_ms = 0;
	report->link_up = false;
	while (config_text_next(&text, &line)) {
		struct span value = line.content, name = take_field(&value, ':');

		if (span_is(name, "master_host"))
			host = value;
		else if (span_is(name, "master_port"))
			port = value;
		else
			read_line(node, name, value);
	}
	read_followed(node, host, port);
	node->group->due_ms = 0;
}
