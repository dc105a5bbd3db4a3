/* Imposes the agent's configuration on replicas that have strayed from it. */
#include "sentinel/agent.h"

/* Long enough for a newer configuration to arrive, if that is why a replica is a primary. */
#define PATIENT_HELLO_PERIODS 4
#define RETRY_MS 100

static bool primary_is_sound(const struct group *group)
{
	const struct instance *primary = group->primary;

	return instance_is_up(primary) && primary->report.is_primary &&
	       group->agent->now_ms - primary->report.at_ms < 2 * group->agent->periods.info;
}

/* The node's own answer to the voter, after its report, shows that it was not elected since. */
static bool election_decides(const struct instance *replica)
{
	struct group *group = replica->group;

	return voting_primary(group) == group->primary &&
	       replica->status_ms >= replica->report.at_ms &&
	       group_reached(group, replica->role_sent_ms + RETRY_MS);
}

static bool patience_is_over(const struct instance *replica)
{
	struct group *group = replica->group;
	const struct agent *agent = group->agent;
	const struct report *report = &replica->report;
	int64_t since_ms = MAX(report->follows_since_ms, replica->unsettled_ms);

	if (!primary_is_sound(group))
		return false;
	if (!report->is_primary)
		return group_reached(group, since_ms + group->options.failover_timeout_ms);
	/* What a primary that was just replaced still accepts will be lost, so it cannot wait. */
	return agent->now_ms - replica->demoted_ms < agent->periods.publish ||
	       group_reached(group, since_ms + PATIENT_HELLO_PERIODS * agent->periods.publish);
}

void roles_correct(struct instance *replica)
{
	struct group *group = replica->group;
	struct report *report = &replica->report;

	if (replica->down_since_ms)
		report->follows_since_ms = group->agent->now_ms;
	if (!report->is_primary && place_equal(&report->follows, &group->primary->place))
		return;
	if (group->attempt.step != STEP_NONE || !instance_is_up(replica) ||
	    report->at_ms < MAX(replica->unsettled_ms, replica->commands.dialled_ms) ||
	    !(group_is_lossless(group) ? election_decides(replica) : patience_is_over(replica)))
		return;
	replica->demoted_ms = 0;
	if (probe_send_role(replica, group->primary))
		event_notice(replica,
			     report->is_primary ? "+convert-to-slave" : "+fix-slave-config");
}
