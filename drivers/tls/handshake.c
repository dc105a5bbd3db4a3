/*
 * Handshakes. A step can take a millisecond, so steps wait in line and share the thread with open
 * streams. Whoever has yet to finish one is a stranger, whose time, number and memory are bounded.
 */
#include "tls/internal.h"

/* A full node still shakes hands with this many at once, to tell them that it is full. */
#define STRANGERS_MIN 16
/* Each holds tens of kilobytes in OpenSSL. Later ones queue, with only their first message. */
#define SHAKING_MAX 256
/* While others queue, a handshake that has taken this long gives up its place. */
#define SHAKING_PATIENCE_NS (2 * NS_PER_S)
#define BACKLOG_BYTES_MAX ((size_t)SSL3_RT_MAX_PACKET_SIZE)
/* Longer than the gap between a reply and the next request of a nearby client. */
#define LULL_NS (100 * NS_PER_US)
/* Enough to log in, ask and leave. Resting for that would idle the lcore in a storm of such. */
#define NEWCOMER_DELIVERIES 4

/* For the thread, whichever of its drivers has the traffic and whichever the handshakes. */
static _Thread_local struct {
	uint64_t lull_ns;   /* when the present silence will count as a lull */
	uint64_t rested_ns; /* when the others will have had as long as the last steps took */
} pace;

static struct tunnel *oldest(const struct layer *layer, enum tunnel_state state)
{
	return TAILQ_FIRST(&layer->in_state[state]);
}

static void give_up(struct tunnel *tunnel, struct counter *reason, int error)
{
	counter_add(reason, 1);
	tunnel_fail(tunnel, error);
}

static void make_ready(struct tunnel *tunnel)
{
	if (!tunnel->ready)
		TAILQ_INSERT_TAIL(&tunnel->layer->ready, tunnel, ready_link);
	tunnel->ready = true;
}

/* Events */

void handshake_note_event(struct tunnel *tunnel)
{
	if (LIKELY(tunnel->deliveries == NEWCOMER_DELIVERIES))
		return;
	tunnel->deliveries += tunnel->state == TUNNEL_OPEN;
	tunnel->layer->newcomer_events++;
}

/* Silent streams go first, so that they cannot keep out a client that means to talk. */
void handshake_accept(struct tunnel *tunnel, enum listen_security security)
{
	struct layer *layer = tunnel->layer;
	struct tls *tls = layer->tls;

	tunnel->accepted_as = security;
	handshake_note_event(tunnel);
	tunnel_enter(tunnel, TUNNEL_SILENT);
	if (tls->strangers > STRANGERS_MIN && tls->strangers > tls->room(tls->context))
		give_up(oldest(layer, TUNNEL_SILENT), &layer->counters.handshakes_displaced,
			-ECONNABORTED);
}

void handshake_begin(struct tunnel *tunnel)
{
	tunnel_enter(tunnel, TUNNEL_SHAKING);
	make_ready(tunnel);
}

void handshake_receive(struct tunnel *tunnel, struct span bytes)
{
	bool overflows = tunnel->backlog.len + bytes.len > BACKLOG_BYTES_MAX;

	/* A client has only its hello to say until it is answered. */
	if (overflows && tunnel->state != TUNNEL_SHAKING) {
		give_up(tunnel, &tunnel->layer->counters.handshakes_failed, -EPROTO);
		return;
	}
	buffer_append(&tunnel->backlog, bytes);
	if (overflows)
		tunnel->carrier->ops->pause(tunnel->carrier, true);
	if (tunnel->state == TUNNEL_SILENT)
		tunnel_enter(tunnel, TUNNEL_QUEUED);
	else if (tunnel->state == TUNNEL_SHAKING)
		make_ready(tunnel);
}

/* The backlog may hold the handshake's end, and requests after it. */
void handshake_end_input(struct tunnel *tunnel, int error)
{
	tunnel->carrier_ended = true;
	tunnel->carrier_error = error;
	if (tunnel->state == TUNNEL_SHAKING)
		make_ready(tunnel);
	else if (error)
		tunnel_fail(tunnel, error);
	else
		tunnel_release(tunnel);
}

/* Steps */

/* A session resumes only where as much is asked of the client as when it was made. */
static void ask_for_certificate(SSL *ssl, enum tls_client_auth auth)
{
	static const int modes[] = {
		[TLS_CLIENT_AUTH_REQUIRED] = SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
		[TLS_CLIENT_AUTH_NONE] = SSL_VERIFY_NONE,
		[TLS_CLIENT_AUTH_OPTIONAL] = SSL_VERIFY_PEER,
	};

	SSL_set_verify(ssl, modes[auth], NULL);
	SSL_set_session_id_context(ssl, &(unsigned char){ auth }, 1);
}

static bool create_ssl(struct tunnel *tunnel)
{
	struct tls *tls = tunnel->layer->tls;
	bool accepted = tunnel->accepted_as != LISTEN_PLAIN;

	pthread_mutex_lock(&tls->lock);

	enum tls_client_auth auth = tunnel->accepted_as == LISTEN_TLS_MUTUAL
					    ? TLS_CLIENT_AUTH_REQUIRED
					    : tls->credentials->client_auth;

	tunnel->user_field = accepted ? tls->credentials->user_field : TLS_USER_NONE;
	tunnel->ssl = SSL_new(accepted ? tls->credentials->server : tls->credentials->client);
	pthread_mutex_unlock(&tls->lock);

	BIO *transport = tunnel->ssl ? BIO_new(tls->transport) : NULL;

	if (!transport)
		return false;
	BIO_set_data(transport, tunnel);
	BIO_set_init(transport, 1);
	SSL_set_bio(tunnel->ssl, transport, transport);
	if (accepted) {
		ask_for_certificate(tunnel->ssl, auth);
		SSL_set_accept_state(tunnel->ssl);
	} else {
		SSL_set_connect_state(tunnel->ssl);
	}
	return true;
}

/* NULL if there is none, or if a zero byte would make it read as a shorter name. */
static char *common_name(const X509 *certificate)
{
	const X509_NAME *subject = X509_get_subject_name(certificate);
	const X509_NAME_ENTRY *entry = X509_NAME_get_entry(
		subject, X509_NAME_get_index_by_NID(subject, NID_commonName, -1));
	unsigned char *text = NULL;
	int len = entry ? ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(entry)) : 0;
	char *name = len > 0 && !memchr(text, 0, len)
			     ? mem_strdup((struct span){ (const char *)text, len })
			     : NULL;

	OPENSSL_free(text);
	return name;
}

static void open_tunnel(struct tunnel *tunnel)
{
	struct layer *layer = tunnel->layer;
	const X509 *certificate = SSL_get0_peer_certificate(tunnel->ssl);
	struct span early = tunnel->unread;

	counter_add(&layer->counters.handshakes, 1);
	counter_add(&layer->counters.handshakes_resumed, SSL_session_reused(tunnel->ssl));
	if (certificate && tunnel->user_field == TLS_USER_COMMON_NAME)
		tunnel->user = common_name(certificate);
	/* An error left in the thread's queue would be blamed on the next stream that reads. */
	openssl_take_reason();
	tunnel_enter(tunnel, TUNNEL_OPEN);
	tunnel->carrier->ops->pause(tunnel->carrier, tunnel->paused);
	tunnel_want_send(tunnel);
	tunnel->owned |= tunnel->accepted_as != LISTEN_PLAIN;
	if (tunnel->owned)
		tunnel->stream.handler->opened(&tunnel->stream);
	if (tunnel->state == TUNNEL_OPEN && early.len)
		records_receive(tunnel, early);
	if (tunnel->state == TUNNEL_OPEN && tunnel->carrier_ended)
		tunnel_end(tunnel, tunnel->carrier_error);
}

static void take_step(struct tunnel *tunnel)
{
	struct counter *failures = &tunnel->layer->counters.handshakes_failed;

	TAILQ_REMOVE(&tunnel->layer->ready, tunnel, ready_link);
	tunnel->ready = false;
	if (!tunnel->ssl && !create_ssl(tunnel)) {
		logger_print(LOGGER_WARNING, "Cannot begin TLS: %s", openssl_take_reason());
		give_up(tunnel, failures, -ENOMEM);
		return;
	}
	tunnel->unread = buffer_span(&tunnel->backlog);

	int result = SSL_do_handshake(tunnel->ssl);

	if (result == 1) {
		open_tunnel(tunnel);
	} else if (SSL_get_error(tunnel->ssl, result) != SSL_ERROR_WANT_READ) {
		counter_add(failures, 1);
		tunnel_reject(tunnel, "handshake");
	} else if (tunnel->carrier_ended) {
		give_up(tunnel, failures, tunnel->carrier_error ? tunnel->carrier_error : -EPROTO);
	} else {
		tunnel->carrier->ops->pause(tunnel->carrier, false);
		stream_send(tunnel->carrier);
	}
	tunnel->unread = SPAN("");
	buffer_free(&tunnel->backlog);
}

/* The line */

static uint64_t deadline_ns(const struct layer *layer, enum tunnel_state state)
{
	const struct tunnel *tunnel = oldest(layer, state);

	return tunnel ? tunnel->since_ns + layer->tls->handshake_timeout_ns : UINT64_MAX;
}

/* When the first in the queue may begin. */
static uint64_t admission_ns(const struct layer *layer)
{
	if (!oldest(layer, TUNNEL_QUEUED))
		return UINT64_MAX;
	return layer->shaking_count < SHAKING_MAX
		       ? 0
		       : oldest(layer, TUNNEL_SHAKING)->since_ns + SHAKING_PATIENCE_NS;
}

static uint64_t next_step_ns(const struct layer *layer)
{
	return MAX(TAILQ_EMPTY(&layer->ready) ? admission_ns(layer) : 0,
		   MIN(pace.lull_ns, pace.rested_ns));
}

/* Handshakes that have begun come first: finishing them frees their memory. */
static struct tunnel *next_in_line(struct layer *layer)
{
	if (TAILQ_EMPTY(&layer->ready) && admission_ns(layer) <= layer->now_ns) {
		if (layer->shaking_count >= SHAKING_MAX)
			give_up(oldest(layer, TUNNEL_SHAKING),
				&layer->counters.handshakes_displaced, -ETIMEDOUT);
		handshake_begin(oldest(layer, TUNNEL_QUEUED));
	}
	return TAILQ_FIRST(&layer->ready);
}

static unsigned expire(struct layer *layer, enum tunnel_state state)
{
	unsigned count = 0;

	for (; deadline_ns(layer, state) <= layer->now_ns; count++)
		give_up(oldest(layer, state), &layer->counters.handshakes_timed_out, -ETIMEDOUT);
	return count;
}

void handshakes_note_traffic(uint64_t now_ns)
{
	pace.lull_ns = now_ns + LULL_NS;
}

unsigned handshakes_run(struct layer *layer)
{
	unsigned expired = expire(layer, TUNNEL_SILENT) + expire(layer, TUNNEL_SHAKING), steps = 0;

	if (LIKELY(next_step_ns(layer) > layer->now_ns))
		return expired;

	uint64_t start_ns = clock_monotonic_ns();

	for (struct tunnel *tunnel;
	     steps < layer->tls->handshakes_per_poll && (tunnel = next_in_line(layer)); steps++)
		take_step(tunnel);

	uint64_t end_ns = clock_monotonic_ns();

	pace.rested_ns = end_ns + (end_ns - start_ns);
	/* Time spent on steps is no lull: clients were waiting for their replies. */
	if (pace.lull_ns > layer->now_ns)
		handshakes_note_traffic(end_ns);
	return expired + steps;
}

uint64_t handshakes_next_ns(const struct layer *layer)
{
	uint64_t expiry_ns =
		MIN(deadline_ns(layer, TUNNEL_SILENT), deadline_ns(layer, TUNNEL_SHAKING));

	return MIN(expiry_ns, next_step_ns(layer));
}
