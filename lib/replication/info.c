/* INFO's fields and ROLE. */
#include "replication/state.h"

static const char *const counter_names[] = { REPLICATION_COUNTERS(COUNTER_NAME) NULL };

static int64_t seconds_since(uint64_t then_ns)
{
	return (int64_t)(elapsed_ns(then_ns, clock_monotonic_ns()) / NS_PER_S);
}

static void describe_copy(const struct link *link, struct buffer *text)
{
	int64_t total = link->copy.total_bytes, read = link->copy.read_bytes;

	buffer_printf(text,
		      "master_sync_total_bytes:%ld\r\nmaster_sync_read_bytes:%ld\r\n"
		      "master_sync_left_bytes:%ld\r\nmaster_sync_perc:%.2f\r\n"
		      "master_sync_last_io_seconds_ago:%ld\r\n",
		      total, read, total - read,
		      total > 0 ? 100.0 * (double)read / (double)total : 0,
		      seconds_since(link->heard_ns));
}

static void describe_link(struct node *node, uint64_t offset, struct buffer *text)
{
	const struct replication_settings *settings = &replication_of(node)->settings;
	const struct link *link = &replication_of(node)->link;
	enum link_state state = link->state;
	bool up = state == LINK_UP, copying = !up && state >= LINK_AWAITING;
	uint64_t down_since_ns = link->down_since_ns;

	buffer_printf(text,
		      "master_host:%s\r\nmaster_port:%u\r\nmaster_link_status:%s\r\n"
		      "master_last_io_seconds_ago:%ld\r\nmaster_sync_in_progress:%d\r\n"
		      "slave_read_repl_offset:%lu\r\nslave_repl_offset:%lu\r\n",
		      settings->primary.host, settings->primary.port, up ? "up" : "down",
		      up ? seconds_since(link->heard_ns) : -1, copying, offset, offset);
	if (copying)
		describe_copy(link, text);
	if (up)
		buffer_printf(text, "master_link_stream:%s\r\n", link->binary ? "binary" : "resp");
	else
		buffer_printf(text, "master_link_down_since_seconds:%ld\r\n",
			      down_since_ns ? seconds_since(down_since_ns) : -1);
	buffer_printf(text, "slave_priority:%ld\r\nslave_read_only:%d\r\nreplica_announced:%d\r\n",
		      settings->priority, settings->read_only, settings->announced);
}

static void describe_replicas(struct replication *state, struct buffer *text)
{
	uint64_t now_ns = clock_monotonic_ns();
	const struct replica *replica;
	struct buffer lines = { 0 };
	unsigned count = 0;

	pthread_mutex_lock(&state->mutex);
	TAILQ_FOREACH(replica, &state->replicas, link) {
		bool online = replica_is_online(replica);

		buffer_printf(&lines, "slave%u:ip=%s,port=%u,state=%s,offset=%ld,lag=%lu\r\n",
			      count++, replica->greeting.host, replica->greeting.port,
			      online ? "online" : "wait_bgsave", MAX(replica->acked_offset, 0),
			      online ? replica_lag_s(replica, now_ns) : 0);
	}
	pthread_mutex_unlock(&state->mutex);
	buffer_printf(text, "connected_slaves:%u\r\n", count);
	if (state->settings.min_replicas && state->settings.max_lag_s)
		buffer_printf(text, "min_slaves_good_slaves:%u\r\n",
			      replicas_good(state->link.node));
	buffer_append(text, buffer_span(&lines));
	buffer_free(&lines);
}

static void describe_replication(struct node *node, struct buffer *text)
{
	static const char *const failover_states[] = { "no-failover", "waiting-for-sync",
						       "failover-in-progress" };
	struct replication *state = replication_of(node);
	const struct journal *journal = journal_of(node);
	const struct history *history = &journal->history;
	uint64_t start = log_start(journal->log).offset, end = log_end(journal->log).offset;

	buffer_printf(text, "role:%s\r\n", node->is_replica ? "slave" : "master");
	if (node->is_replica)
		describe_link(node, end, text);
	describe_replicas(state, text);
	buffer_printf(text,
		      "master_failover_state:%s\r\nmaster_replid:%s\r\nmaster_replid2:%s\r\n"
		      "master_repl_offset:%lu\r\nsecond_repl_offset:%ld\r\n"
		      "repl_backlog_active:%d\r\nrepl_backlog_size:%ld\r\n"
		      "repl_backlog_first_byte_offset:%lu\r\nrepl_backlog_histlen:%lu\r\n",
		      failover_states[state->failover.state], history->id, history->former_id, end,
		      history->former_end < 0 ? -1 : history->former_end + 1, history->kept,
		      state->settings.backlog_bytes, history->kept ? start + 1 : 0,
		      history->kept ? end - start : 0);
}

static void describe_stats(const struct node *node, struct buffer *text)
{
	struct tally tally = { 0 };

	for (unsigned i = 0; i < node->worker_count; i++)
		tally_add_counters(&tally, "", counter_names,
				   &replication_worker_of(node->workers[i])->counters);
	for (size_t i = 0; i < tally.count; i++)
		buffer_printf(text, "%s:%lu\r\n", tally.rows[i].name, tally.rows[i].value);
	tally_free(&tally);
}

static void describe_memory(const struct node *node, struct buffer *text)
{
	const struct journal *journal = journal_of(node);
	size_t held = journal->history.kept ? journal->held_bytes : 0;
	size_t excess = MIN(journal->excess_bytes, held);

	buffer_printf(text,
		      "mem_replication_backlog:%zu\r\nmem_total_replication_buffers:%zu\r\n"
		      "mem_clients_slaves:%zu\r\n",
		      held - excess, held, excess);
}

void replication_info(struct node *node, const char *section, struct buffer *text)
{
	if (strcmp(section, "replication") == 0)
		describe_replication(node, text);
	else if (strcmp(section, "stats") == 0)
		describe_stats(node, text);
	else if (strcmp(section, "memory") == 0)
		describe_memory(node, text);
}

static void reply_as_primary(struct call *call, uint64_t offset)
{
	struct replication *state = replication_of(call->node);
	const struct replica *replica;
	size_t count = 0;

	reply_array(call, 3);
	reply_text(call, "master");
	reply_integer(call, (int64_t)offset);

	struct outbox_gap gap = reply_open(call);

	pthread_mutex_lock(&state->mutex);
	TAILQ_FOREACH(replica, &state->replicas, link) {
		if (!replica_is_online(replica))
			continue;
		count++;
		reply_array(call, 3);
		reply_text(call, replica->greeting.host);
		reply_integer_as_bulk(call, replica->greeting.port);
		reply_integer_as_bulk(call, MAX(replica->acked_offset, 0));
	}
	pthread_mutex_unlock(&state->mutex);
	reply_close_array(call, gap, count);
}

static void reply_as_replica(struct call *call, uint64_t offset)
{
	const struct replication *state = replication_of(call->node);
	enum link_state link = state->link.state;

	reply_array(call, 5);
	reply_text(call, "slave");
	reply_text(call, state->settings.primary.host);
	reply_integer(call, state->settings.primary.port);
	reply_text(call, link == LINK_IDLE	   ? "connect"
			 : link <= LINK_CONNECTING ? "connecting"
			 : link <= LINK_ANSWERED   ? "handshake"
			 : link < LINK_UP	   ? "sync"
						   : "connected");
	reply_integer(call, link == LINK_UP ? (int64_t)offset : -1);
}

static void role(struct call *call)
{
	uint64_t offset = log_end(journal_of(call->node)->log).offset;

	if (call->node->is_replica)
		reply_as_replica(call, offset);
	else
		reply_as_primary(call, offset);
}

const struct command role_report_commands[] = {
	{ "role", role, .arity = 1, .flags = CMD_NO_SCRIPT | CMD_LOADING | CMD_STALE | CMD_FAST,
	  .categories = ACL_ADMIN | ACL_DANGEROUS,
	  .summary = "Says what part the node has in replication." },
	{ 0 },
};
