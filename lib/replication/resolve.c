/* Finding the primary's addresses. A name is looked up on a control thread. */
#include <netdb.h>
#include <netinet/in.h>

#include "replication/state.h"

static void look_up(void *argument)
{
	struct link *link = argument;
	struct resolution *resolution = &link->resolution;
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *found = NULL;
	char ip[NI_MAXHOST];

	resolution->error = getaddrinfo(resolution->host, NULL, &hints, &found);
	for (const struct addrinfo *each = found; each && resolution->count < LINK_ADDRESSES_MAX;
	     each = each->ai_next)
		resolution->count += getnameinfo(each->ai_addr, each->ai_addrlen, ip, sizeof(ip),
						 NULL, 0, NI_NUMERICHOST) == 0 &&
				     address_parse(&resolution->addresses[resolution->count], ip,
						   resolution->port) == 0;
	if (found)
		freeaddrinfo(found);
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
	if (!link->resolver)
		link->resolver = background_start("shrike-resolve");
	background_run(link->resolver, look_up, link);
}
