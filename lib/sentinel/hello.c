/* How agents find one another, and spread the newest configuration. */
#include <stdio.h>

#include "sentinel/agent.h"

enum hello_field {
	SENDER_HOST,
	SENDER_PORT,
	SENDER_ID,
	SENDER_EPOCH,
	GROUP_NAME,
	PRIMARY_HOST,
	PRIMARY_PORT,
	CONFIG_EPOCH,
	FIELD_COUNT
};

static void published(void *owner, const struct answer *answer)
{
	struct instance *instance = owner;
	struct span text = answer->elements[0].text;

	if (starts_with(text, "NOAUTH") || starts_with(text, "NOPERM"))
		probe_note_refusal(instance, text);
	else
		instance->warned = false;
	instance->publishing = false;
	if (!instance->hello_sent_ms)
		instance->group->due_ms = 0;
}

struct place hello_own_place(const struct agent *agent, const struct address *local)
{
	const struct agent_options *options = &agent->options;
	struct place place = { .port = options->announce_port ? options->announce_port
							      : agent->host.port };

	address_ip_text(agent->host.dpdk_address.family ? &agent->host.dpdk_address : local,
			place.ip);
	snprintf(place.host, sizeof(place.host), "%s",
		 *options->announce_ip ? options->announce_ip : place.ip);
	return place;
}

void hello_send(struct instance *instance)
{
	const struct group *group = instance->group;
	const struct agent *agent = group->agent;
	const struct instance *primary = group_serving(group);
	struct place own = hello_own_place(agent, &instance->commands.stream->local);
	struct buffer text = { 0 };

	buffer_printf(&text, "%s,%u,%s,%" PRId64 ",%s,%s,%u,%" PRId64, own.host, own.port,
		      agent->id, agent->epoch, group->name, instance_host(primary),
		      primary->place.port, group->config_epoch);
	instance->hello_sent_ms = agent->now_ms;
	instance->publishing = link_send(
		&instance->commands, published,
		WORDS(instance->is_agent ? SPAN("PUBLISH") : group_command(group, "PUBLISH"),
		      SPAN(HELLO_CHANNEL), buffer_span(&text)));
	buffer_free(&text);
}

void hello_hurry(struct group *group)
{
	FOR_EACH_INSTANCE(instance, group)
		instance->hello_sent_ms = 0;
	group->due_ms = 0;
}

/* An agent that lost its state comes back at the same address with a new id. */
static void forget_peer_at(struct group *group, const struct place *place)
{
	FOR_EACH_PEER(peer, group) {
		if (place_equal(&peer->place, place)) {
			event_notice(peer, "+sentinel-invalid-addr");
			group_remove_peer(peer);
			return;
		}
	}
}

static struct instance *meet(struct group *group, const struct place *place, struct span id)
{
	struct instance *peer = group_peer_named(group, id);

	if (peer && place_equal(&peer->place, place))
		return peer;
	/* A host with several addresses may announce a different one to each node. */
	if (peer && instance_is_up(peer) && peer->place.port == place->port)
		return peer;
	forget_peer_at(group, place);
	if (!peer) {
		peer = group_add_peer(group, place, id);
		if (peer)
			event_notice(peer, "+sentinel");
		return peer;
	}

	struct buffer detail = { 0 };

	peer->place = *place;
	probe_hang_up(peer);
	group->agent->unsaved = true;
	buffer_printf(&detail, " ip %s port %u for %s", place->host, place->port, peer->run_id);
	event_detail(group->primary, LOGGER_NOTICE, "+sentinel-address-switch", detail.data);
	buffer_free(&detail);
	return peer;
}

static void adopt(struct instance *peer, const struct place *primary, int64_t config_epoch)
{
	struct group *group = peer->group;
	const struct instance *old = group->primary, *elected = voting_primary(group);

	if (elected && !place_equal(primary, &elected->place))
		return;
	group->config_epoch = config_epoch;
	group->agent->unsaved = true;
	if (place_equal(primary, &old->place)) {
		/* A promotion of ours must not go on under the newer epoch. */
		if (group->attempt.step == STEP_RECONFIGURE)
			promotion_abort(group, NULL);
		return;
	}
	event_warning(peer, "+config-update-from");
	group_switch(group, primary);
	scripts_queue_reconfig(group, "observer", old, group->primary);
}

void hello_read(struct agent *agent, struct span message)
{
	struct span fields[FIELD_COUNT];
	struct place sender, primary;
	int64_t epoch, config_epoch;

	for (int i = 0; i < FIELD_COUNT; i++)
		fields[i] = take_field(&message, ',');

	struct group *group = group_named(agent, fields[GROUP_NAME]);

	if (message.len || !group || !is_run_id(fields[SENDER_ID]) ||
	    span_equal(fields[SENDER_ID], span_of(agent->id)) ||
	    !integer_parse(fields[SENDER_EPOCH], &epoch) ||
	    !integer_parse(fields[CONFIG_EPOCH], &config_epoch) ||
	    MAX(epoch, config_epoch) > EPOCH_MAX ||
	    agent_locate(agent, &sender, fields[SENDER_HOST], fields[SENDER_PORT]))
		return;

	struct instance *peer = meet(group, &sender, fields[SENDER_ID]);

	if (!peer)
		return;
	peer->opinion.hello_ms = agent->now_ms;
	election_see_epoch(agent, MAX(epoch, config_epoch));
	if (config_epoch <= group->config_epoch ||
	    !place_parse(&primary, fields[PRIMARY_HOST], fields[PRIMARY_PORT]))
		return;
	if (group_node_at(group, &primary) ||
	    agent_locate(agent, &primary, fields[PRIMARY_HOST], fields[PRIMARY_PORT]) == 0)
		adopt(peer, &primary, config_epoch);
}
