/* The SENTINEL subcommands that vote, fail over, and change which groups are watched. */
#include "sentinel/client.h"

void client_save(struct client *client)
{
	int status = state_save(client->agent);

	if (status)
		put_error(client, "ERR Failed to save the agent's state: %s", strerror(-status));
	else
		put_status(client, "OK");
}

static struct group *group_with_primary(struct agent *agent, struct span host, struct span port)
{
	struct place place;

	if (!place_parse(&place, host, port))
		return NULL;
	if (agent->options.resolve_hostnames)
		resolver_fill(agent->resolver, &place, agent->now_ms);
	FOR_EACH_GROUP(group, agent)
		if (place_equal(&group->primary->place, &place))
			return group;
	return NULL;
}

static void give_opinion(struct client *client)
{
	struct agent *agent = client->agent;
	const struct span *argv = client->argv;
	struct vote vote = { 0 };
	int64_t port, epoch;

	if (!integer_parse(argv[3], &port) || !integer_parse(argv[4], &epoch) ||
	    epoch > EPOCH_MAX) {
		put_error(client, "ERR value is not an integer or out of range");
		return;
	}

	struct group *group = group_with_primary(agent, argv[2], argv[3]);

	if (group && is_run_id(argv[5])) {
		election_vote(group, argv[5], epoch);
		vote = group->vote;
	}
	put_array(client, 3);
	put_integer(client, group && group->primary->down_since_ms && !agent->tilt_since_ms);
	put_text(client, *vote.leader ? vote.leader : "*");
	put_integer(client, vote.epoch);
}

static void fail_over(struct client *client)
{
	struct group *group = client_group(client);

	if (!group)
		return;
	if (group->attempt.step != STEP_NONE) {
		put_error(client, "INPROG Failover already in progress");
	} else if (!promotion_choose(group)) {
		put_error(client, "NOGOODSLAVE No suitable replica to promote");
	} else {
		logger_print(LOGGER_NOTICE, "A client asked for a failover of %s", group->name);
		election_start(group, true);
		put_status(client, "OK");
	}
}

static bool may_change_groups(struct client *client)
{
	if (!client->agent->alone)
		put_error(client,
			  "ERR An embedded agent watches the groups that its node's config file "
			  "names: change the file, and restart the node");
	return client->agent->alone;
}

static void monitor(struct client *client)
{
	struct agent *agent = client->agent;
	const struct span *argv = client->argv;
	const char *wrong = group_check_name(agent, argv[2]);
	struct place place;
	int64_t port, quorum;

	if (!may_change_groups(client))
		return;
	if (!integer_parse(argv[5], &quorum) || quorum > INT32_MAX)
		wrong = "Invalid quorum";
	else if (!integer_parse(argv[4], &port) || port < 1 || port > UINT16_MAX)
		wrong = "Invalid port";
	else if (quorum < 1)
		wrong = "Quorum must be 1 or greater.";

	int status = wrong ? -EINVAL : agent_locate(agent, &place, argv[3], argv[4]);

	if (status == -EAGAIN) {
		client->waiting = true;
	} else if (status) {
		put_error(client, "ERR %s",
			  wrong ? wrong : "Invalid IP address or hostname specified");
	} else {
		event_monitor(group_add(agent, argv[2], &place, quorum));
		client_save(client);
	}
}

static void remove_group(struct client *client)
{
	struct group *group = may_change_groups(client) ? client_group(client) : NULL;

	if (!group)
		return;
	if (group->in_other_file) {
		put_error(client, "ERR An included file or a flag names this master: remove its "
				  "lines there, and restart the agent first");
		return;
	}
	event_warning(group->primary, "-monitor");
	group_remove(group);
	client_save(client);
}

static void reset(struct client *client)
{
	int64_t count = 0;

	FOR_EACH_GROUP(group, client->agent) {
		if (!glob_match(client->argv[2], span_of(group->name)))
			continue;
		group_reset(group);
		event_warning(group->primary, "+reset-master");
		count++;
	}
	put_integer(client, count);
}

static void simulate_failure(struct client *client)
{
	static const char *const names[] = { "crash-after-election", "crash-after-promotion" };
	unsigned failures = 0;

	for (uint32_t i = 2; i < client->argc; i++) {
		if (span_is(client->argv[i], names[0])) {
			failures |= CRASH_AFTER_ELECTION;
		} else if (span_is(client->argv[i], names[1])) {
			failures |= CRASH_AFTER_PROMOTION;
		} else if (span_is(client->argv[i], "help")) {
			put_array(client, COUNT_OF(names));
			put_pair(client, names[0], names[1]);
			return;
		} else {
			put_error(client, "ERR Unknown failure simulation specified");
			return;
		}
	}
	if (failures && !client->agent->alone) {
		put_error(client, "ERR Crashing an embedded agent would crash its node");
		return;
	}
	client->agent->simulated_failures = failures;
	put_status(client, "OK");
}

const struct agent_command control_rows[] = {
	SUBCOMMAND("is-master-down-by-addr", give_opinion, 6, PRIVILEGED,
		   "host port epoch <id | *>",
		   "Between agents: whether this one sees the primary as down, and its vote."),
	SUBCOMMAND("failover", fail_over, 3, PRIVILEGED, "name",
		   "Replaces the primary now, though it may be healthy."),
	SUBCOMMAND("monitor", monitor, 6, PRIVILEGED, "name host port quorum",
		   "Starts to watch a primary."),
	SUBCOMMAND("remove", remove_group, 3, PRIVILEGED, "name", "Stops watching a primary."),
	SUBCOMMAND("reset", reset, 3, PRIVILEGED, "pattern",
		   "Forgets the replicas and agents of the matching groups, to find them afresh."),
	SUBCOMMAND("flushconfig", client_save, 2, PRIVILEGED, NULL, "Saves the state to disk."),
	SUBCOMMAND("simulate-failure", simulate_failure, -2, PRIVILEGED,
		   "[CRASH-AFTER-ELECTION] [CRASH-AFTER-PROMOTION] [HELP]",
		   "Has the agent exit at that point of its next failover, for a drill."),
	{ .run = NULL },
};
