/* A member's life: whether it is guarded, what it tells voters, and what it lets the host do. */
#include <stdio.h>

#include "failover/member_state.h"

#define TICK_MS 50
#define EXPLAIN_PERIOD_MS 10000
#define FIRST_EXPLANATION_MS 3000
#define NOTICE_BYTES_MAX 256

void member_notice(struct member *member, const char *format, ...)
{
	char text[NOTICE_BYTES_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	member->ops->notice(member->host, text);
}

void member_take_new_id(struct member *member)
{
	member->self.id = random_next(&member->random) | 1;
}

struct member *member_create(const struct member_ops *ops, void *host, uint64_t seed,
			     uint64_t data_epoch, bool expects_voters)
{
	struct member *member = mem_zalloc(sizeof(*member));

	member->ops = ops;
	member->host = host;
	member->random.state = seed;
	member->epoch = member->data_epoch = data_epoch;
	member->expects_voters = expects_voters;
	member_take_new_id(member);
	return member;
}

void member_destroy(struct member *member)
{
	mem_free(member);
}

const struct member_outlook *member_outlook(const struct member *member)
{
	return &member->outlook;
}

static bool should_be_guarded(const struct member *member)
{
	const struct group_record *newest = &member->newest;

	return !member_is_async(member) &&
	       (record_guards(newest) || member->epoch > newest->stamp.epoch ||
		(member->expects_voters && !newest->stamp.epoch));
}

/* From here on it follows anyone, so no record may go on counting on it. */
static void drop_guard(struct member *member)
{
	member->is_leading = false;
	member->stage = STAGE_IDLE;
	member->data_epoch = member->handover_until_ms = 0;
	member_take_new_id(member);
}

static void hold_back(struct member *member, uint64_t now_ms)
{
	struct member_outlook *outlook = &member->outlook;
	bool has_record = record_guards(&member->newest);

	outlook->lease_until_ms = 0;
	outlook->is_fenced = has_record && member->stage <= STAGE_STANDING;
	outlook->without_lease = member->stage > STAGE_STANDING || outlook->is_handing_over
					 ? SERVICE_WAIT
					 : SERVICE_REFUSED;
	outlook->writes = outlook->without_lease;
	if (!outlook->is_guarded || !member->facts.is_primary) {
		member->explain_ms = 0;
	} else if (!member->explain_ms) {
		member->explain_ms = now_ms + FIRST_EXPLANATION_MS;
	} else if (now_ms >= member->explain_ms) {
		member->explain_ms = now_ms + EXPLAIN_PERIOD_MS;
		member_notice(member,
			      "Serving no data until %s; %u voters are in touch. INSYNC FORCE "
			      "promotes this node, and may lose writes",
			      has_record ? "this node is elected or has a primary to follow"
					 : "two voters, and a quorum, have found the group",
			      (unsigned)reports_passing(member, report_is_fresh, now_ms).count);
	}
}

static void count_news(struct member *member)
{
	struct status status = member_status(member);

	status.offset = 0;
	status.flags &= ~STATUS_HAS_DATA;
	member->outlook.news += memcmp(&status, &member->gist.status, sizeof(status)) != 0 ||
				!stamp_equal(member->newest.stamp, member->gist.stamp);
	member->gist.status = status;
	member->gist.stamp = member->newest.stamp;
}

void member_advance(struct member *member, uint64_t now_ms)
{
	struct member_outlook *outlook = &member->outlook;
	struct poll summary = reports_summary(member, now_ms);

	if ((summary.flags & POLL_STOCK || member->shard.has_stock) &&
	    !member->newest.stamp.epoch) {
		member->expects_voters = false;
		member->epoch = 0;
	}
	if (outlook->is_guarded && !should_be_guarded(member))
		drop_guard(member);
	if (member->is_leading && member->newest.primary.id != member->self.id)
		primary_resign(member, "another node has been elected");
	if (!member_is_async(member))
		candidate_advance(member, &summary, now_ms);
	if (member->is_leading)
		primary_advance(member, &summary, now_ms);
	outlook->is_guarded = should_be_guarded(member);
	outlook->is_leading = member->is_leading;
	outlook->data_epoch = member->data_epoch;
	outlook->epoch = member->epoch;
	outlook->is_handing_over = now_ms < member->handover_until_ms;

	const struct group_record *record = member->is_leading ? &member->stored : &member->newest;

	outlook->member_count = record->members.count;
	outlook->voter_count = record->voters.count;
	if (!member->is_leading)
		hold_back(member, now_ms);
	outlook->is_async = member_is_async(member);
	outlook->is_ready = member_is_ready(member);
	outlook->is_standing = member->stage != STAGE_IDLE;
	count_news(member);
}

uint64_t member_tick(struct member *member, const struct member_facts *facts, uint64_t now_ms)
{
	uint64_t next_ms = now_ms + TICK_MS;

	member->facts = *facts;
	member_advance(member, now_ms);
	if (member->is_leading && member->heartbeat_ms > now_ms)
		next_ms = MIN(next_ms, member->heartbeat_ms);
	if (member->stage == STAGE_OUTWAITING)
		next_ms = MIN(next_ms, member->promised_until_ms);
	return next_ms;
}

struct status member_status(const struct member *member)
{
	const struct member_facts *facts = &member->facts;

	return (struct status){
		.id = member->self.id,
		.flags = (member_is_ready(member) ? STATUS_READY : 0) |
			 (facts->has_data ? STATUS_HAS_DATA : 0) |
			 (facts->is_primary ? STATUS_PRIMARY : 0) |
			 (member_is_async(member) ? STATUS_ASYNC : 0) |
			 (member->is_copy ? STATUS_COPY : 0) |
			 (member->is_leading && !member->outlook.is_fenced ? STATUS_SERVING : 0),
		.priority = member->shard.group ? !member->shard.never_stands : facts->priority,
		.epoch = member->epoch,
		.standing_epoch = member->stage == STAGE_STANDING ? member->standing_epoch : 0,
		.resigned_epoch = member->resigned_epoch,
		.data_epoch = member->data_epoch,
		.offset = facts->offset,
	};
}

int member_hear(struct member *member, struct span request, uint64_t now_ms)
{
	struct poll poll;
	struct group_record record;

	if (!message_read(request, MESSAGE_POLL, &poll, &record))
		return -EPROTO;
	if (!member->self.seat)
		member->self.seat = poll.node_seat;
	if (stamp_is_after(record.stamp, member->newest.stamp))
		member->newest = record;
	reports_add(member, &poll, &record, now_ms);
	member_advance(member, now_ms);
	return 0;
}

void member_report(const struct member *member, struct buffer *out)
{
	struct status status = member_status(member);

	message_write(out, MESSAGE_STATUS, &status, &member->newest);
}

int member_poll(struct member *member, struct span request, uint64_t now_ms, struct buffer *reply)
{
	int result = member_hear(member, request, now_ms);

	if (!result)
		member_report(member, reply);
	return result;
}

const struct group_record *member_record(const struct member *member)
{
	return &member->newest;
}

static void leave_group(struct member *member)
{
	if (member->is_leading)
		primary_resign(member, "it has moved to another shard");
	*member = (struct member){ .ops = member->ops,
				   .host = member->host,
				   .random = member->random,
				   .facts = member->facts,
				   .outlook.news = member->outlook.news };
	member_take_new_id(member);
}

void member_place(struct member *member, const struct member_shard *shard, uint64_t now_ms)
{
	bool moves = member->shard.group && member->shard.group != shard->group;
	bool is_news = moves || member->shard.has_stock != shard->has_stock;

	if (moves)
		leave_group(member);
	member->shard = *shard;
	member->outlook.group = shard->group;
	if (is_news)
		member_advance(member, now_ms);
}

void member_step_down(struct member *member, uint64_t now_ms)
{
	if (member->is_leading)
		primary_resign(member, "it was told to follow another node");
	member->stage = STAGE_IDLE;
	member->handover_until_ms = 0;
	member_advance(member, now_ms);
}
