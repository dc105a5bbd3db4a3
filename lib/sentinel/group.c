#include <ctype.h>
#include <stdio.h>

#include "sentinel/agent.h"

static struct instance *instance_create(struct group *group, const struct place *place)
{
	struct instance *instance = mem_zalloc(sizeof(*instance));
	int64_t now_ms = group->agent->now_ms;

	instance->group = group;
	instance->place = *place;
	instance->created_ms = instance->silent_since_ms = now_ms;
	instance->replied_ms = instance->replied_well_ms = instance->opinion.hello_ms = now_ms;
	instance->report = (struct report){ .role_since_ms = now_ms,
					    .follows_since_ms = now_ms,
					    .priority = 100,
					    .announced = true };
	probe_setup(instance);
	group->due_ms = 0;
	group->agent->unsaved = true;
	return instance;
}

static void instance_free(struct instance *instance)
{
	instance->group->agent->unsaved = true;
	link_free(&instance->commands);
	link_free(&instance->hellos);
	link_free(&instance->knock);
	buffer_free(&instance->report.text);
	mem_free(instance);
}

struct instance *instance_next(const struct instance *instance)
{
	const struct group *group = instance->group;
	struct instance *next = instance == group->primary ? TAILQ_FIRST(&group->replicas)
							   : TAILQ_NEXT(instance, entry);

	return next || instance->is_agent ? next : TAILQ_FIRST(&group->peers);
}

const char *instance_kind(const struct instance *instance)
{
	if (instance->is_agent)
		return "sentinel";
	return instance == instance->group->primary ? "master" : "slave";
}

const char *instance_host(const struct instance *instance)
{
	const struct place *place = &instance->place;

	return instance->group->agent->options.announce_hostnames || !*place->ip ? place->host
										 : place->ip;
}

const char *instance_name(const struct instance *instance, char text[INSTANCE_NAME_MAX])
{
	const char *host = instance_host(instance);

	if (instance->is_agent)
		return instance->run_id;
	if (instance == instance->group->primary)
		return instance->group->name;
	snprintf(text, INSTANCE_NAME_MAX, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host,
		 instance->place.port);
	return text;
}

bool instance_is_own_node(const struct instance *instance)
{
	const struct agent *agent = instance->group->agent;

	return !agent->alone && strcmp(instance->run_id, agent->node->identity.run_id) == 0;
}

bool is_run_id(struct span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!isalnum((unsigned char)text.data[i]))
			return false;
	return text.len == ID_DIGITS;
}

struct group *group_named(const struct agent *agent, struct span name)
{
	FOR_EACH_GROUP(group, agent)
		if (span_equal(name, span_of(group->name)))
			return group;
	return NULL;
}

/* Events are split at spaces, and hellos at commas. */
const char *group_check_name(const struct agent *agent, struct span name)
{
	bool plain = name.len > 0 && name.len < HOST_TEXT_MAX;

	for (size_t i = 0; plain && i < name.len; i++)
		plain = (unsigned char)name.data[i] > ' ' && name.data[i] != ',';
	if (!plain)
		return "A master name has 1 to 255 bytes, with no space, comma or control "
		       "character.";
	return group_named(agent, name) ? "Duplicate master name." : NULL;
}

struct group *group_add(struct agent *agent, struct span name, const struct place *primary,
			int64_t quorum)
{
	struct group *group = mem_zalloc(sizeof(*group));

	group->agent = agent;
	group->name = mem_strdup(name);
	options_init(group_option_rows, &group->options);
	group->options.quorum = quorum;
	group->options.down_after_ms = agent->periods.default_down_after;
	group->options.failover_timeout_ms = agent->periods.default_failover_timeout;
	voting_restore(group, SPAN(""));
	TAILQ_INIT(&group->replicas);
	TAILQ_INIT(&group->peers);
	group->primary = instance_create(group, primary);
	group->primary->report.is_primary = true;
	TAILQ_INSERT_TAIL(&agent->groups, group, entry);
	agent->group_count++;
	return group;
}

static void free_instances(struct group *group)
{
	for (struct instance *instance = instance_next(group->primary), *next; instance;
	     instance = next) {
		next = instance_next(instance);
		instance_free(instance);
	}
	instance_free(group->primary);
	TAILQ_INIT(&group->replicas);
	TAILQ_INIT(&group->peers);
	group->replica_count = group->peer_count = 0;
}

void group_remove(struct group *group)
{
	TAILQ_REMOVE(&group->agent->groups, group, entry);
	group->agent->group_count--;
	free_instances(group);
	options_free(group_option_rows, &group->options);
	voting_free(group);
	terms_free(&group->renames);
	mem_free(group->name);
	mem_free(group);
}

void group_reset(struct group *group)
{
	struct place place = group_serving(group)->place;

	free_instances(group);
	group->primary = instance_create(group, &place);
	group->primary->report.is_primary = true;
	group->attempt = (struct attempt){ 0 };
	group->agreed_down_ms = 0;
}

struct instance *group_node_at(const struct group *group, const struct place *place)
{
	FOR_EACH_INSTANCE(instance, group)
		if (!instance->is_agent && place_equal(&instance->place, place))
			return instance;
	return NULL;
}

struct instance *group_peer_named(const struct group *group, struct span id)
{
	FOR_EACH_PEER(peer, group)
		if (span_equal(id, span_of(peer->run_id)))
			return peer;
	return NULL;
}

struct instance *group_add_replica(struct group *group, const struct place *place)
{
	if (group->replica_count >= INSTANCES_MAX)
		return NULL;

	struct instance *replica = instance_create(group, place);

	TAILQ_INSERT_TAIL(&group->replicas, replica, entry);
	group->replica_count++;
	return replica;
}

struct instance *group_add_peer(struct group *group, const struct place *place, struct span id)
{
	if (group->peer_count >= INSTANCES_MAX)
		return NULL;

	struct instance *peer = instance_create(group, place);

	peer->is_agent = true;
	span_copy(peer->run_id, id);
	TAILQ_INSERT_TAIL(&group->peers, peer, entry);
	group->peer_count++;
	return peer;
}

void group_remove_peer(struct instance *peer)
{
	TAILQ_REMOVE(&peer->group->peers, peer, entry);
	peer->group->peer_count--;
	instance_free(peer);
}

/* The connections stay. Whatever was judged or said about the old primary does not. */
void group_switch(struct group *group, const struct place *place)
{
	struct agent *agent = group->agent;
	struct instance *old = group->primary, *new = group_node_at(group, place);

	if (new == old)
		return;
	if (new)
		TAILQ_REMOVE(&group->replicas, new, entry);
	else
		group->replica_count++;
	group->primary = new = new ? new : instance_create(group, place);
	TAILQ_INSERT_TAIL(&group->replicas, old, entry);
	group->attempt = (struct attempt){ 0 };
	group->agreed_down_ms = group->due_ms = 0;
	old->demoted_ms = agent->now_ms;
	new->report.role_since_ms = agent->now_ms;
	agent->unsaved = true;
	event_print(agent, group, LOGGER_WARNING, "+switch-master", "%s %s %u %s %u", group->name,
		    instance_host(old), old->place.port, instance_host(new), new->place.port);
	FOR_EACH_PEER(peer, group)
		peer->opinion.primary_down = false;
	old->down_since_ms = new->down_since_ms = 0;
	old->info_asked_ms = new->info_asked_ms = 0;
	FOR_EACH_REPLICA(replica, group) {
		replica->reconf = RECONF_NOT_SENT;
		replica->unsettled_ms = agent->now_ms;
		event_notice(replica, "+slave");
	}
	new->reconf = RECONF_NOT_SENT;
	hello_hurry(group);
}

const struct instance *group_serving(const struct group *group)
{
	return group->attempt.step == STEP_RECONFIGURE ? group->attempt.promoted : group->primary;
}

static struct term *find_rename(const struct group *group, struct span command)
{
	FOR_EACH_IN(struct term, term, &group->renames)
		if (term->tag && term->text.len == command.len &&
		    strncasecmp(term->text.data, command.data, command.len) == 0)
			return term;
	return NULL;
}

void group_rename_command(struct group *group, struct span command, struct span name, bool save)
{
	struct term *known = find_rename(group, command);

	if (known) {
		terms_remove(&group->renames, known + 1);
		terms_remove(&group->renames, known);
	}
	terms_add(&group->renames, command, true);
	terms_add(&group->renames, name, false);
	group->renames_saved |= save;
}

struct span group_command(const struct group *group, const char *command)
{
	const struct term *known = find_rename(group, span_of(command));

	return known ? known[1].text : span_of(command);
}
