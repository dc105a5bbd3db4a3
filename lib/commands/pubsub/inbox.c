#include "commands/pubsub/state.h"

#define CONGESTED_BYTES (2 * MIB)
#define KEPT_BUFFER_BYTES_MAX (256 * KIB)

static struct inbox *inbox_of(const struct worker *worker)
{
	return &pubsub_worker_of(worker)->inbox;
}

/* In a buffer, each parcel is followed by its bytes, unless a blob holds them. */
static size_t packed_size(const struct parcel *parcel)
{
	return sizeof(*parcel) +
	       (parcel->blob ? 0 : roundup(parcel->bytes.len, _Alignof(struct parcel)));
}

static void pack(struct buffer *parcels, const struct parcel *parcel)
{
	struct parcel *copy = buffer_extend(parcels, packed_size(parcel));

	*copy = *parcel;
	if (parcel->blob)
		blob_retain(parcel->blob);
	else
		span_copy((char *)(copy + 1), parcel->bytes);
}

/* The parcel at `*offset`, which then moves on. NULL at the end. */
static const struct parcel *unpack(struct buffer *parcels, size_t *offset)
{
	if (*offset == parcels->len)
		return NULL;

	struct parcel *parcel = (struct parcel *)(parcels->data + *offset);

	if (!parcel->blob)
		parcel->bytes.data = (const char *)(parcel + 1);
	*offset += packed_size(parcel);
	return parcel;
}

static void discard(struct buffer *parcels)
{
	size_t offset = 0;

	for (const struct parcel *parcel; (parcel = unpack(parcels, &offset));)
		if (parcel->blob)
			blob_release(parcel->blob);
	parcels->len = 0;
	if (parcels->capacity > KEPT_BUFFER_BYTES_MAX)
		buffer_free(parcels);
}

/* Under the inbox's latch. */
static void set_waiting_bytes(struct worker *worker, size_t bytes)
{
	struct inbox *inbox = inbox_of(worker);
	struct pubsub *pubsub = pubsub_of(worker->node);

	atomic_store_explicit(&inbox->waiting_bytes, bytes, memory_order_relaxed);
	if (LIKELY(inbox->congested == (bytes > CONGESTED_BYTES)))
		return;
	inbox->congested = !inbox->congested;
	latch_take(&pubsub->congestion_latch);
	pubsub->congested_lcores += inbox->congested ? 1 : -1;
	node_listen(worker->node, FEATURE_PUBSUB, HOOKS_ADMIT, pubsub->congested_lcores);
	latch_release(&pubsub->congestion_latch);
}

bool inbox_is_any_congested(const struct node *node)
{
	return pubsub_of(node)->congested_lcores;
}

bool inbox_is_empty(const struct worker *worker)
{
	return !atomic_load_explicit(&inbox_of(worker)->waiting_bytes, memory_order_relaxed);
}

static void open_all(struct worker *worker, bool announced)
{
	struct inbox *inbox = inbox_of(worker);
	size_t offset = 0;

	latch_take(&inbox->latch);

	struct buffer parcels = inbox->incoming;

	inbox->incoming = inbox->spare;
	if (announced)
		inbox->announced = false;
	set_waiting_bytes(worker, 0);
	latch_release(&inbox->latch);
	for (const struct parcel *parcel; (parcel = unpack(&parcels, &offset));)
		parcel->open(worker, parcel);
	discard(&parcels);
	inbox->spare = parcels;
}

static void on_announcement(struct worker *worker, struct mail *mail UNUSED)
{
	struct inbox *inbox = inbox_of(worker);

	if (UNLIKELY(outbox_len(&inbox->aside))) {
		struct session *session = worker_session(worker, inbox->aside_session_id);

		if (session) {
			outbox_move(session_outbox(session), &inbox->aside);
			session_wrote(session);
		}
		outbox_free(&inbox->aside);
	}
	open_all(worker, true);
}

/* Under the latch, so that no sender can finish before the mail is there. */
static void receive(struct worker *worker, const struct parcel *parcel)
{
	struct inbox *inbox = inbox_of(worker);

	pack(&inbox->incoming, parcel);
	set_waiting_bytes(worker, inbox->waiting_bytes + sizeof(*parcel) + parcel->bytes.len);
	if (inbox->announced)
		return;
	inbox->announced = true;
	inbox->announcement.deliver = on_announcement;
	worker_post(worker, &inbox->announcement);
}

void inbox_forward(struct node *node, unsigned lcore, const struct parcel *parcel)
{
	struct worker *worker = node->workers[lcore];

	latch_take(&inbox_of(worker)->latch);
	receive(worker, parcel);
	latch_release(&inbox_of(worker)->latch);
}

void inbox_send(struct call *call, const struct parcel *parcel)
{
	struct inbox *inbox = inbox_of(call->worker);
	uint64_t others = parcel->lcores & ~(UINT64_C(1) << call->worker->index);

	if (others != parcel->lcores)
		inbox_forward(call->node, call->worker->index, parcel);
	if (!others)
		return;
	pack(&inbox->outgoing, parcel);
	inbox->outgoing_lcores |= others;
	call_settle(call, FEATURE_PUBSUB);
}

void inbox_settle(struct call *call)
{
	struct inbox *own = inbox_of(call->worker);

	FOR_EACH_BIT(lcore, own->outgoing_lcores) {
		struct worker *worker = call->node->workers[lcore];
		size_t offset = 0;

		latch_take(&inbox_of(worker)->latch);
		for (const struct parcel *parcel; (parcel = unpack(&own->outgoing, &offset));)
			if (parcel->lcores >> lcore & 1)
				receive(worker, parcel);
		latch_release(&inbox_of(worker)->latch);
	}
	own->outgoing_lcores = 0;
	discard(&own->outgoing);
}

/* The parcels' announcement is still in the mailbox, and will deliver what is put aside. */
void inbox_catch_up(struct call *call)
{
	struct inbox *inbox = inbox_of(call->worker);

	if (LIKELY(inbox_is_empty(call->worker)))
		return;
	inbox->in_reply = call->outer ? call->session : NULL;
	open_all(call->worker, false);
	inbox->in_reply = NULL;
	/* These pushes are not to be taken back with the reply. */
	call->reply_start = outbox_end(call->out);
}

struct outbox *inbox_output(struct session *session)
{
	struct inbox *inbox = inbox_of(session->worker);

	if (LIKELY(session != inbox->in_reply))
		return session_outbox(session);
	inbox->aside_session_id = session->id;
	return &inbox->aside;
}

void inbox_free(struct inbox *inbox)
{
	buffer_free(&inbox->outgoing);
	buffer_free(&inbox->spare);
	buffer_free(&inbox->incoming);
}
