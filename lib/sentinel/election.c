/* Agreeing that a primary is down, and on the one agent that replaces it. */
#include <stdio.h>

#include "sentinel/agent.h"

#define EAGER_ASK_MS 20 /* the others are about to notice too */
#define OPINION_ASK_PERIODS 5
/* Candidates stand this far apart, in the order of their ids, so that votes seldom split. */
#define TURN_MS 60
#define SPLIT_DOUBLINGS_MAX 6

void election_see_epoch(struct agent *agent, int64_t epoch)
{
	/* The last epoch is never taken, so that there is always a next one. */
	if (epoch <= agent->epoch || epoch == INT64_MAX)
		return;
	agent->epoch = epoch;
	agent->unsaved = true;
	event_print(agent, NULL, LOGGER_WARNING, "+new-epoch", "%" PRId64, epoch);
}

static void hold_off(struct group *group)
{
	struct agent *agent = group->agent;

	group->attempt.not_before_ms = agent->now_ms + 2 * promotion_patience_ms(group) +
				       (int64_t)random_below(&agent->random, TURN_MS);
}

void election_vote(struct group *group, struct span candidate, int64_t epoch)
{
	struct agent *agent = group->agent;
	struct vote earlier = group->vote;

	election_see_epoch(agent, epoch);
	if (epoch <= earlier.epoch || epoch != agent->epoch)
		return;
	group->vote.epoch = epoch;
	span_copy(group->vote.leader, candidate);
	/* A vote that a restart could forget might be given twice. */
	if (state_save(agent)) {
		group->vote = earlier;
		return;
	}
	event_print(agent, group, LOGGER_WARNING, "+vote-for-leader", "%s %" PRId64,
		    group->vote.leader, epoch);
	hold_off(group);
}

static void opinion_answered(void *owner, const struct answer *answer)
{
	struct instance *peer = owner;
	struct opinion *opinion = &peer->opinion;
	const struct resp_element *elements = answer->elements;

	opinion->asking = false;
	opinion->answered_epoch = opinion->asked_epoch;
	peer->group->due_ms = 0;
	if (elements[0].type != '*' || elements[1].type != ':' || elements[3].type != ':')
		return;
	opinion->answered_ms = peer->group->agent->now_ms;
	opinion->primary_down = elements[1].number == 1;
	if (is_run_id(elements[2].text)) {
		span_copy(opinion->vote.leader, elements[2].text);
		opinion->vote.epoch = elements[3].number;
	}
}

static void ask(struct instance *peer)
{
	struct group *group = peer->group;
	const struct agent *agent = group->agent;
	const struct instance *primary = group->primary;
	struct opinion *opinion = &peer->opinion;
	bool standing = group->attempt.step == STEP_WAIT_START;
	bool fresh = agent->now_ms - primary->down_since_ms < agent->periods.ask;
	int64_t period_ms = fresh && !opinion->primary_down ? EAGER_ASK_MS : agent->periods.ask;
	char port[INTEGER_TEXT_MAX], epoch[INTEGER_TEXT_MAX];

	if (opinion->asking || !peer->commands.open)
		return;
	if (!(standing && opinion->asked_epoch != group->attempt.epoch) &&
	    opinion->asked_ms >= primary->down_since_ms &&
	    !group_reached(group, opinion->asked_ms + period_ms))
		return;
	opinion->asked_ms = agent->now_ms;
	opinion->asked_epoch = standing ? group->attempt.epoch : 0;
	opinion->asking = link_send(
		&peer->commands, opinion_answered,
		WORDS(SPAN("SENTINEL"), SPAN("is-master-down-by-addr"),
		      span_of(instance_host(primary)), integer_text(port, primary->place.port),
		      integer_text(epoch, standing ? group->attempt.epoch : agent->epoch),
		      span_of(standing ? agent->id : "*")));
}

static void judge(struct group *group)
{
	const struct agent *agent = group->agent;
	int64_t agreeing = 1;
	char detail[64];

	FOR_EACH_PEER(peer, group) {
		struct opinion *opinion = &peer->opinion;

		if (!group->primary->down_since_ms ||
		    agent->now_ms - opinion->answered_ms > OPINION_ASK_PERIODS * agent->periods.ask)
			opinion->primary_down = false;
		agreeing += opinion->primary_down;
	}

	bool down = group->primary->down_since_ms && agreeing >= group->options.quorum;

	if (down == (group->agreed_down_ms != 0))
		return;
	group->agreed_down_ms = down ? agent->now_ms : 0;
	/* The primary is back. Leaders that overlap cannot harm a lossless group, so none need
	 * wait. */
	if (!group->primary->down_since_ms && group_is_lossless(group))
		group->attempt.not_before_ms = 0;
	snprintf(detail, sizeof(detail), " #quorum %" PRId64 "/%" PRId64, agreeing,
		 group->options.quorum);
	event_detail(group->primary, LOGGER_WARNING, down ? "+odown" : "-odown",
		     down ? detail : "");
}

static int64_t turn_ms(const struct group *group)
{
	int64_t ahead = 0;

	FOR_EACH_PEER(peer, group)
		ahead += instance_is_up(peer) && strcmp(peer->run_id, group->agent->id) < 0;
	return ahead * TURN_MS;
}

void election_start(struct group *group, bool forced)
{
	struct agent *agent = group->agent;
	struct attempt *attempt = &group->attempt;

	election_see_epoch(agent, agent->epoch + 1);
	attempt->epoch = agent->epoch;
	attempt->forced = forced;
	attempt->started_ms = agent->now_ms;
	promotion_enter(group, STEP_WAIT_START);
	event_warning(group->primary, "+try-failover");
	hold_off(group);
	election_vote(group, span_of(agent->id), attempt->epoch);
}

static bool is_vote_for(const struct vote *vote, const char *id, int64_t epoch)
{
	return vote->epoch == epoch && strcmp(vote->leader, id) == 0;
}

static bool is_majority(const struct group *group, int64_t agents)
{
	return agents >= group_majority(group) && agents >= group->options.quorum;
}

static bool has_won(const struct group *group, const char *id)
{
	int64_t votes = is_vote_for(&group->vote, id, group->attempt.epoch);

	FOR_EACH_PEER(peer, group)
		votes += is_vote_for(&peer->opinion.vote, id, group->attempt.epoch);
	return is_majority(group, votes);
}

/* Whether enough agents have answered to elect someone, and yet elected nobody. */
static bool is_split(const struct group *group)
{
	int64_t answered = 1;

	if (group->vote.epoch != group->attempt.epoch)
		return false;
	FOR_EACH_PEER(peer, group) {
		bool has_answered = peer->opinion.answered_epoch == group->attempt.epoch;

		if ((instance_is_up(peer) && !has_answered) || has_won(group, peer->run_id) ||
		    peer->opinion.vote.epoch > group->attempt.epoch)
			return false;
		answered += has_answered;
	}
	return is_majority(group, answered);
}

static void count_votes(struct group *group)
{
	struct agent *agent = group->agent;
	struct attempt *attempt = &group->attempt;
	int64_t timeout_ms = MIN(agent->periods.election_timeout, promotion_patience_ms(group));

	if (attempt->forced || has_won(group, agent->id)) {
		event_warning(group->primary, "+elected-leader");
		agent_crash_if_asked(agent, CRASH_AFTER_ELECTION);
		promotion_enter(group, STEP_SELECT);
		event_warning(group->primary, "+failover-state-select-slave");
	} else if (is_split(group)) {
		uint64_t spread_ms = TURN_MS / 2 << MIN(attempt->splits, SPLIT_DOUBLINGS_MAX);

		attempt->splits++;
		promotion_abort(group, "-failover-abort-not-elected");
		attempt->not_before_ms = agent->now_ms + turn_ms(group) +
					 (int64_t)random_below(&agent->random, spread_ms);
	} else if (group_reached(group, attempt->started_ms + timeout_ms)) {
		promotion_abort(group, "-failover-abort-not-elected");
	}
}

void election_step(struct group *group)
{
	struct attempt *attempt = &group->attempt;

	judge(group);
	if (group->agreed_down_ms && attempt->step == STEP_NONE &&
	    group_reached(group,
			  MAX(group->agreed_down_ms + turn_ms(group), attempt->not_before_ms)))
		election_start(group, false);
	if (attempt->step == STEP_WAIT_START)
		count_votes(group);
	if (!group->primary->down_since_ms)
		return;
	replicas_seek(group);
	FOR_EACH_PEER(peer, group)
		ask(peer);
}
