/* Whom the node follows and how far it has got, for those who steer it. */
#include "replication/state.h"

bool replication_follows(const struct node *node, const char *host, uint16_t port)
{
	const struct endpoint *primary = &replication_of(node)->settings.primary;

	return strcasecmp(primary->host, host) == 0 && primary->port == port;
}

bool replication_has_primary(const struct node *node)
{
	return replication_of(node)->settings.primary.host[0];
}

void replication_start_as_replica(struct node *node, struct span host, uint16_t port)
{
	endpoint_set(&replication_of(node)->settings.primary, host, port);
}

int64_t replication_ping_period_s(const struct node *node)
{
	return replication_of(node)->settings.ping_period_s;
}

struct replication_progress replication_progress(const struct node *node)
{
	const struct link *link = &replication_of(node)->link;
	enum link_state state = link->state;
	bool up = state == LINK_UP, copying = !up && state >= LINK_AWAITING;

	return (struct replication_progress){
		.offset = copying ? 0 : log_end(journal_of(node)->log).offset,
		.has_synchronised = up || link->down_since_ns,
		.heard_ns = up ? link->heard_ns : 0,
	};
}
