/* Hosts a group's voter: carries its polls to the nodes, stores its state, and obeys its result. */
#include <stdio.h>

#include "sentinel/agent.h"

/* A leader's hello normally brings the news first, and the epoch to go with it. */
#define HELLO_WAIT_MS 100
/* Writes wait for each round of an election, so for a while the polls come faster. */
#define URGENT_POLL_MS 10
#define URGENCY_MS 1000

static void store(void *host, struct span state)
{
	struct group *group = host;

	group->voting.state.len = 0;
	buffer_append(&group->voting.state, state);
	group->voting.storing = group->agent->unsaved = true;
}

static void hurry(void *host)
{
	struct group *group = host;

	FOR_EACH_INSTANCE(instance, group)
		instance->polled_ms = 0;
	group->due_ms = 0;
}

static void notice(void *host, const char *text)
{
	const struct group *group = host;

	logger_print(LOGGER_WARNING, "%s: %s", group->name, text);
}

bool voting_restore(struct group *group, struct span state)
{
	static const struct voter_ops ops = { store, hurry, notice };
	struct voting *voting = &group->voting;
	struct voter *voter = voter_create(&ops, group, state, random_next(&group->agent->random));

	if (!voter)
		return false;
	voting_free(group);
	voting->voter = voter;
	buffer_append(&voting->state, state);
	return true;
}

void voting_free(struct group *group)
{
	if (group->voting.voter)
		voter_destroy(group->voting.voter);
	buffer_free(&group->voting.state);
}

void voting_saved(struct group *group)
{
	if (!group->voting.storing)
		return;
	group->voting.storing = false;
	voter_stored(group->voting.voter);
}

static const char *address_of(const struct instance *node, char text[VOTER_ADDRESS_BYTES_MAX])
{
	snprintf(text, VOTER_ADDRESS_BYTES_MAX, "%s:%u", instance_host(node), node->place.port);
	return text;
}

static struct instance *node_called(const struct group *group, const char *address)
{
	char text[VOTER_ADDRESS_BYTES_MAX];

	FOR_EACH_INSTANCE(instance, group)
		if (address && !instance->is_agent &&
		    strcmp(address, address_of(instance, text)) == 0)
			return instance;
	return NULL;
}

struct instance *voting_primary(const struct group *group)
{
	return node_called(group, voter_primary(group->voting.voter, group->agent->now_ms));
}

struct instance *voting_choice(const struct group *group)
{
	return node_called(group, voter_choice(group->voting.voter, group->agent->now_ms));
}

void voting_promote(const struct instance *replica)
{
	const struct group *group = replica->group;
	char address[VOTER_ADDRESS_BYTES_MAX];

	voter_promote(group->voting.voter, address_of(replica, address), group->agent->now_ms);
}

static void observe(struct group *group)
{
	char own[VOTER_ADDRESS_BYTES_MAX], primary[VOTER_ADDRESS_BYTES_MAX];
	struct place announced = hello_own_place(group->agent, &group->voting.local);
	struct voter_view view = {
		.own_address = own,
		.primary = address_of(group_serving(group), primary),
		.primary_down = group->agreed_down_ms && group_serving(group) == group->primary,
		.quorum = group->options.quorum,
		.voter_count = group->peer_count + 1,
		.node_count = group->replica_count + 1,
		.down_after_ms = group->options.down_after_ms,
	};

	snprintf(own, sizeof(own), "%s:%u", announced.host, announced.port);
	FOR_EACH_INSTANCE(instance, group)
		view.stock |= instance->stock;
	voter_observe(group->voting.voter, &view, group->agent->now_ms);
}

/* Other errors, such as for a wrong password, do not say what kind of server it is. */
static void classify(struct instance *instance, const struct resp_element *reply)
{
	bool unknown = reply->type == '-' && (starts_with(reply->text, "ERR unknown") ||
					      starts_with(reply->text, "ERR Unknown"));

	if (unknown || reply->type != '-')
		instance->stock = unknown;
	instance->group->due_ms = 0;
}

static void peer_answered(void *owner, const struct answer *answer)
{
	classify(owner, answer->elements);
}

static void poll_answered(void *owner, const struct answer *answer)
{
	struct instance *node = owner;
	const struct group *group = node->group;
	char address[VOTER_ADDRESS_BYTES_MAX];

	node->polling = false;
	classify(node, answer->elements);
	if (answer->elements[0].type == '$' &&
	    voter_reply(group->voting.voter, address_of(node, address), answer->elements[0].text,
			group->agent->now_ms) == 0)
		node->status_ms = group->agent->now_ms;
}

static bool send_poll(const struct instance *node, struct link *link, answer_fn *answered)
{
	const struct group *group = node->group;
	char address[VOTER_ADDRESS_BYTES_MAX];
	struct buffer request = { 0 };

	voter_request(group->voting.voter, address_of(node, address), group->agent->now_ms,
		      &request);

	bool sent = link_send(link, answered,
			      WORDS(SPAN("INSYNC"), SPAN("POLL"), buffer_span(&request)));

	buffer_free(&request);
	return sent;
}

static void poll(struct instance *node)
{
	node->polled_ms = node->group->agent->now_ms;
	node->polling = send_poll(node, &node->commands, poll_answered);
}

static void observe_through(struct group *group, const struct link *link)
{
	if (!group->voting.local.family)
		group->voting.local = link->stream->local;
	observe(group);
}

void voting_introduce(const struct instance *node, struct link *link)
{
	observe_through(node->group, link);
	send_poll(node, link, NULL);
}

void voting_greet(struct instance *instance)
{
	if (instance->is_agent) {
		link_send(&instance->commands, peer_answered,
			  WORDS(SPAN("SENTINEL"), SPAN("LOSSLESS")));
		return;
	}
	observe_through(instance->group, &instance->commands);
	poll(instance);
}

/* The elected primary overrules the agent's own idea of it, however it came to be elected. */
static void follow_election(struct group *group)
{
	struct agent *agent = group->agent;
	struct voting *voting = &group->voting;
	const struct instance *elected = voting_primary(group), *old = group->primary;

	if (!elected || elected == group_serving(group) || elected == group->attempt.promoted) {
		voting->overruled_ms = 0;
		return;
	}
	if (!voting->overruled_ms)
		voting->overruled_ms = agent->now_ms;
	if (!group_reached(group, voting->overruled_ms + HELLO_WAIT_MS))
		return;
	promotion_abort(group, NULL);
	election_see_epoch(agent, agent->epoch + 1);
	group->config_epoch = agent->epoch;
	if (elected == old)
		return;
	group_switch(group, &elected->place);
	scripts_queue_reconfig(group, "observer", old, elected);
}

void voting_step(struct group *group)
{
	int64_t stirred_ms = MAX(group->agreed_down_ms, group->attempt.started_ms);
	int64_t period_ms = group->agent->now_ms - stirred_ms < URGENCY_MS ? URGENT_POLL_MS
									   : VOTER_POLL_PERIOD_MS;

	if (!group->voting.local.family)
		return;
	observe(group);
	follow_election(group);
	FOR_EACH_INSTANCE(node, group)
		if (!node->is_agent && node->commands.open && !node->stock && !node->polling &&
		    group_reached(group, node->polled_ms + period_ms))
			poll(node);
}
