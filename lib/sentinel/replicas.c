/* Finds replicas. The primary lists them, but it may die before this agent has read its list. */
#include "sentinel/agent.h"

#define SEEK_MS 500

static void meet(struct group *group, struct span host, struct span port)
{
	struct place place;

	if (agent_locate(group->agent, &place, host, port) || group_node_at(group, &place))
		return;

	const struct instance *replica = group_add_replica(group, &place);

	if (replica)
		event_notice(replica, "+slave");
}

void replicas_read(struct group *group, struct span fields)
{
	struct span host = { 0 }, port = { 0 };

	while (fields.len) {
		struct span value = take_field(&fields, ','), name = take_field(&value, '=');

		if (span_is(name, "ip"))
			host = value;
		else if (span_is(name, "port"))
			port = value;
	}
	meet(group, host, port);
}

static void peer_answered(void *owner, const struct answer *answer)
{
	const struct instance *peer = owner;
	struct span rest = answer->elements[0].text;

	while (answer->elements[0].type == '$' && rest.len)
		replicas_read(peer->group, take_field(&rest, '\n'));
}

static bool is_own_node_missing(const struct group *group)
{
	struct agent *agent = group->agent;
	struct span port = buffer_span(&agent->access->followed), host = take_field(&port, ' ');
	struct place followed;

	if (agent->alone || !group->voting.local.family)
		return false;
	FOR_EACH_INSTANCE(instance, group)
		if (instance_is_own_node(instance))
			return false;
	return agent_locate(agent, &followed, host, port) == 0 &&
	       place_equal(&followed, &group->primary->place);
}

/* At the address that the primary would have given. */
static void meet_own_node(struct group *group)
{
	const struct agent *agent = group->agent;
	struct place own = hello_own_place(agent, &group->voting.local);
	struct span host = buffer_span(&agent->access->announced_host);
	struct span port = buffer_span(&agent->access->announced_port);
	char digits[INTEGER_TEXT_MAX];

	meet(group, host.len ? host : span_of(own.ip),
	     span_is(port, "0") ? integer_text(digits, node_peer_port(agent->node)) : port);
}

void replicas_seek(struct group *group)
{
	if (!group_reached(group, group->sought_ms + SEEK_MS))
		return;
	group->sought_ms = group->agent->now_ms;
	if (is_own_node_missing(group))
		meet_own_node(group);
	FOR_EACH_PEER(peer, group)
		if (!peer->stock && instance_is_up(peer))
			link_send(&peer->commands, peer_answered,
				  WORDS(SPAN("SENTINEL"), SPAN("REACHABLE"), span_of(group->name)));
}
