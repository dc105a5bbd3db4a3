/* A node around its member and its guard. */
#include "failover/member_state.h"
#include "run.h"

#define ACK_TIMEOUT_MS 250

static uint64_t now_of(const struct node *node)
{
	return node->run->world->now_ms;
}

static uint64_t end_of_log(void *host)
{
	const struct node *node = host;

	return entry_at(node->run, node->head)->depth;
}

bool node_may_read(const struct node *node)
{
	if (!node->member || node->follows)
		return false;

	const struct member_outlook *outlook = member_outlook(node->member);

	return !outlook->is_guarded || now_of(node) < outlook->lease_until_ms;
}

bool node_may_write(const struct node *node)
{
	return node_may_read(node) && (!member_outlook(node->member)->is_guarded ||
				       member_outlook(node->member)->writes == SERVICE_OPEN);
}

bool node_is_in_set(const struct node *node)
{
	return roster_has(&node->member->newest.members, node->member->self.id) &&
	       member_is_ready(node->member) &&
	       reports_passing(node->member, report_is_fresh, now_of(node)).count;
}

bool node_is_expendable(const struct node *node)
{
	const struct node *primary = node->follows ? node->follows : node;
	unsigned sound = 0;

	if (!node->member || !node_may_read(primary) || !primary->member->is_leading)
		return false;
	FOR_EACH_NODE(other, node->run) {
		const struct member *member = other->member;

		sound += other != node && member && member_is_ready(member) &&
			 (other == primary || (other->follows == primary && other->is_linked)) &&
			 roster_has(&primary->member->stored.members, member->self.id) &&
			 roster_has(&primary->member->newest.members, member->self.id);
	}
	return sound;
}

void node_reply(struct node *node, struct held reply)
{
	reply.position = end_of_log(node);
	if (node->held_count < HELD_MAX)
		node->held[node->held_count++] = reply;
	node_obey(node);
}

void node_obey(struct node *node)
{
	const struct member_outlook *outlook = member_outlook(node->member);
	unsigned passed = 0;

	for (; passed < node->held_count &&
	       (!outlook->is_guarded ||
		(outlook->is_leading && node->held[passed].position <= outlook->confirmed));
	     passed++) {
		const struct held *reply = &node->held[passed];
		struct event *event = event_send(node, reply->to, reply->run, SPAN(""));

		event->link = reply->link;
		event->value = reply->value;
		event->keys = reply->keys;
		event->doubts = reply->doubts;
	}
	node->held_count -= passed;
	memmove(node->held, node->held + passed, node->held_count * sizeof(*node->held));
	node->saved_epoch = outlook->data_epoch;
	node->saved_group = outlook->group;
	if (node->news != outlook->news)
		host_command(node->host);
	node->news = outlook->news;
}

static void tell_facts(struct node *node)
{
	struct member_facts facts = { .is_primary = !node->follows,
				      .has_data = node->head,
				      .offset = end_of_log(node),
				      .timeout_ms = ACK_TIMEOUT_MS };

	FOR_EACH_NODE(replica, node->run)
		facts.has_replicas |= node->feeds[replica->host->index].is_streaming;
	node->tick_ms = (int64_t)member_tick(node->member, &facts, now_of(node));
	node_obey(node);
}

static void follow(struct node *node, struct node *primary)
{
	if (node->follows == primary)
		return;
	if (primary)
		member_step_down(node->member, now_of(node));
	replication_unlink(node);
	replication_drop_feeds(node);
	node->follows = primary;
	node->held_count = 0;
	tell_facts(node);
}

static void empty_if_lost(struct node *node, unsigned slot)
{
	const struct topology *topology = topology_of(node);
	bool was_owned = node->owned[slot];
	unsigned keys = node_keys(node, slot);

	node->owned[slot] = topology->owners[slot] == topology->myself;
	if (!was_owned || node->owned[slot] || !topology->owners[slot] || node->follows || !keys ||
	    guard_ledger(node->guard)->deal_of[slot])
		return;

	struct log_entry *entry = node_append(node);

	run_trace(node, "deletes the keys of slot %u", slot);
	FOR_EACH_KEY(key, keys)
		entry->values[key] = 0;
}

void node_publish(struct node *node)
{
	struct topology *topology = topology_of(node);

	if (!topology->unpublished && !node->is_summoned)
		return;
	host_command(node->host);
	topology->unpublished = node->is_summoned = false;
	if (topology->myself->primary || peer_is(topology->myself, CLUSTER_PRIMARY))
		follow(node, node_of(node->run, topology->myself->primary));
	for (unsigned slot = 0; slot < DATA_SLOTS; slot++)
		empty_if_lost(node, slot);
	guard_attend(node->guard, node);
}

void node_tick(struct node *node)
{
	node_publish(node);
	migrate_tick(node);
	if ((int64_t)now_of(node) < node->tick_ms)
		return;
	tell_facts(node);
	replication_tend(node);
}

static void take_office(struct node *node, UNUSED const struct event *event)
{
	if (!member_promoted(node->member, now_of(node)))
		return;
	node->run->totals.promotions += node->follows != NULL;
	replication_drop_feeds(node);
	follow(node, NULL);
	host_command(node->host);
	guard_promoted(node->guard, node);
	node_publish(node);
}

static void promote(void *host)
{
	struct node *node = host;

	event_later(node->run, node, (int64_t)run_roll(node->run, 5), take_office, SPAN(""));
}

static void resign(void *host)
{
	struct node *node = host;

	node->held_count = 0;
	replication_drop_feeds(node);
}

static uint64_t heartbeat(void *host)
{
	return node_append(host)->depth;
}

static void notice(void *host, const char *text)
{
	struct node *node = host;

	run_trace(node, "%s", text);
	run_check(node->run, node->run->expects_loss || !strstr(text, "may be lost"),
		  "a shard was given up though a member had its data");
}

static struct member *enter(void *host, uint64_t *now_ms)
{
	*now_ms = now_of(host);
	return ((struct node *)host)->member;
}

static void leave(void *host)
{
	node_obey(host);
}

static void stored(struct node *node, const struct event *event)
{
	node->votes.len = 0;
	buffer_append(&node->votes, (struct span){ event->bytes, event->len });
	host_command(node->host);
	guard_stored(node->guard);
}

static void store(void *host, struct span votes)
{
	struct run *run = ((struct node *)host)->run;
	bool is_slow = run->has_faults && !run_roll(run, 8);

	event_later(run, host, (int64_t)run_roll(run, is_slow ? 500 : 10), stored, votes);
}

static void summon(void *host)
{
	((struct node *)host)->is_summoned = true;
}

static bool has_keys(void *host, unsigned slot)
{
	return node_keys(host, slot);
}

/* Connections are numbered from the same series. */
static uint64_t read_clock(void *host)
{
	return ++((struct node *)host)->run->serial;
}

static void log_note(void *context, struct span entries)
{
	struct node *node = context;

	if (member_outlook(node->member)->is_leading)
		buffer_append(&node_append(node)->note, entries);
}

void node_started(struct host *host)
{
	static const struct member_ops ops = { promote, resign, heartbeat, notice };
	static const struct guard_host guard_ops = { enter,    leave,	   store,      summon,
						     has_keys, end_of_log, read_clock, log_note };
	struct run *run = host->world->extension;
	struct node *node = &run->nodes[host->index];
	const struct topology *topology = host->topology;
	uint64_t epoch = node->saved_group == guard_group(topology) ? node->saved_epoch : 0;

	*node = (struct node){ run, host, node->life + 1, .votes = node->votes,
			       .is_summoned = true };
	node->member = member_create(&ops, node, run_roll(run, UINT64_MAX), epoch,
				     guard_expects_voters(topology));
	node->follows = node_of(run, topology->myself->primary);
	tell_facts(node);
	node->guard = guard_create(host->topology, &guard_ops, node, run_roll(run, UINT64_MAX),
				   buffer_span(&node->votes));
}

void node_stopping(struct host *host)
{
	struct node *node = &((struct run *)host->world->extension)->nodes[host->index];

	replication_unlink(node);
	replication_drop_feeds(node);
	guard_destroy(node->guard);
	member_destroy(node->member);
	node->member = NULL;
	node->guard = NULL;
	node->life++;
}
