/* Tells the member what happens on the connections of replication. */
#include "replication/insync/state.h"

/* The answer to a greeting is one line, so it travels as two letters for each byte. */
static void reply_in_letters(struct call *call, struct span bytes)
{
	struct buffer text = { 0 };

	for (size_t i = 0; i < bytes.len; i++)
		buffer_printf(&text, "%c%c", 'a' + ((uint8_t)bytes.data[i] >> 4),
			      'a' + (bytes.data[i] & 15));
	reply_status(call, buffer_span(&text).data);
	buffer_free(&text);
}

static void read_letters(struct buffer *bytes, struct span line)
{
	for (size_t i = 1; i + 1 < line.len && line.data[0] == '+'; i += 2)
		*(char *)buffer_extend(bytes, 1) =
			(char)(((line.data[i] - 'a') & 15) << 4 | ((line.data[i + 1] - 'a') & 15));
}

void insync_welcome(struct call *call, struct span greeting, struct member_ticket *ticket)
{
	struct member *member = insync_enter(call->worker);
	struct buffer answer = { 0 };

	insync_tick(call->node);

	int result = member_welcome(member, greeting, insync_now_ms(), ticket, &answer);

	insync_leave(call->node);
	if (result)
		reply_error(call, "ERR The greeting cannot be read");
	else
		reply_in_letters(call, buffer_span(&answer));
	buffer_free(&answer);
}

void insync_acknowledged(struct session *session, struct member_ticket *ticket, uint64_t position)
{
	if (!ticket->party.id || insync_replica_count(session->worker->node) < 0)
		return;
	if (UNLIKELY(!ticket->is_briefed) && insync_of(session->worker->node)->cluster)
		insync_of(session->worker->node)->cluster->brief(session->worker);
	ticket->is_briefed = true;

	struct member *member = insync_enter(session->worker);

	/* It greeted before the election, and has to learn the epoch. */
	if (ticket->epoch != member_outlook(member)->epoch)
		session_abort(session);
	member_acknowledged(member, ticket, position, insync_now_ms());
	insync_leave(session->worker->node);
}

void insync_disconnected(struct session *session, const struct member_ticket *ticket)
{
	member_disconnected(insync_enter(session->worker), ticket, insync_now_ms());
	insync_leave(session->worker->node);
}

static struct member *enter_link(const struct node *node)
{
	return insync_enter(node->workers[LINK_LCORE]);
}

static bool leave_with(struct node *node, bool result)
{
	insync_leave(node);
	return result;
}

bool insync_greet(struct node *node, struct buffer *greeting)
{
	struct member *member = enter_link(node);

	insync_tick(node);
	member_greet(member, greeting);
	return leave_with(node, insync_of(node)->ack == REPLICA_ACK_SYNC);
}

bool insync_may_follow(struct node *node, struct span reply_line)
{
	struct buffer answer = { 0 };

	read_letters(&answer, reply_line);

	bool may = member_may_follow(enter_link(node), buffer_span(&answer), insync_now_ms());

	buffer_free(&answer);
	return leave_with(node, may);
}

bool insync_may_discard(struct node *node)
{
	return leave_with(node, member_may_discard(enter_link(node)));
}

void insync_synchronised(struct node *node)
{
	member_synchronised(enter_link(node), insync_now_ms());
	insync_leave(node);
}

void insync_noted(struct node *node, struct span note)
{
	const struct insync_cluster *cluster = insync_of(node)->cluster;

	if (!cluster || !cluster->noted(node, note))
		return;
	member_briefed(enter_link(node), insync_now_ms());
	insync_leave(node);
}

bool insync_may_acknowledge(struct node *node)
{
	return !insync_is_guarded(node) ||
	       leave_with(node, member_may_acknowledge(enter_link(node), insync_now_ms()));
}
