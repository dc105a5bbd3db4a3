#include "persist/migrate/target.h"
#include "stream/resolve.h"

#define IDLE_NS (10 * NS_PER_S)
#define IDLE_TARGETS_MAX 64
#define ADDRESSES_MAX 8
#define REPLY_BYTES_MAX (16 * KIB)

/* The target and the resolver each hold a reference, since either may finish first. */
struct lookup {
	_Atomic unsigned references;
	char *host;
	uint16_t port;
	int count;
	struct address addresses[ADDRESSES_MAX];
};

static void lookup_release(struct lookup *lookup)
{
	if (--lookup->references)
		return;
	mem_free(lookup->host);
	mem_free(lookup);
}

static void look_up(void *argument)
{
	struct lookup *lookup = argument;

	/* Its MIGRATE may have timed out behind a slow look-up. */
	if (lookup->references > 1) {
		int found = address_resolve(lookup->host, lookup->port, lookup->addresses,
					    ADDRESSES_MAX);

		lookup->count = MAX(found, 0);
	}
	lookup_release(lookup);
}

static struct lookup *lookup_start(struct targets *targets, const struct destination *destination)
{
	struct lookup *lookup = mem_zalloc(sizeof(*lookup));
	int64_t port;

	lookup->references = 1;
	lookup->host = mem_strdup(destination->host);
	if (!integer_parse(destination->port, &port) || port <= 0 || port > UINT16_MAX ||
	    strlen(lookup->host) != destination->host.len)
		return lookup;
	lookup->port = port;
	lookup->count = address_parse(lookup->addresses, lookup->host, lookup->port) == 0;
	if (lookup->count)
		return lookup;

	lookup->references++;
	background_run(targets->resolver, look_up, lookup);
	return lookup;
}

static void notice(struct target *target)
{
	target->active_ns = target->worker->now_ns;
	worker_schedule(target->worker, FEATURE_MIGRATE, 0);
}

static void hang_up(struct target *target)
{
	if (target->stream)
		target->stream->ops->abort(target->stream);
	target->stream = NULL;
}

static const struct stream_handler handler;

/* Each address is tried through the DPDK port, if there is one, and then through the kernel. */
static void connect_by_next_route(struct target *target)
{
	const struct worker *worker = target->worker;
	const struct lookup *lookup = target->lookup;

	hang_up(target);
	for (; !target->stream && target->route < lookup->count * worker->driver_count;
	     target->route++)
		target->stream =
			driver_connect(worker->drivers[target->route % worker->driver_count],
				       &lookup->addresses[target->route / worker->driver_count],
				       target->secure, &handler, target);
	target->state = target->stream ? TARGET_CONNECTING : TARGET_UNREACHABLE;
	notice(target);
}

static void on_opened(struct stream *stream)
{
	struct target *target = stream->owner;

	target->state = TARGET_OPEN;
	notice(target);
}

static void on_received(struct stream *stream, struct span bytes)
{
	struct target *target = stream->owner;

	buffer_drop(&target->in, target->taken);
	target->taken = 0;
	buffer_append(&target->in, bytes);
	notice(target);
}

static void on_ended(struct stream *stream, UNUSED int error)
{
	struct target *target = stream->owner;

	if (target->state == TARGET_CONNECTING) {
		connect_by_next_route(target);
		return;
	}
	hang_up(target);
	target->state = TARGET_ENDED;
	notice(target);
}

static const struct stream_handler handler = { on_opened, on_received, on_ended };

static struct buffer identity_of(const struct destination *destination, bool secure)
{
	struct buffer identity = { 0 };

	buffer_printf(&identity, "%d", secure);
	buffer_append_quoted(&identity, destination->host);
	buffer_append_quoted(&identity, destination->port);
	for (uint32_t i = 0; i < destination->login_count; i++)
		buffer_append_quoted(&identity, destination->login[i]);
	return identity;
}

struct target *target_create(struct targets *targets, struct worker *worker,
			     const struct destination *destination)
{
	struct target *target = mem_alloc(sizeof(*target));
	bool secure = worker->node->identity.tls_cluster;

	*target = (struct target){ .worker = worker,
				   .identity = identity_of(destination, secure),
				   .secure = secure,
				   .lookup = lookup_start(targets, destination),
				   .db = TARGET_NO_DB,
				   .active_ns = clock_monotonic_ns() };
	return target;
}

static struct target *take_idle(struct targets *targets, struct target *target)
{
	TAILQ_REMOVE(&targets->idle, target, link);
	counter_add(&targets->idle_count, -1);
	return target;
}

/* Bytes that nobody asked for would be taken for the next MIGRATE's replies. */
static bool is_reusable(const struct target *target)
{
	return target->state == TARGET_OPEN && target->taken == target->in.len;
}

struct target *target_acquire(struct targets *targets, struct worker *worker,
			      const struct destination *destination)
{
	struct buffer identity = identity_of(destination, worker->node->identity.tls_cluster);
	struct target *target;

	TAILQ_FOREACH(target, &targets->idle, link)
		if (is_reusable(target) &&
		    span_equal(buffer_span(&target->identity), buffer_span(&identity)))
			break;
	buffer_free(&identity);
	if (!target)
		return target_create(targets, worker, destination);
	target->active_ns = clock_monotonic_ns();
	return take_idle(targets, target);
}

void target_keep(struct targets *targets, struct target *target)
{
	if (counter_read(&targets->idle_count) == IDLE_TARGETS_MAX)
		target_destroy(take_idle(targets, TAILQ_FIRST(&targets->idle)));
	TAILQ_INSERT_TAIL(&targets->idle, target, link);
	counter_add(&targets->idle_count, 1);
	notice(target);
}

void target_destroy(struct target *target)
{
	if (is_reusable(target) && !outbox_len(&target->stream->out))
		target->stream->ops->close(target->stream);
	else
		hang_up(target);
	lookup_release(target->lookup);
	buffer_free(&target->identity);
	buffer_free(&target->in);
	mem_free(target);
}

bool target_tend(struct target *target, uint64_t timeout_ns)
{
	uint64_t now_ns = clock_monotonic_ns();

	if (target->state == TARGET_RESOLVING && target->lookup->references == 1)
		connect_by_next_route(target);
	if (target->state == TARGET_OPEN && target->stream->out.consumed != target->delivered) {
		target->delivered = target->stream->out.consumed;
		target->active_ns = now_ns;
	}
	/* The lcore's own long command is no silence of the target's. */
	if (target->worker->now_ns - MIN(target->active_ns, target->worker->now_ns) < timeout_ns)
		return true;
	if (target->state != TARGET_CONNECTING)
		return false;
	connect_by_next_route(target);
	return true;
}

void target_send(struct target *target, const struct span *argv, size_t argc)
{
	encode_header(&target->stream->out, '*', argc);
	for (size_t i = 0; i < argc; i++)
		encode_bulk(&target->stream->out, argv[i]);
	stream_send(target->stream);
}

bool target_reply(struct target *target, struct resp_element *reply)
{
	struct span unread = span_skip(buffer_span(&target->in), target->taken);
	ssize_t len = unread.len ? resp_read_element(unread, reply) : 0;

	if (len > 0 && (reply->type == '+' || reply->type == '-')) {
		target->taken += len;
		return true;
	}
	if (len || unread.len > REPLY_BYTES_MAX) {
		hang_up(target);
		target->state = TARGET_ENDED;
	}
	return false;
}

uint64_t targets_expire(struct targets *targets, uint64_t now_ns)
{
	uint64_t next_ns = UINT64_MAX;

	for (struct target *target = TAILQ_FIRST(&targets->idle), *next; target; target = next) {
		next = TAILQ_NEXT(target, link);
		if (is_reusable(target) && target->active_ns + IDLE_NS > now_ns)
			next_ns = MIN(next_ns, target->active_ns + IDLE_NS);
		else
			target_destroy(take_idle(targets, target));
	}
	return next_ns;
}
