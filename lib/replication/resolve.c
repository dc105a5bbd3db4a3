/* Finding the primary's addresses. A name is looked up on a control thread. */
#include "stream/resolve.h"
#include "replication/state.h"

static void look_up(void *argument)
{
	struct link *link = argument;
	struct resolution *resolution = &link->resolution;
	int found = address_resolve(resolution->host, resolution->port, resolution->addresses,
				    LINK_ADDRESSES_MAX);

	resolution->error = MIN(found, 0);
	resolution->count = MAX(found, 0);
	resolution->busy = false;
	worker_wake(link->node->workers[LINK_LCORE]);
}

void resolution_start(struct link *link, const char *host, uint16_t port)
{
	struct resolution *resolution = &link->resolution;

	resolution->count = address_parse(&resolution->addresses[0], host, port) == 0;
	if (resolution->count)
		return;
	memcpy(resolution->host, host, strlen(host) + 1);
	resolution->port = port;
	resolution->busy = true;

	background_run(link->resolver, look_up, link);
}
