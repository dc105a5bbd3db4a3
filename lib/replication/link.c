/* The link's life: connecting, reading until a session takes over, failing and trying again. */
#include <netdb.h>

#include "persist/persist.h"
#include "replication/state.h"

#define PAUSE_MIN_NS (20 * NS_PER_MS)
#define PAUSE_MAX_NS NS_PER_S
#define CONNECT_TIMEOUT_NS (3 * NS_PER_S)
#define LINE_BYTES_MAX (4 * KIB)

static struct worker *worker_of(const struct link *link)
{
	return link->node->workers[LINK_LCORE];
}

void link_schedule(const struct link *link)
{
	worker_schedule(worker_of(link), FEATURE_REPLICATION, 0);
}

static void hang_up(struct link *link)
{
	if (link->stream)
		link->stream->ops->abort(link->stream);
	link->stream = NULL;
	link->end_error = 0;
	link->input.len = 0;
}

static void give_up(struct link *link)
{
	hang_up(link);
	copy_abandon(link);
	link->state = LINK_IDLE;
}

void link_fail(struct link *link, const char *format, ...)
{
	const struct endpoint *primary = &replication_of(link->node)->settings.primary;
	struct buffer text = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	logger_print(LOGGER_WARNING, "The link to primary %s:%u is down: %s", primary->host,
		     primary->port, text.data);
	buffer_free(&text);
	/* A copy costs the primary too much to ask for it in quick succession. */
	link->pause_ns = link->state >= LINK_AWAITING && link->state != LINK_UP
				 ? PAUSE_MAX_NS
				 : MIN(MAX(2 * link->pause_ns, PAUSE_MIN_NS), PAUSE_MAX_NS);
	link->retry_ns = worker_of(link)->now_ns + link->pause_ns;
	worker_schedule(worker_of(link), FEATURE_REPLICATION, link->retry_ns);
	give_up(link);
}

void link_request(struct link *link, const struct span *argv, uint32_t argc)
{
	struct stream *stream = link->session ? link->session->stream : link->stream;

	encode_header(&stream->out, '*', argc);
	for (uint32_t i = 0; i < argc; i++)
		encode_bulk(&stream->out, argv[i]);
	stream_send(stream);
}

/* Returns false if no whole line is there. Empty ones only show that the primary is alive. */
static bool read_line(struct link *link, struct span *bytes)
{
	const char *end = memchr(bytes->data, '\n', bytes->len);

	if (!end) {
		if (bytes->len > LINE_BYTES_MAX)
			link_fail(link, "it does not speak the Redis protocol");
		return false;
	}

	struct span line = { bytes->data, end - bytes->data };

	*bytes = span_skip(*bytes, line.len + 1);
	line.len -= line.len && end[-1] == '\r';
	if (line.len && link->state == LINK_AWAITING)
		copy_read_head(link, line);
	else if (line.len)
		link_read_reply(link, line);
	return true;
}

static bool reads_lines(const struct link *link)
{
	return link->state == LINK_GREETING || link->state == LINK_ASKING ||
	       link->state == LINK_AWAITING;
}

void link_read(struct link *link, struct span more)
{
	bool buffered = link->input.len;

	if (buffered)
		buffer_append(&link->input, more);

	struct span bytes = buffered ? buffer_span(&link->input) : more;

	while (reads_lines(link) && read_line(link, &bytes))
		;
	if (link->state == LINK_COPYING)
		copy_read(link, &bytes);
	if (!link->stream)
		return;
	if (buffered)
		buffer_drop(&link->input, link->input.len - bytes.len);
	else
		buffer_append(&link->input, bytes);
	if (link->end_error && link->state != LINK_ANSWERED && link->state != LINK_INSTALLING)
		link_fail(link, "%s", strerror(-link->end_error));
}

static const struct stream_handler handler;

/* Each address is tried through the DPDK port, if there is one, and then through the kernel. */
static void connect_by_next_route(struct link *link, int error)
{
	struct worker *worker = worker_of(link);
	const struct resolution *resolution = &link->resolution;

	hang_up(link);
	link->state = LINK_CONNECTING;
	link->heard_ns = worker->now_ns;
	for (; !link->stream && link->route < resolution->count * worker->driver_count;
	     link->route++) {
		struct driver *driver = worker->drivers[link->route % worker->driver_count];

		link->stream = driver_connect(
			driver, &resolution->addresses[link->route / worker->driver_count],
			worker->node->identity.tls_replication, &handler, link);
		error = link->stream ? 0 : -errno;
	}
	if (!link->stream)
		link_fail(link, "cannot connect: %s", strerror(-error));
}

static void on_opened(struct stream *stream)
{
	struct link *link = stream->owner;

	if (!link->dropped)
		link_greet(link);
}

static void on_received(struct stream *stream, struct span bytes)
{
	struct link *link = stream->owner;
	struct worker *worker = worker_of(link);

	counter_add(&worker->counters.total_net_input_bytes, bytes.len);
	counter_add(&replication_worker_of(worker)->counters.total_net_repl_input_bytes, bytes.len);
	link->heard_ns = worker->now_ns;
	if (!link->dropped)
		link_read(link, bytes);
}

static void on_ended(struct stream *stream, int error)
{
	struct link *link = stream->owner;

	if (link->dropped)
		return;
	if (link->state != LINK_CONNECTING) {
		link->end_error = error ? error : -ECONNRESET;
		link_read(link, SPAN(""));
		return;
	}
	/* The host has answered, so this driver is the way to it. */
	if (error == -ECONNREFUSED)
		link->route = roundup(link->route, worker_of(link)->driver_count);
	connect_by_next_route(link, error);
}

static const struct stream_handler handler = { on_opened, on_received, on_ended };

static void use_resolution(struct link *link)
{
	if (link->resolution.busy)
		return;
	link->route = 0;
	if (link->resolution.count)
		connect_by_next_route(link, 0);
	else
		link_fail(link, "cannot resolve its name: %s",
			  gai_strerror(link->resolution.error));
}

/* Runs a step that needs the others frozen, or has link_tend() try again. */
static void run_frozen(struct link *link, void (*step)(struct link *link, struct call *call))
{
	struct call call = call_begin(worker_of(link));

	if (call_take_node(&call, CMD_FREEZE))
		step(link, &call);
	else
		worker_schedule(call.worker, FEATURE_REPLICATION, call.worker->now_ns + NS_PER_MS);
	call_end(&call);
}

static void disown_history(struct link *link, UNUSED struct call *call)
{
	history_keep(link->node, false);
	replication_drop_replicas(link->node);
	link->diverged = false;
}

static void try_again(struct link *link)
{
	const struct endpoint *primary = &replication_of(link->node)->settings.primary;

	if (link->diverged)
		run_frozen(link, disown_history);
	if (!link->node->is_replica || link->diverged || link->session || link->resolution.busy ||
	    link->copy.busy || persist_is_loading(link->node))
		return;
	if (worker_of(link)->now_ns < link->retry_ns) {
		worker_schedule(worker_of(link), FEATURE_REPLICATION, link->retry_ns);
		return;
	}
	link->state = LINK_RESOLVING;
	resolution_start(link, primary->host, primary->port);
	use_resolution(link);
}

static void check_silence(struct link *link)
{
	uint64_t silent_ns = elapsed_ns(link->heard_ns, worker_of(link)->now_ns);

	if (link->state == LINK_CONNECTING && silent_ns > CONNECT_TIMEOUT_NS) {
		connect_by_next_route(link, -ETIMEDOUT);
	} else if (silent_ns <= replication_timeout_ns(link->node)) {
		return;
	} else if (link->session) {
		logger_print(LOGGER_WARNING, "The primary is silent beyond repl-timeout");
		session_abort(link->session);
	} else {
		link_fail(link, "it is silent beyond repl-timeout");
	}
}

void link_tend(struct link *link)
{
	if (link->dropped && link->state != LINK_INSTALLING && !link->session) {
		give_up(link);
		link->dropped = false;
		link->retry_ns = link->pause_ns = 0;
	}
	copy_tend(link);
	if (link->state == LINK_IDLE) {
		try_again(link);
	} else if (link->state == LINK_ANSWERED) {
		run_frozen(link, link_accept_answer);
		if (link->stream)
			link_read(link, SPAN(""));
	} else if (link->state != LINK_RESOLVING && link->state != LINK_INSTALLING) {
		check_silence(link);
	}
}

void link_burst(struct link *link)
{
	if (link->dropped)
		return;
	if (link->state == LINK_UP)
		link_acknowledge(link);
	else if (link->state == LINK_RESOLVING)
		use_resolution(link);
	else if (link->state >= LINK_COPYING && !worker_of(link)->restricted)
		copy_tend(link);
}

void link_stop(struct link *link)
{
	background_stop(link->resolver);
	give_up(link);
	buffer_free(&link->input);
	buffer_free(&link->staged);
}
