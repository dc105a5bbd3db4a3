/* CLUSTER FAILOVER: the primary holds its writes, and its replica stands once it has them all. */
#include "cluster/topology/internal.h"

#define HANDOVER_MS 5000
/* The primary outwaits the replica, whose last-moment victory it has yet to hear of. */
#define HOLD_MARGIN_MS 1000

void handover_end(struct topology *topology)
{
	topology->handover = (struct handover){ 0 };
	topology->unpublished |= topology->holds_writes;
	topology->holds_writes = false;
}

void topology_fail_over(struct topology *topology, enum failover_mode mode)
{
	if (ASK_GUARD(topology, fail_over, false, mode))
		return;
	if (mode == FAILOVER_TAKEOVER) {
		topology_bump_epoch(topology);
		topology_take_over(topology, topology->myself->node.config_epoch);
		return;
	}
	topology->candidacy = (struct candidacy){ 0 };
	topology->handover = (struct handover){ .until_ms = topology->now_ms + HANDOVER_MS,
						.may_stand = mode == FAILOVER_FORCE };
	if (mode == FAILOVER_PLANNED) {
		struct bus_message request = message_begin(topology, BUS_HANDOVER);

		message_send(topology, topology->myself->primary->link, &request);
	}
}

void handover_receive(struct topology *topology, struct cluster_peer *sender,
		      const struct bus_header *header)
{
	struct handover *handover = &topology->handover;

	if (header->type == BUS_HANDOVER && sender->primary == topology->myself) {
		logger_print(LOGGER_NOTICE, "Holding writes, so that %s can take over",
			     sender->node.id);
		*handover = (struct handover){
			.until_ms = topology->now_ms + HANDOVER_MS + HOLD_MARGIN_MS,
			.successor = sender,
		};
		topology->holds_writes = topology->unpublished = true;
	} else if (handover->until_ms && header->paused && sender == topology->myself->primary) {
		handover->offset_known = true;
		handover->offset = header->offset;
	}
}

void handover_step(struct topology *topology)
{
	struct handover *handover = &topology->handover;

	if (!handover->until_ms)
		return;
	if (topology->now_ms >= handover->until_ms) {
		logger_print(LOGGER_WARNING, "Manual failover timed out.");
		handover_end(topology);
	} else if (handover->offset_known && topology->data.offset == handover->offset) {
		handover->may_stand = true;
	} else if (handover->successor && topology->data.paused &&
		   topology->now_ms - handover->told_ms >= TOPOLOGY_TICK_MS) {
		handover->told_ms = topology->now_ms;
		ping_send(topology, handover->successor->link, BUS_PING);
	}
}
