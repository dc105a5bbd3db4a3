/* Votes and records: what a voter promises, accepts, stores and tells. */
#include "failover/voter_state.h"

#define ORDER_MS 5000

static void store(struct voter *voter)
{
	struct buffer bytes = { 0 };

	if (!voter->is_dirty || voter->is_storing)
		return;
	voter->is_dirty = false;
	voter->is_storing = true;
	voter->storing.vote = voter->state.vote;
	voter->storing.stamp = voter->accepted.stamp;
	message_write(&bytes, MESSAGE_VOTER_STATE, &voter->state, &voter->accepted);
	voter->ops->store(voter->host, buffer_span(&bytes));
	buffer_free(&bytes);
}

void voter_stored(struct voter *voter)
{
	voter->stored = voter->storing;
	voter->is_storing = false;
	store(voter);
	voter->ops->hurry(voter->host);
}

struct voter *voter_create(const struct voter_ops *ops, void *host, struct span state,
			   uint64_t fresh_id)
{
	struct voter *voter = mem_zalloc(sizeof(*voter));

	voter->ops = ops;
	voter->host = host;
	voter->state.id = fresh_id;
	if (state.len &&
	    !message_read(state, MESSAGE_VOTER_STATE, &voter->state, &voter->accepted)) {
		mem_free(voter);
		return NULL;
	}
	voter->newest = voter->accepted;
	voter->stored.vote = voter->state.vote;
	voter->stored.stamp = voter->accepted.stamp;
	voter->highest_epoch = voter->state.vote.epoch;
	return voter;
}

void voter_destroy(struct voter *voter)
{
	mem_free(voter);
}

bool voter_guards(const struct voter *voter)
{
	return record_guards(&voter->newest);
}

static void grant(struct voter *voter, struct ballot ballot)
{
	if (ballot.epoch <= voter->state.vote.epoch)
		return;
	voter->state.vote = ballot;
	voter->is_dirty = true;
}

static void learn(struct voter *voter, const struct group_record *record)
{
	if (!stamp_is_after(record->stamp, voter->newest.stamp))
		return;
	if (record_guards(record) != voter_guards(voter))
		voter->ops->notice(voter->host,
				   record_guards(record)
					   ? "Failover now keeps every acknowledged write"
					   : "Failover may now lose acknowledged writes: a member "
					     "of the group "
					     "is not Shrike, or has replica-ack async");
	voter->newest = *record;
	if (record_guards(record) && record->stamp.epoch < voter->state.vote.epoch)
		return;
	grant(voter, (struct ballot){ record->stamp.epoch, record->primary.id });
	voter->accepted = *record;
	voter->is_dirty = true;
}

static bool meets_async_node(const struct voter *voter, uint64_t now_ms)
{
	for (const struct peer *peer = voter->peers; peer < voter->peers + voter->peer_count;
	     peer++)
		if (peer->status.flags & STATUS_ASYNC && peer_is_fresh(peer, now_ms))
			return true;
	return false;
}

void voter_observe(struct voter *voter, const struct voter_view *view, uint64_t now_ms)
{
	const struct peer *nominee = voter->nomination.peer;

	voter->view = *view;
	voter->view.own_address = voter->view.primary = NULL;
	voter->seat = seat_of(view->own_address);
	voter->primary_seat = seat_of(view->primary);
	voter->stock = view->stock || meets_async_node(voter, now_ms);
	if (voter->stock && voter->newest.stamp.epoch)
		learn(voter,
		      &(struct group_record){ .stamp = { voter->highest_epoch, VERSION_OFF } });
	voter->nomination = voter_nominate(voter, now_ms);
	store(voter);
	if (voter->nomination.peer && !nominee)
		voter->ops->hurry(voter->host);
}

void voter_promote(struct voter *voter, const char *address, uint64_t now_ms)
{
	voter->order.seat = seat_of(address);
	voter->order.epoch = voter->newest.stamp.epoch;
	voter->order.until_ms = now_ms + ORDER_MS;
	voter->ops->hurry(voter->host);
}

/* The serving primary is asked to make way first, and only then its successor to stand. */
static void pass_order(const struct voter *voter, struct poll *poll, uint64_t now_ms)
{
	if (now_ms >= voter->order.until_ms || voter->order.epoch != voter->newest.stamp.epoch)
		return;

	const struct peer *chosen = voter_peer(voter, voter->order.seat);

	if (chosen && voter_serving_peer(voter, now_ms))
		poll->successor = chosen->status.id;
	else if (poll->node_seat == voter->order.seat)
		poll->flags |= POLL_ORDERED;
}

void voter_request(struct voter *voter, const char *address, uint64_t now_ms, struct buffer *out)
{
	const struct nomination *nomination = &voter->nomination;
	struct poll poll = {
		.voter = { voter->seat, voter->state.id },
		.flags = voter->stock ? POLL_STOCK : 0,
		.node_seat = seat_of(address),
		.vote = voter->stored.vote,
		.highest_epoch = voter->highest_epoch,
		.resigned_epoch = voter->resigned_epoch,
		.founders = MAX(voter->view.in_cluster ? 1 : MAX(2, voter->view.quorum),
				voter->view.voter_count / 2 + 1),
		.voter_count = voter->view.voter_count,
		.node_count = voter->view.node_count,
		.live_node_count = voter_live_nodes(voter, now_ms),
	};

	if (stamp_equal(voter->stored.stamp, voter->newest.stamp))
		poll.flags |= POLL_STORED;
	if (nomination->peer && nomination->peer->seat == poll.node_seat)
		poll.flags |= POLL_NOMINATED | (nomination->afresh ? POLL_AFRESH : 0);
	pass_order(voter, &poll, now_ms);
	message_write(out, MESSAGE_POLL, &poll, &voter->newest);
}

/* When the table is full, a new node replaces the one that has been silent longest. */
static struct peer *place_for(struct voter *voter, const char *address)
{
	uint64_t seat = seat_of(address);
	struct peer *peer = (struct peer *)voter_peer(voter, seat);

	if (peer)
		return peer;
	if (voter->peer_count < PEERS_MAX) {
		peer = &voter->peers[voter->peer_count++];
	} else {
		peer = voter->peers;
		for (unsigned i = 1; i < PEERS_MAX; i++)
			if (voter->peers[i].heard_ms < peer->heard_ms)
				peer = &voter->peers[i];
	}
	*peer = (struct peer){ .seat = seat };
	memcpy(peer->address, address, strnlen(address, sizeof(peer->address) - 1));
	return peer;
}

int voter_reply(struct voter *voter, const char *address, struct span reply, uint64_t now_ms)
{
	struct status status;
	struct group_record record;

	if (!message_read(reply, MESSAGE_STATUS, &status, &record))
		return -EPROTO;

	struct peer *peer = place_for(voter, address);
	/* A nomination holds only for the record and the data that it was judged on. */
	bool outdated =
		status.id != peer->status.id || stamp_is_after(record.stamp, voter->newest.stamp);
	bool resigned = status.resigned_epoch > voter->resigned_epoch;

	peer->status = status;
	peer->heard_ms = now_ms;
	voter->resigned_epoch = MAX(voter->resigned_epoch, status.resigned_epoch);
	learn(voter, &record);
	grant(voter, (struct ballot){ status.standing_epoch, status.id });
	voter->highest_epoch =
		MAX(MAX(voter->highest_epoch, status.epoch), voter->state.vote.epoch);
	if (outdated)
		voter->nomination = voter_nominate(voter, now_ms);
	store(voter);
	if (resigned)
		voter->ops->hurry(voter->host);
	return 0;
}
