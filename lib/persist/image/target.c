#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "persist/image/target.h"

#define READ_BYTES (16 * KIB)
#define POLL_MS 1

/* Returns the events that came, or 0 after the timeout. */
static int await(const struct target *target, short events)
{
	struct pollfd watched = { target->fd, events };
	uint64_t start_ns = clock_monotonic_ns();

	do {
		call_keep_alive(target->call);
		if (poll(&watched, 1, POLL_MS) > 0)
			return watched.revents;
	} while ((clock_monotonic_ns() - start_ns) / NS_PER_MS < (uint64_t)target->timeout_ms &&
		 !target->call->node->stopping);
	return 0;
}

static bool connect_to(struct target *target, const struct addrinfo *address)
{
	target->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (target->fd < 0)
		return false;
	setsockopt(target->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	if ((connect(target->fd, address->ai_addr, address->ai_addrlen) == 0 ||
	     errno == EINPROGRESS) &&
	    await(target, POLLOUT) == POLLOUT)
		return true;
	close(target->fd);
	target->fd = -1;
	return false;
}

bool target_connect(struct target *target, struct span host, struct span port)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
	char *name = mem_strdup(host), service[INTEGER_TEXT_MAX] = "";
	struct addrinfo *addresses;
	int64_t number;

	target->fd = -1;
	if (integer_parse(port, &number) && number > 0 && number <= UINT16_MAX)
		span_copy(service, port);
	if (*service && strlen(name) == host.len &&
	    getaddrinfo(name, service, &hints, &addresses) == 0) {
		for (const struct addrinfo *at = addresses; at && !connect_to(target, at);)
			at = at->ai_next;
		freeaddrinfo(addresses);
	}
	mem_free(name);
	return target->fd >= 0;
}

void target_close(struct target *target)
{
	if (target->fd >= 0)
		close(target->fd);
	buffer_free(&target->out);
	buffer_free(&target->in);
}

void target_queue(struct target *target, const struct span *argv, size_t argc)
{
	buffer_printf(&target->out, "*%zu\r\n", argc);
	for (size_t i = 0; i < argc; i++) {
		buffer_printf(&target->out, "$%zu\r\n", argv[i].len);
		buffer_append(&target->out, argv[i]);
		buffer_append(&target->out, SPAN("\r\n"));
	}
}

/* Reads first: a server that has hung up may have said why. */
static bool transfer(struct target *target)
{
	struct span unsent = span_skip(buffer_span(&target->out), target->sent);
	int events = await(target, POLLIN | (unsent.len ? POLLOUT : 0));
	ssize_t count = 0;

	if (events & POLLIN) {
		count = recv(target->fd, buffer_reserve(&target->in, READ_BYTES), READ_BYTES, 0);
		target->in.len += MAX(count, 0);
	} else if (events & POLLOUT) {
		count = send(target->fd, unsent.data, unsent.len, MSG_NOSIGNAL);
		target->sent += MAX(count, 0);
	}
	return count > 0 || (count < 0 && errno == EAGAIN);
}

bool target_reply(struct target *target, struct resp_element *reply)
{
	for (;;) {
		struct span unread = span_skip(buffer_span(&target->in), target->taken);
		ssize_t len = unread.len ? resp_read_element(unread, reply) : 0;

		if (len > 0) {
			target->taken += len;
			return reply->type == '+' || reply->type == '-';
		}
		if (len < 0 || unread.len > READ_BYTES || !transfer(target))
			return false;
	}
}
