/* Where a node or an agent is, by address or by name. Names are resolved on another thread. */
#pragma once

#include <netinet/in.h>

#include "stream/stream.h"

#define HOST_TEXT_MAX 256

struct place {
	char host[HOST_TEXT_MAX];  /* as it was given */
	char ip[INET6_ADDRSTRLEN]; /* empty until a name is resolved */
	uint16_t port;
};

/* False unless the host is an address or could be a name, and the port is from 1 to 65535. */
bool place_parse(struct place *place, struct span host, struct span port);
bool place_equal(const struct place *a, const struct place *b);
void address_ip_text(const struct address *address, char text[INET6_ADDRSTRLEN]);

struct resolver;

/* Wakes the poller when a look-up ends. */
struct resolver *resolver_create(struct poller *poller);
void resolver_destroy(struct resolver *resolver);

/*
 * Gives the place the latest known address of its name, and looks the name up again if that is
 * old. Returns 0, -EAGAIN if no answer has come yet, or -ENOENT.
 */
int resolver_fill(struct resolver *resolver, struct place *place, int64_t now_ms);
/* The same for start-up, which can wait for the answer. */
void place_resolve_now(struct place *place);
