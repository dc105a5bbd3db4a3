/* A secure stream's life, between its owner's operations and its carrier's events. */
#include "tls/internal.h"

#define WARNING_INTERVAL_NS (10 * NS_PER_S)

static struct tunnel *tunnel_of(const struct stream *stream)
{
	return CONTAINER_OF(stream, struct tunnel, stream);
}

static bool is_stranger(const struct tunnel *tunnel)
{
	return tunnel->accepted_as != LISTEN_PLAIN && tunnel->state > TUNNEL_CONNECTING &&
	       tunnel->state < TUNNEL_OPEN;
}

void tunnel_enter(struct tunnel *tunnel, enum tunnel_state state)
{
	struct layer *layer = tunnel->layer;
	bool was_stranger = is_stranger(tunnel);

	TAILQ_REMOVE(&layer->in_state[tunnel->state], tunnel, state_link);
	TAILQ_INSERT_TAIL(&layer->in_state[state], tunnel, state_link);
	layer->shaking_count += (state == TUNNEL_SHAKING) - (tunnel->state == TUNNEL_SHAKING);
	tunnel->state = state;
	tunnel->since_ns = layer->now_ns;
	if (is_stranger(tunnel) != was_stranger)
		layer->tls->strangers += was_stranger ? -1 : 1;
}

void tunnel_want_send(struct tunnel *tunnel)
{
	if (tunnel->sending || tunnel->state != TUNNEL_OPEN)
		return;
	tunnel->sending = tunnel->layer->may_send = true;
	TAILQ_INSERT_TAIL(&tunnel->layer->sending, tunnel, sending_link);
}

/* Ending */

static void drop_carrier(struct tunnel *tunnel, bool gently)
{
	struct layer *layer = tunnel->layer;
	struct stream *carrier = tunnel->carrier;

	if (tunnel->sending)
		TAILQ_REMOVE(&layer->sending, tunnel, sending_link);
	if (tunnel->warm)
		TAILQ_REMOVE(&layer->warm, tunnel, warm_link);
	if (tunnel->ready)
		TAILQ_REMOVE(&layer->ready, tunnel, ready_link);
	tunnel->sending = tunnel->warm = tunnel->ready = false;
	tunnel->carrier = NULL;
	if (carrier && gently) {
		stream_send(carrier);
		carrier->ops->close(carrier);
	} else if (carrier) {
		carrier->ops->abort(carrier);
	}
}

void tunnel_release(struct tunnel *tunnel)
{
	drop_carrier(tunnel, true);
	tunnel->owned = false;
	tunnel_enter(tunnel, TUNNEL_RELEASED);
}

void tunnel_fail(struct tunnel *tunnel, int error)
{
	drop_carrier(tunnel, false);
	tunnel_enter(tunnel, tunnel->owned ? TUNNEL_DEAD : TUNNEL_RELEASED);
	if (tunnel->owned)
		tunnel->stream.handler->ended(&tunnel->stream, error);
}

void tunnel_reject(struct tunnel *tunnel, const char *activity)
{
	struct layer *layer = tunnel->layer;
	long verdict = SSL_get_verify_result(tunnel->ssl);
	const char *reason = openssl_take_reason();
	bool warns = layer->now_ns >= layer->next_warning_ns;
	char peer[ADDRESS_TEXT_MAX];

	if (verdict != X509_V_OK && tunnel->state == TUNNEL_SHAKING)
		reason = X509_verify_cert_error_string(verdict);
	if (warns)
		layer->next_warning_ns = layer->now_ns + WARNING_INTERVAL_NS;
	logger_print(warns ? LOGGER_WARNING : LOGGER_VERBOSE, "TLS %s with %s failed: %s", activity,
		     address_format(&tunnel->stream.peer, peer), reason);
	drop_carrier(tunnel, true);
	tunnel_fail(tunnel, -EPROTO);
}

void tunnel_break(struct tunnel *tunnel)
{
	logger_print(LOGGER_WARNING, "Cannot encrypt: %s", openssl_take_reason());
	drop_carrier(tunnel, false);
	tunnel_enter(tunnel, TUNNEL_BROKEN);
}

void tunnels_report_broken(struct layer *layer)
{
	while (UNLIKELY(!TAILQ_EMPTY(&layer->in_state[TUNNEL_BROKEN])))
		tunnel_fail(TAILQ_FIRST(&layer->in_state[TUNNEL_BROKEN]), -EPROTO);
}

/* RESP frames itself, so an end without TLS's own notice cuts nothing short unnoticed. */
void tunnel_end(struct tunnel *tunnel, int error)
{
	if (error) {
		tunnel_fail(tunnel, error);
	} else if (!tunnel->input_ended) {
		tunnel->input_ended = true;
		if (tunnel->owned)
			tunnel->stream.handler->ended(&tunnel->stream, 0);
	}
}

void tunnels_free_released(struct layer *layer)
{
	struct tunnel *next = TAILQ_FIRST(&layer->in_state[TUNNEL_RELEASED]);

	TAILQ_INIT(&layer->in_state[TUNNEL_RELEASED]);
	while (next) {
		struct tunnel *tunnel = next;

		next = TAILQ_NEXT(tunnel, state_link);
		SSL_free(tunnel->ssl);
		outbox_free(&tunnel->stream.out);
		buffer_free(&tunnel->backlog);
		mem_free(tunnel->user);
		mem_free(tunnel);
		layer->tunnel_count--;
	}
}

/* The carrier's events */

static void on_opened(struct stream *carrier)
{
	struct tunnel *tunnel = carrier->owner;

	tunnel->stream.local = carrier->local;
	handshake_note_event(tunnel);
	handshake_begin(tunnel);
}

static void on_received(struct stream *carrier, struct span bytes)
{
	struct tunnel *tunnel = carrier->owner;

	handshake_note_event(tunnel);
	if (LIKELY(tunnel->state == TUNNEL_OPEN))
		records_receive(tunnel, bytes);
	else
		handshake_receive(tunnel, bytes);
}

static void on_ended(struct stream *carrier, int error)
{
	struct tunnel *tunnel = carrier->owner;

	handshake_note_event(tunnel);
	if (tunnel->state == TUNNEL_OPEN)
		tunnel_end(tunnel, error);
	else
		handshake_end_input(tunnel, error);
}

const struct stream_handler carrier_handler = { on_opened, on_received, on_ended };

/* The owner's operations */

static void secure_send(struct stream *stream)
{
	tunnel_want_send(tunnel_of(stream));
}

static void secure_pause(struct stream *stream, bool paused)
{
	struct tunnel *tunnel = tunnel_of(stream);

	tunnel->paused = paused;
	if (tunnel->state == TUNNEL_OPEN)
		tunnel->carrier->ops->pause(tunnel->carrier, paused);
}

static void secure_close(struct stream *stream)
{
	struct tunnel *tunnel = tunnel_of(stream);

	tunnel->owned = false;
	if (tunnel->state > TUNNEL_OPEN ||
	    (tunnel->state != TUNNEL_OPEN && !tunnel_unsent_bytes(tunnel))) {
		tunnel_release(tunnel);
		return;
	}
	/* A peer that is stuck writing would never get round to reading. */
	secure_pause(stream, false);
	if (tunnel->state == TUNNEL_OPEN)
		tunnel->since_ns = tunnel->layer->now_ns;
	tunnel_want_send(tunnel);
}

static void secure_abort(struct stream *stream)
{
	drop_carrier(tunnel_of(stream), false);
	tunnel_release(tunnel_of(stream));
}

static const char *secure_certified_user(const struct stream *stream)
{
	return tunnel_of(stream)->user;
}

static const struct stream_ops secure_stream_ops = {
	.send = secure_send,
	.pause = secure_pause,
	.close = secure_close,
	.abort = secure_abort,
	.certified_user = secure_certified_user,
};

struct tunnel *tunnel_create(struct layer *layer, struct stream *carrier,
			     const struct stream_handler *handler, void *owner)
{
	struct tunnel *tunnel = mem_alloc(sizeof(*tunnel));

	*tunnel = (struct tunnel){
		.stream = { .ops = &secure_stream_ops,
			    .handler = handler,
			    .owner = owner,
			    .local = carrier->local,
			    .peer = carrier->peer,
			    .fd = carrier->fd,
			    .loopback = carrier->loopback,
			    .secure = true },
		.carrier = carrier,
		.layer = layer,
	};
	carrier->handler = &carrier_handler;
	carrier->owner = tunnel;
	TAILQ_INSERT_TAIL(&layer->in_state[TUNNEL_CONNECTING], tunnel, state_link);
	layer->tunnel_count++;
	return tunnel;
}
