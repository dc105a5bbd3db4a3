/* The leader's work: it promotes the best replica, and points the others at it. */
#include "sentinel/agent.h"

#define FRESH_REPORTS_WAIT_MS 200
#define STALE_MS 5000
#define LOSSLESS_PATIENCE_MS 5000
#define LINK_DOWN_PERIODS_MAX 10

int64_t promotion_patience_ms(const struct group *group)
{
	int64_t timeout_ms = group->options.failover_timeout_ms;

	return group_is_lossless(group) ? MIN(timeout_ms, LOSSLESS_PATIENCE_MS) : timeout_ms;
}

void promotion_enter(struct group *group, enum failover_step step)
{
	group->attempt.step = step;
	group->attempt.step_since_ms = group->agent->now_ms;
	group->due_ms = 0;
	if (step == STEP_SELECT)
		FOR_EACH_REPLICA(replica, group)
			probe_ask_info(replica);
}

void promotion_abort(struct group *group, const char *event)
{
	if (event)
		event_warning(group->primary, event);
	promotion_enter(group, STEP_NONE);
	group->attempt.promoted = NULL;
	FOR_EACH_REPLICA(replica, group)
		replica->reconf = RECONF_NOT_SENT;
}

static bool is_eligible(const struct instance *replica)
{
	const struct group *group = replica->group;
	const struct agent *agent = group->agent;
	const struct report *report = &replica->report;
	int64_t down_since_ms = group->primary->down_since_ms;
	int64_t link_down_max_ms = LINK_DOWN_PERIODS_MAX * group->options.down_after_ms +
				   (down_since_ms ? agent->now_ms - down_since_ms : 0);

	return instance_is_up(replica) && report->priority > 0 &&
	       agent->now_ms - report->at_ms <= STALE_MS + agent->periods.info &&
	       agent->now_ms - replica->replied_well_ms <= STALE_MS &&
	       report->link_down_ms <= link_down_max_ms;
}

static bool is_better(const struct instance *a, const struct instance *b)
{
	if (a->report.priority != b->report.priority)
		return a->report.priority < b->report.priority;
	if (a->report.offset != b->report.offset)
		return a->report.offset > b->report.offset;
	return strcmp(a->run_id, b->run_id) < 0;
}

struct instance *promotion_choose(const struct group *group)
{
	struct instance *best = NULL;

	if (group_is_lossless(group))
		return voting_choice(group);
	FOR_EACH_REPLICA(replica, group)
		if (is_eligible(replica) && (!best || is_better(replica, best)))
			best = replica;
	return best;
}

static void select_replica(struct group *group)
{
	struct attempt *attempt = &group->attempt;

	/* Offsets from before the primary stopped would not show who has the most. */
	FOR_EACH_REPLICA(replica, group)
		if (instance_is_up(replica) && replica->report.at_ms < attempt->step_since_ms &&
		    !group_reached(group, attempt->step_since_ms + FRESH_REPORTS_WAIT_MS))
			return;
	attempt->promoted = promotion_choose(group);
	if (!attempt->promoted) {
		promotion_abort(group, "-failover-abort-no-good-slave");
		return;
	}
	event_warning(attempt->promoted, "+selected-slave");
	promotion_enter(group, STEP_SEND_PROMOTION);
	event_notice(attempt->promoted, "+failover-state-send-slaveof-noone");
}

static bool has_timed_out(struct group *group)
{
	const struct attempt *attempt = &group->attempt;

	return group_reached(group,
			     attempt->step_since_ms + (attempt->step == STEP_RECONFIGURE
							       ? group->options.failover_timeout_ms
							       : promotion_patience_ms(group)));
}

static void send_promotion(struct group *group)
{
	if (group_is_lossless(group))
		voting_promote(group->attempt.promoted);
	if (group_is_lossless(group) || probe_send_role(group->attempt.promoted, NULL)) {
		promotion_enter(group, STEP_WAIT_PROMOTION);
		event_notice(group->attempt.promoted, "+failover-state-wait-promotion");
	} else if (has_timed_out(group)) {
		promotion_abort(group, "-failover-abort-slave-timeout");
	}
}

static void await_promotion(struct group *group)
{
	struct attempt *attempt = &group->attempt;
	const struct report *report = &attempt->promoted->report;
	bool promoted = group_is_lossless(group)
				? voting_primary(group) == attempt->promoted
				: report->is_primary && report->at_ms >= attempt->step_since_ms;

	if (!promoted) {
		if (has_timed_out(group))
			promotion_abort(group, "-failover-abort-slave-timeout");
		return;
	}
	group->config_epoch = attempt->epoch;
	promotion_enter(group, STEP_RECONFIGURE);
	state_save(group->agent);
	event_warning(attempt->promoted, "+promoted-slave");
	agent_crash_if_asked(group->agent, CRASH_AFTER_PROMOTION);
	event_warning(group->primary, "+failover-state-reconf-slaves");
	scripts_queue_reconfig(group, "leader", group->primary, attempt->promoted);
	hello_hurry(group);
}

static void follow_progress(struct instance *replica)
{
	struct group *group = replica->group;
	const struct report *report = &replica->report;

	if (replica->reconf == RECONF_SENT && !report->is_primary &&
	    place_equal(&report->follows, &group->attempt.promoted->place)) {
		replica->reconf = RECONF_IN_PROGRESS;
		event_notice(replica, "+slave-reconf-inprog");
	}
	if (replica->reconf == RECONF_IN_PROGRESS && report->link_up) {
		replica->reconf = RECONF_DONE;
		event_notice(replica, "+slave-reconf-done");
	}
	if (replica->reconf == RECONF_SENT &&
	    group_reached(group, replica->role_sent_ms + group->agent->periods.reconf_timeout)) {
		replica->reconf = RECONF_DONE;
		event_notice(replica, "-slave-reconf-sent-timeout");
	}
}

static bool repoint(struct instance *replica, const char *event)
{
	if (replica->reconf != RECONF_NOT_SENT ||
	    !probe_send_role(replica, replica->group->attempt.promoted))
		return false;
	replica->reconf = RECONF_SENT;
	event_notice(replica, event);
	return true;
}

static bool is_awaited(const struct instance *replica)
{
	return replica != replica->group->attempt.promoted && replica->reconf != RECONF_DONE &&
	       !replica->down_since_ms;
}

static void reconfigure(struct group *group)
{
	const struct instance *promoted = group->attempt.promoted;
	/* Writes to a lossless group wait for its replicas, which have no data to fetch. */
	int64_t syncs_max = group_is_lossless(group) ? INT64_MAX : group->options.parallel_syncs;
	int64_t syncing = 0, awaited = 0;

	FOR_EACH_REPLICA(replica, group) {
		follow_progress(replica);
		awaited += is_awaited(replica);
		syncing += is_awaited(replica) && replica->reconf != RECONF_NOT_SENT;
	}
	FOR_EACH_REPLICA(replica, group)
		if (is_awaited(replica) && syncing < syncs_max)
			syncing += repoint(replica, "+slave-reconf-sent");
	/* If the new primary is down as well, the next failover must not wait for this one. */
	if (awaited && !promoted->down_since_ms) {
		if (!has_timed_out(group))
			return;
		event_warning(group->primary, "+failover-end-for-timeout");
		FOR_EACH_REPLICA(replica, group)
			if (replica != promoted)
				repoint(replica, "+slave-reconf-sent-be");
	}
	event_warning(group->primary, "+failover-end");
	group_switch(group, &promoted->place);
}

void promotion_step(struct group *group)
{
	const struct attempt *attempt = &group->attempt;

	if (attempt->step == STEP_SELECT)
		select_replica(group);
	if (attempt->step == STEP_SEND_PROMOTION)
		send_promotion(group);
	else if (attempt->step == STEP_WAIT_PROMOTION)
		await_promotion(group);
	if (attempt->step == STEP_RECONFIGURE)
		reconfigure(group);
}
