/* The SENTINEL subcommands that only report. */
#include "sentinel/client.h"

struct fields {
	struct client *client;
	struct open_list list;
};

static void add_text(struct fields *fields, const char *name, const char *value)
{
	put_pair(fields->client, name, value);
	fields->list.count++;
}

static void add_number(struct fields *fields, const char *name, int64_t value)
{
	put_number_pair(fields->client, name, value);
	fields->list.count++;
}

static void add_age(struct fields *fields, const char *name, int64_t since_ms)
{
	add_number(fields, name, since_ms ? MAX(fields->client->agent->now_ms - since_ms, 0) : 0);
}

static void add_flags(struct fields *fields, const struct instance *instance)
{
	const struct group *group = instance->group;
	bool primary = instance == group->primary;
	const struct {
		bool set;
		const char *name;
	} flags[] = {
		{ instance->down_since_ms, "s_down" },
		{ primary && group->agreed_down_ms, "o_down" },
		{ true, instance_kind(instance) },
		{ !instance->commands.open, "disconnected" },
		{ instance->opinion.primary_down, "master_down" },
		{ primary && group->attempt.step, "failover_in_progress" },
		{ instance == group->attempt.promoted, "promoted" },
		{ instance->reconf == RECONF_SENT, "reconf_sent" },
		{ instance->reconf == RECONF_IN_PROGRESS, "reconf_inprog" },
		{ instance->reconf == RECONF_DONE, "reconf_done" },
		{ primary && group->attempt.step && group->attempt.forced, "force_failover" },
	};
	struct buffer text = { 0 };

	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (flags[i].set)
			buffer_printf(&text, "%s%s", text.len ? "," : "", flags[i].name);
	add_text(fields, "flags", text.data);
	buffer_free(&text);
}

static void add_health(struct fields *fields, const struct instance *instance)
{
	static const char *const steps[] = { "none",	       "wait_start",
					     "select_slave",   "send_slaveof_noone",
					     "wait_promotion", "reconf_slaves" };
	const struct group *group = instance->group;

	add_number(fields, "link-pending-commands", instance->commands.pending_count);
	add_number(fields, "link-refcount", 1);
	if (instance == group->primary && group->attempt.step)
		add_text(fields, "failover-state", steps[group->attempt.step]);
	add_age(fields, "last-ping-sent", instance->silent_since_ms);
	add_age(fields, "last-ok-ping-reply", instance->replied_well_ms);
	add_age(fields, "last-ping-reply", instance->replied_ms);
	if (instance->down_since_ms)
		add_age(fields, "s-down-time", instance->down_since_ms);
	if (instance == group->primary && group->agreed_down_ms)
		add_age(fields, "o-down-time", group->agreed_down_ms);
	add_number(fields, "down-after-milliseconds", group->options.down_after_ms);
	if (instance->is_agent)
		return;
	add_age(fields, "info-refresh", instance->report.at_ms);
	add_text(fields, "role-reported", instance->report.is_primary ? "master" : "slave");
	add_age(fields, "role-reported-time", instance->report.role_since_ms);
}

static void add_group(struct fields *fields, const struct group *group)
{
	const struct group_options *options = &group->options;

	add_number(fields, "config-epoch", group->config_epoch);
	add_number(fields, "num-slaves", group->replica_count);
	add_number(fields, "num-other-sentinels", group->peer_count);
	add_number(fields, "quorum", options->quorum);
	add_number(fields, "failover-timeout", options->failover_timeout_ms);
	add_number(fields, "parallel-syncs", options->parallel_syncs);
	add_number(fields, "lossless", group_is_lossless(group));
	if (*options->notification_script)
		add_text(fields, "notification-script", options->notification_script);
	if (*options->reconfig_script)
		add_text(fields, "client-reconfig-script", options->reconfig_script);
}

static void add_replica(struct fields *fields, const struct report *report)
{
	add_number(fields, "master-link-down-time", report->link_down_ms);
	add_text(fields, "master-link-status", report->link_up ? "ok" : "err");
	add_text(fields, "master-host", *report->follows.host ? report->follows.host : "?");
	add_number(fields, "master-port", report->follows.port);
	add_number(fields, "slave-priority", report->priority);
	add_number(fields, "slave-repl-offset", report->offset);
	add_number(fields, "replica-announced", report->announced);
}

static void add_peer(struct fields *fields, const struct opinion *opinion)
{
	add_age(fields, "last-hello-message", opinion->hello_ms);
	add_text(fields, "voted-leader", *opinion->vote.leader ? opinion->vote.leader : "?");
	add_number(fields, "voted-leader-epoch", opinion->vote.epoch);
}

static void put_instance(struct client *client, const struct instance *instance)
{
	struct fields fields = { client, put_open_list(client) };
	char name[INSTANCE_NAME_MAX];

	add_text(&fields, "name", instance_name(instance, name));
	add_text(&fields, "ip", instance_host(instance));
	add_number(&fields, "port", instance->place.port);
	add_text(&fields, "runid", instance->run_id);
	add_flags(&fields, instance);
	add_health(&fields, instance);
	if (instance->is_agent)
		add_peer(&fields, &instance->opinion);
	else if (instance == instance->group->primary)
		add_group(&fields, instance->group);
	else
		add_replica(&fields, &instance->report);
	put_close_map(client, fields.list);
}

struct group *client_group(struct client *client)
{
	struct group *group = group_named(client->agent, client->argv[2]);

	if (!group)
		put_error(client, "ERR No such master with that name");
	return group;
}

static void primaries(struct client *client)
{
	put_array(client, client->agent->group_count);
	FOR_EACH_GROUP(group, client->agent)
		put_instance(client, group->primary);
}

static void primary(struct client *client)
{
	const struct group *group = client_group(client);

	if (group)
		put_instance(client, group->primary);
}

static void members(struct client *client)
{
	const struct group *group = client_group(client);
	bool agents = span_is(client->argv[1], "sentinels");

	if (!group)
		return;

	struct open_list list = put_open_list(client);

	FOR_EACH_INSTANCE(instance, group) {
		if (instance == group->primary || instance->is_agent != agents ||
		    !instance->report.announced)
			continue;
		put_instance(client, instance);
		list.count++;
	}
	put_close_array(client, list);
}

static void reachable_replicas(struct client *client)
{
	const struct group *group = client_group(client);
	struct buffer text = { 0 };

	if (!group)
		return;
	FOR_EACH_REPLICA(replica, group)
		if (instance_is_up(replica))
			buffer_printf(&text, "ip=%s,port=%u\n", instance_host(replica),
				      replica->place.port);
	put_bulk(client, buffer_span(&text));
	buffer_free(&text);
}

static void primary_address(struct client *client)
{
	const struct group *group = group_named(client->agent, client->argv[2]);

	if (!group) {
		put_null(client, '*');
		return;
	}
	put_array(client, 2);
	put_number_pair(client, instance_host(group_serving(group)),
			group_serving(group)->place.port);
}

static void check_quorum(struct client *client)
{
	const struct group *group = client_group(client);
	unsigned usable = 1;

	if (!group)
		return;
	FOR_EACH_PEER(peer, group)
		usable += !peer->down_since_ms;

	bool quorum = usable >= group->options.quorum, majority = usable >= group_majority(group);
	struct buffer text = { 0 };

	buffer_printf(&text, "%s %u usable Sentinels.", quorum && majority ? "OK" : "NOQUORUM",
		      usable);
	if (!quorum)
		buffer_printf(&text,
			      " Not enough available Sentinels to reach the specified quorum "
			      "for this master%s",
			      majority ? "" : ".");
	if (!majority)
		buffer_printf(&text, " Not enough available Sentinels to reach the majority and "
				     "authorize a failover");
	if (quorum && majority)
		buffer_printf(&text, " Quorum and failover authorization can be reached");
	encode_line(&client->stream->out, quorum && majority ? '+' : '-', buffer_span(&text));
	buffer_free(&text);
}

static bool is_asked_for(const struct client *client, const struct group *group)
{
	for (uint32_t i = 2; i < client->argc; i++)
		if (span_equal(client->argv[i], span_of(group->name)))
			return true;
	return client->argc == 2;
}

static void put_report(struct client *client, const struct report *report)
{
	put_array(client, 2);
	put_integer(client, report->at_ms ? client->agent->now_ms - report->at_ms : 0);
	if (report->at_ms)
		put_bulk(client, buffer_span(&report->text));
	else
		put_null(client, '$');
}

static void info_cache(struct client *client)
{
	struct open_list list = put_open_list(client);

	FOR_EACH_GROUP(group, client->agent) {
		if (!is_asked_for(client, group))
			continue;
		put_text(client, group->name);
		put_array(client, 1 + group->replica_count);
		FOR_EACH_INSTANCE(instance, group)
			if (!instance->is_agent)
				put_report(client, &instance->report);
		list.count += 2;
	}
	put_close_array(client, list);
}

static void lossless_groups(struct client *client)
{
	struct open_list list = put_open_list(client);

	FOR_EACH_GROUP(group, client->agent) {
		if (group_is_lossless(group)) {
			put_text(client, group->name);
			list.count++;
		}
	}
	put_close_array(client, list);
}

static void own_id(struct client *client)
{
	put_text(client, client->agent->id);
}

static void pending_scripts(struct client *client)
{
	scripts_describe(client->agent, client);
}

const struct agent_command inspect_rows[] = {
	AGENT_COMMAND("sentinel", NULL, -2, DISCOVERY, .flags = CMD_ADMIN),
	SUBCOMMAND("help", answer_help, 2, DISCOVERY, NULL, "Lists these."),
	SUBCOMMAND("masters", primaries, 2, DISCOVERY, NULL, "Describes every watched primary."),
	SUBCOMMAND("master", primary, 3, DISCOVERY, "name", "Describes one primary."),
	SUBCOMMAND("replicas", members, 3, DISCOVERY, "name", "Describes its replicas."),
	SUBCOMMAND("slaves", members, 3, DISCOVERY, "name", "The same as REPLICAS."),
	SUBCOMMAND("sentinels", members, 3, DISCOVERY, "name",
		   "Describes the other agents that watch it."),
	SUBCOMMAND("get-master-addr-by-name", primary_address, 3, DISCOVERY, "name",
		   "Gives the host and port to write to."),
	SUBCOMMAND("ckquorum", check_quorum, 3, DISCOVERY, "name",
		   "Says whether enough agents are up for a failover."),
	SUBCOMMAND("lossless", lossless_groups, 2, DISCOVERY, NULL,
		   "Names the groups whose failover keeps every acknowledged write."),
	SUBCOMMAND("reachable", reachable_replicas, 3, PRIVILEGED, "name",
		   "Between agents: the replicas that this one is in touch with."),
	SUBCOMMAND("myid", own_id, 2, DISCOVERY, NULL, "Gives this agent's id."),
	SUBCOMMAND("info-cache", info_cache, -2, PRIVILEGED, "[name ...]",
		   "Gives each node's latest INFO, with its age."),
	SUBCOMMAND("pending-scripts", pending_scripts, 2, PRIVILEGED, NULL,
		   "Describes the scripts that are running or waiting."),
	{ .run = NULL },
};
