/* An open tunnel's bytes, into records and out of them. */
#include "tls/internal.h"

/* The most that one tunnel encrypts in a finish(). */
#define SEND_SHARE_BYTES (256 * KIB)
/* Our own TCP keeps what is in flight in the carrier's outbox; the kernel has its own buffer. */
#define SOCKET_WINDOW_BYTES (128 * KIB)
#define PORT_WINDOW_BYTES MIB
/* Beyond the window and a record, only alerts pile up: a peer provokes them and does not read. */
#define ALERT_BYTES_MAX (64 * KIB)

#define CLOSING_STALL_NS (30 * NS_PER_S)
#define WARM_NS (2 * NS_PER_S)
#define TRIMS_PER_POLL 64

/* OpenSSL's view of the carrier */

static int transport_read(BIO *transport, char *out, size_t size, size_t *count)
{
	struct tunnel *tunnel = BIO_get_data(transport);

	*count = MIN(size, tunnel->unread.len);
	if (*count == 0) {
		BIO_set_retry_read(transport);
		return 0;
	}
	memcpy(out, tunnel->unread.data, *count);
	tunnel->unread = span_skip(tunnel->unread, *count);
	return 1;
}

static int transport_write(BIO *transport, const char *bytes, size_t len, size_t *count)
{
	struct tunnel *tunnel = BIO_get_data(transport);

	outbox_append(&tunnel->carrier->out, (struct span){ bytes, len });
	if (UNLIKELY(!tunnel->warm)) {
		tunnel->warm = true;
		tunnel->trim_ns = tunnel->layer->now_ns + WARM_NS;
		TAILQ_INSERT_TAIL(&tunnel->layer->warm, tunnel, warm_link);
	}
	*count = len;
	return 1;
}

static long transport_control(UNUSED BIO *transport, int command, UNUSED long number,
			      UNUSED void *pointer)
{
	return command == BIO_CTRL_FLUSH;
}

BIO_METHOD *records_transport_create(void)
{
	BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream");

	ASSERT(method);
	BIO_meth_set_read_ex(method, transport_read);
	BIO_meth_set_write_ex(method, transport_write);
	BIO_meth_set_ctrl(method, transport_control);
	return method;
}

static size_t window_bytes(const struct tunnel *tunnel)
{
	return tunnel->stream.fd >= 0 ? SOCKET_WINDOW_BYTES : PORT_WINDOW_BYTES;
}

static void reject(struct tunnel *tunnel)
{
	counter_add(&tunnel->layer->counters.record_errors, 1);
	tunnel_reject(tunnel, "traffic");
}

/* Receiving */

static bool has_unread(const struct tunnel *tunnel)
{
	return tunnel->unread.len || SSL_pending(tunnel->ssl);
}

/* Delivers many records as one span, which the owner can use in place. Returns an SSL_ERROR. */
static int deliver_some(struct tunnel *tunnel)
{
	struct arena *arena = &tunnel->layer->arena;
	struct stream *stream = &tunnel->stream;
	struct iovec own =
		stream->handler->room ? stream->handler->room(stream) : (struct iovec){ 0 };
	size_t room = own.iov_len
			      ? own.iov_len
			      : MIN(tunnel->unread.len + RECORD_BYTES_MAX, ARENA_ROOM_MAX_BYTES);
	char *plain = own.iov_len ? own.iov_base : arena_reserve(arena, room);
	size_t len = 0;
	int status = SSL_ERROR_NONE;

	do {
		size_t count;

		if (SSL_read_ex(tunnel->ssl, plain + len, room - len, &count))
			len += count;
		else
			status = SSL_get_error(tunnel->ssl, 0);
	} while (status == SSL_ERROR_NONE && len < room && has_unread(tunnel));
	if (!own.iov_len)
		arena_keep(arena, len);
	if (len)
		stream->handler->received(stream, (struct span){ plain, len });
	return status;
}

void records_receive(struct tunnel *tunnel, struct span bytes)
{
	int status = SSL_ERROR_NONE;

	if (UNLIKELY(!tunnel->owned || tunnel->input_ended))
		return;
	tunnel->unread = bytes;
	do
		status = deliver_some(tunnel);
	while (status == SSL_ERROR_NONE && has_unread(tunnel) && tunnel->owned);
	tunnel->unread = SPAN("");

	if (UNLIKELY(tunnel->state != TUNNEL_OPEN))
		openssl_take_reason();
	else if (UNLIKELY(status == SSL_ERROR_ZERO_RETURN))
		tunnel_end(tunnel, 0);
	else if (UNLIKELY(status != SSL_ERROR_NONE && status != SSL_ERROR_WANT_READ))
		reject(tunnel);
	else if (UNLIKELY(outbox_len(&tunnel->carrier->out) >
			  window_bytes(tunnel) + ALERT_BYTES_MAX))
		tunnel_fail(tunnel, -EPROTO);
	else
		stream_send(tunnel->carrier);
}

/* Sending */

static bool has_room(const struct tunnel *tunnel)
{
	return outbox_len(&tunnel->carrier->out) < window_bytes(tunnel);
}

/* A record is as full as it can be, whatever chunks its bytes are in. */
static bool write_record(struct tunnel *tunnel)
{
	struct outbox *out = &tunnel->stream.out;
	size_t len = MIN(tunnel_unsent_bytes(tunnel), RECORD_BYTES_MAX);
	struct iovec first;

	outbox_gather(out, out->consumed, len, &first, 1);
	if (first.iov_len < len) {
		first.iov_base = tunnel->layer->gathered;
		outbox_copy(out, out->consumed, len, first.iov_base);
	}
	if (!SSL_write_ex(tunnel->ssl, first.iov_base, len, &len))
		return false;
	outbox_consume(out, out->consumed + len);
	counter_add(&tunnel->layer->counters.records_sent, 1);
	return true;
}

static void go_on_closing(struct tunnel *tunnel)
{
	struct layer *layer = tunnel->layer;

	if (!tunnel_unsent_bytes(tunnel)) {
		if (SSL_shutdown(tunnel->ssl) < 0)
			openssl_take_reason();
		tunnel_release(tunnel);
	} else if (tunnel->taken != tunnel->carrier->out.consumed) {
		tunnel->taken = tunnel->carrier->out.consumed;
		tunnel->since_ns = layer->now_ns;
	} else if (layer->now_ns >= tunnel->since_ns + CLOSING_STALL_NS) {
		counter_add(&layer->counters.closes_timed_out, 1);
		tunnel_fail(tunnel, -ETIMEDOUT);
	}
}

static void send_share(struct tunnel *tunnel)
{
	struct layer *layer = tunnel->layer;
	uint64_t share_end = tunnel->stream.out.consumed + SEND_SHARE_BYTES;

	while (tunnel_unsent_bytes(tunnel) && has_room(tunnel) &&
	       tunnel->stream.out.consumed < share_end) {
		if (UNLIKELY(!write_record(tunnel))) {
			tunnel_break(tunnel);
			return;
		}
	}
	stream_send(tunnel->carrier);
	if (UNLIKELY(!tunnel->owned)) {
		go_on_closing(tunnel);
	} else if (LIKELY(!tunnel_unsent_bytes(tunnel))) {
		tunnel->sending = false;
		TAILQ_REMOVE(&layer->sending, tunnel, sending_link);
	}
}

void records_send(struct layer *layer)
{
	for (struct tunnel *tunnel = TAILQ_FIRST(&layer->sending), *next; tunnel; tunnel = next) {
		next = TAILQ_NEXT(tunnel, sending_link);
		send_share(tunnel);
	}
}

bool records_may_send(const struct layer *layer)
{
	const struct tunnel *tunnel;

	TAILQ_FOREACH(tunnel, &layer->sending, sending_link)
		if (has_room(tunnel))
			return true;
	return false;
}

void records_trim(struct layer *layer)
{
	for (int i = 0; i < TRIMS_PER_POLL; i++) {
		struct tunnel *tunnel = TAILQ_FIRST(&layer->warm);

		if (!tunnel || tunnel->trim_ns > layer->now_ns)
			return;
		TAILQ_REMOVE(&layer->warm, tunnel, warm_link);
		outbox_trim(&tunnel->carrier->out);
		tunnel->warm = outbox_len(&tunnel->carrier->out) > 0;
		tunnel->trim_ns = layer->now_ns + WARM_NS;
		if (tunnel->warm)
			TAILQ_INSERT_TAIL(&layer->warm, tunnel, warm_link);
	}
}
