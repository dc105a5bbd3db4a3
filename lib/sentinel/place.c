#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>

#include "sentinel/place.h"

#define REFRESH_MS 1000
#define FORGET_MS 60000

struct name {
	LIST_ENTRY(name) link;
	struct poller *poller;
	struct place known;
	struct place found; /* the look-up's own while `busy` */
	_Atomic bool busy;
	bool answered;
	int64_t asked_ms;
};

struct resolver {
	LIST_HEAD(, name) names;
	struct poller *poller;
	struct background *thread;
};

void address_ip_text(const struct address *address, char text[INET6_ADDRSTRLEN])
{
	inet_ntop(address->family == ADDRESS_IPV6 ? AF_INET6 : AF_INET, address->ip, text,
		  INET6_ADDRSTRLEN);
}

bool place_parse(struct place *place, struct span host, struct span port)
{
	struct address address;
	int64_t number;

	if (!host.len || host.len >= HOST_TEXT_MAX || !integer_parse(port, &number) || number < 1 ||
	    number > UINT16_MAX)
		return false;
	for (size_t i = 0; i < host.len; i++)
		if (!isalnum((unsigned char)host.data[i]) &&
		    (!host.data[i] || !strchr(".:-_", host.data[i])))
			return false;
	*place = (struct place){ .port = number };
	span_copy(place->host, host);
	if (address_parse(&address, place->host, number) == 0)
		address_ip_text(&address, place->ip);
	return true;
}

bool place_equal(const struct place *a, const struct place *b)
{
	return a->port == b->port &&
	       (strcasecmp(a->host, b->host) == 0 || (*a->ip && strcmp(a->ip, b->ip) == 0));
}

/* An IPv4 address is preferred, since every node can listen on one. */
void place_resolve_now(struct place *place)
{
	struct addrinfo *all, *chosen;

	if (getaddrinfo(place->host, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &all))
		return;
	for (chosen = all; chosen->ai_family != AF_INET && chosen->ai_next;)
		chosen = chosen->ai_next;
	getnameinfo(chosen->ai_addr, chosen->ai_addrlen, place->ip, sizeof(place->ip), NULL, 0,
		    NI_NUMERICHOST);
	freeaddrinfo(all);
}

static void look_up(void *argument)
{
	struct name *name = argument;
	struct poller *poller = name->poller;

	*name->found.ip = '\0';
	place_resolve_now(&name->found);
	name->busy = false;
	poller_wake(poller);
}

struct resolver *resolver_create(struct poller *poller)
{
	struct resolver *resolver = mem_zalloc(sizeof(*resolver));

	resolver->poller = poller;
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	if (resolver->thread)
		background_stop(resolver->thread);
	for (struct name *name = LIST_FIRST(&resolver->names), *next; name; name = next) {
		next = LIST_NEXT(name, link);
		mem_free(name);
	}
	mem_free(resolver);
}

/* Drops, as it goes, the names that nobody asks about any more. */
static struct name *find_name(struct resolver *resolver, const struct place *place, int64_t now_ms)
{
	struct name *name, *next;

	for (name = LIST_FIRST(&resolver->names); name; name = next) {
		next = LIST_NEXT(name, link);
		if (strcmp(name->known.host, place->host) == 0)
			return name;
		if (!name->busy && now_ms - name->asked_ms > FORGET_MS) {
			LIST_REMOVE(name, link);
			mem_free(name);
		}
	}
	name = mem_zalloc(sizeof(*name));
	name->poller = resolver->poller;
	name->known = name->found = *place;
	LIST_INSERT_HEAD(&resolver->names, name, link);
	return name;
}

int resolver_fill(struct resolver *resolver, struct place *place, int64_t now_ms)
{
	if (address_parse(&(struct address){ 0 }, place->host, 0) == 0)
		return 0;

	struct name *name = find_name(resolver, place, now_ms);
	bool idle = !name->busy;

	if (idle && name->asked_ms) {
		name->known = name->found;
		name->answered = true;
	}
	if (idle && now_ms - name->asked_ms >= REFRESH_MS) {
		if (!resolver->thread)
			resolver->thread = background_start("shrike-names");
		name->asked_ms = now_ms;
		name->busy = true;
		background_run(resolver->thread, look_up, name);
	}
	if (!*name->known.ip)
		return name->answered ? -ENOENT : -EAGAIN;
	memcpy(place->ip, name->known.ip, sizeof(place->ip));
	return 0;
}
