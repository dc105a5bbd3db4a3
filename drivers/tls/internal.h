/* What the TLS layer's files share. */
#pragma once

#include <openssl/ssl.h>
#include <pthread.h>

#include "tls/arena.h"
#include "tls/tls.h"

#define RECORD_BYTES_MAX ((size_t)SSL3_RT_MAX_PLAIN_LENGTH)

#define TLS_COUNTERS(X)         \
	X(handshakes)           \
	X(handshakes_resumed)   \
	X(handshakes_failed)    \
	X(handshakes_timed_out) \
	X(handshakes_displaced) X(record_errors) X(records_sent) X(closes_timed_out)

struct tls_credentials {
	SSL_CTX *server, *client; /* `server` is NULL without a certificate */
	enum tls_client_auth client_auth;
	enum tls_user_field user_field;
	uint64_t handshake_timeout_ns;
	unsigned handshakes_per_poll;
};

struct tls {
	pthread_mutex_t lock; /* held to use or replace `credentials` */
	struct tls_credentials *credentials;
	_Atomic uint64_t handshake_timeout_ns; /* 0 until there are credentials */
	_Atomic unsigned handshakes_per_poll;
	_Atomic int64_t strangers; /* accepted streams whose handshake is unfinished */
	int64_t (*room)(void *context);
	void *context;
	BIO_METHOD *transport;
};

enum tunnel_state {
	TUNNEL_CONNECTING, /* the carrier has yet to open */
	TUNNEL_SILENT,	   /* accepted, and nothing has arrived */
	TUNNEL_QUEUED,	   /* the peer has spoken, and waits for its handshake to begin */
	TUNNEL_SHAKING,
	TUNNEL_OPEN,
	TUNNEL_BROKEN,	 /* sending has failed, which the next poll tells the owner */
	TUNNEL_DEAD,	 /* the owner has been told of an error, and has yet to close */
	TUNNEL_RELEASED, /* a call further up the stack may still point to it */
	TUNNEL_STATE_COUNT,
};

/* A secure stream, and the driver's stream that carries its records. */
struct tunnel {
	struct stream stream;
	struct stream *carrier; /* NULL once given back */
	struct layer *layer;
	SSL *ssl;
	struct span unread; /* what OpenSSL reads next */
	enum tunnel_state state;
	enum listen_security accepted_as; /* LISTEN_PLAIN on an outgoing stream */
	bool owned;			  /* the handler is to be called */
	bool paused, input_ended;
	uint8_t deliveries;	   /* since it opened, counted for as long as it is a newcomer */
	bool sending, warm, ready; /* on the layer's list of that name */
	TAILQ_ENTRY(tunnel) sending_link, warm_link, ready_link, state_link;
	uint64_t trim_ns;

	uint64_t since_ns; /* in this state; once closed, since the peer last took bytes */
	uint64_t taken;	   /* the carrier's position at that time */

	/* What arrives during the handshake waits here for its turn. */
	struct buffer backlog;
	bool carrier_ended;
	int carrier_error;

	enum tls_user_field user_field;
	char *user;
};

TAILQ_HEAD(tunnels, tunnel);

/* One driver's share. The driver's `ops` point here, which is how its calls find the layer. */
struct layer {
	struct driver_ops ops;
	const struct driver_ops *below;
	struct tls *tls;
	uint64_t now_ns;

	struct arena arena;
	struct arena_mark marks[DRIVER_POLL_DEPTH_MAX];
	unsigned depth;
	unsigned newcomer_events; /* in the latest poll */

	size_t tunnel_count, shaking_count;
	struct tunnels in_state[TUNNEL_STATE_COUNT]; /* oldest first */
	struct tunnels sending;			     /* with bytes to encrypt, or closed */
	struct tunnels warm;			     /* their carriers may hold a spare chunk */
	struct tunnels ready;			     /* shaking, with a step to take */
	bool may_send;				     /* one of `sending` need not wait */
	uint64_t next_trim_ns, next_warning_ns;

	struct {
		TLS_COUNTERS(COUNTER_FIELD)
	} counters;
	char gathered[RECORD_BYTES_MAX];
};

static inline size_t tunnel_unsent_bytes(const struct tunnel *tunnel)
{
	return tunnel->stream.sendable - tunnel->stream.out.consumed;
}

/* credentials.c */

/* Why OpenSSL last failed on this thread, which it then forgets. */
const char *openssl_take_reason(void);

/* tunnel.c */

extern const struct stream_handler carrier_handler;

/* Becomes the carrier's owner. */
struct tunnel *tunnel_create(struct layer *layer, struct stream *carrier,
			     const struct stream_handler *handler, void *owner);
void tunnel_enter(struct tunnel *tunnel, enum tunnel_state state);
void tunnel_want_send(struct tunnel *tunnel);
/* Passes on the end of the carrier's input, as stream_handler.ended() has it. */
void tunnel_end(struct tunnel *tunnel, int error);
/* Resets the carrier, and tells the owner if there is one. */
void tunnel_fail(struct tunnel *tunnel, int error);
/* The same after OpenSSL has failed, except that the reason is logged and sent to the peer. */
void tunnel_reject(struct tunnel *tunnel, const char *activity);
/* After OpenSSL has failed outside a poll, where no handler may be called. */
void tunnel_break(struct tunnel *tunnel);
void tunnels_report_broken(struct layer *layer);
/* Closes the carrier after what it holds, if there still is one, and gives up the tunnel. */
void tunnel_release(struct tunnel *tunnel);
void tunnels_free_released(struct layer *layer);

/* handshake.c */

void handshake_accept(struct tunnel *tunnel, enum listen_security security);
void handshake_begin(struct tunnel *tunnel);
void handshake_receive(struct tunnel *tunnel, struct span bytes);
void handshake_end_input(struct tunnel *tunnel, int error);
/* Counts an event of the tunnel's in `newcomer_events`, unless it has settled in. */
void handshake_note_event(struct tunnel *tunnel);
/* Every poll on this thread says when it had other events, so that handshakes can yield to them. */
void handshakes_note_traffic(uint64_t now_ns);
/* Returns how many steps it took. */
unsigned handshakes_run(struct layer *layer);
uint64_t handshakes_next_ns(const struct layer *layer);

/* records.c */

/* A kind of BIO whose data is a tunnel: it reads `unread`, and appends to the carrier. */
BIO_METHOD *records_transport_create(void);
void records_receive(struct tunnel *tunnel, struct span bytes);
void records_send(struct layer *layer);
/* After the driver has transmitted, which may have made room. */
bool records_may_send(const struct layer *layer);
void records_trim(struct layer *layer);
