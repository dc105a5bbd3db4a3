#include <netinet/tcp.h>

#include "socket/internal.h"

#define KEEPALIVE_PROBES 3
#define KEEPALIVE_S_MAX 32767 /* the kernel refuses more */

static struct address source;

static int endpoint_set(union endpoint *endpoint, const struct address *address, const char *path)
{
	memset(endpoint, 0, sizeof(*endpoint));
	if (address->family == ADDRESS_IPV4) {
		endpoint->ipv4.sin_family = AF_INET;
		endpoint->ipv4.sin_port = htons(address->port);
		memcpy(&endpoint->ipv4.sin_addr, address->ip, sizeof(struct in_addr));
	} else if (address->family == ADDRESS_IPV6) {
		endpoint->ipv6.sin6_family = AF_INET6;
		endpoint->ipv6.sin6_port = htons(address->port);
		memcpy(&endpoint->ipv6.sin6_addr, address->ip, sizeof(struct in6_addr));
	} else if (address->family == ADDRESS_UNIX && path && *path) {
		if (strlen(path) >= sizeof(endpoint->local.sun_path))
			return -ENAMETOOLONG;
		endpoint->local.sun_family = AF_UNIX;
		span_copy(endpoint->local.sun_path, span_of(path));
	} else {
		return -EINVAL;
	}
	return 0;
}

int endpoint_open(union endpoint *endpoint, const struct address *address, const char *path)
{
	int result = endpoint_set(endpoint, address, path);

	if (result)
		return result;

	int fd = socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	return fd < 0 ? -errno : fd;
}

void socket_set_source(const struct address *address)
{
	source = *address;
}

int endpoint_connect(int fd, const union endpoint *peer)
{
	union endpoint local;

	if (endpoint_set(&local, &source, NULL) == 0 &&
	    local.any.sa_family == peer->any.sa_family &&
	    bind(fd, &local.any, endpoint_len(&local)))
		return -1;
	return connect(fd, &peer->any, endpoint_len(peer));
}

socklen_t endpoint_len(const union endpoint *endpoint)
{
	if (endpoint->any.sa_family == AF_UNIX)
		return sizeof(endpoint->local);
	return endpoint->any.sa_family == AF_INET ? sizeof(endpoint->ipv4) : sizeof(endpoint->ipv6);
}

struct address endpoint_address(const union endpoint *endpoint)
{
	struct address address = { .family = ADDRESS_UNIX };

	if (endpoint->any.sa_family == AF_INET) {
		address.family = ADDRESS_IPV4;
		address.port = ntohs(endpoint->ipv4.sin_port);
		memcpy(address.ip, &endpoint->ipv4.sin_addr, sizeof(struct in_addr));
	} else if (endpoint->any.sa_family == AF_INET6) {
		address.family = ADDRESS_IPV6;
		address.port = ntohs(endpoint->ipv6.sin6_port);
		memcpy(address.ip, &endpoint->ipv6.sin6_addr, sizeof(struct in6_addr));
	}
	return address;
}

bool endpoint_is_loopback(const struct address *address)
{
	if (address->family == ADDRESS_IPV4)
		return address->ip[0] == IN_LOOPBACKNET;
	if (address->family == ADDRESS_IPV6)
		return memcmp(address->ip, &in6addr_loopback, sizeof(address->ip)) == 0;
	return address->family == ADDRESS_UNIX;
}

void endpoint_set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

void endpoint_tune_tcp(int fd, unsigned keepalive_s)
{
	int idle_s = MIN(keepalive_s, KEEPALIVE_S_MAX);

	endpoint_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	if (!idle_s)
		return;
	/* A silent peer is given up after twice the idle time. */
	endpoint_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, idle_s);
	endpoint_set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, MAX(idle_s / KEEPALIVE_PROBES, 1));
	endpoint_set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
	endpoint_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}
