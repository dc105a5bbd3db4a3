/* The layer's place in a network: it stands in for the operations, and calls the originals. */
#include "tls/internal.h"

#define CHECK_PERIOD_NS NS_PER_S

struct secure_listener {
	struct stream_handler accepting;
	const struct stream_handler *handler;
	enum listen_security security;
	SLIST_ENTRY(secure_listener) link;
};

struct secured_network {
	struct network_ops ops;
	const struct network_ops *below;
	SLIST_HEAD(, secure_listener) listeners;
};

/* A listener's handler serves every driver, and this tells it which one is calling. */
static _Thread_local struct layer *polling;

static struct layer *layer_of(const struct driver *driver)
{
	return CONTAINER_OF(driver->ops, struct layer, ops);
}

/* A driver's operations */

static unsigned layer_poll(struct driver *driver, uint64_t now_ns)
{
	struct layer *layer = layer_of(driver);

	ASSERT(layer->depth < DRIVER_POLL_DEPTH_MAX);
	if (UNLIKELY(now_ns >= layer->next_trim_ns)) {
		arena_trim(&layer->arena);
		layer->next_trim_ns = now_ns + CHECK_PERIOD_NS;
	}
	layer->marks[layer->depth++] = layer->arena.top;
	layer->now_ns = now_ns;
	layer->newcomer_events = 0;
	polling = layer;

	unsigned events = layer->below->poll(driver, now_ns);

	if (events > layer->newcomer_events)
		handshakes_note_traffic(now_ns);
	if (layer->tunnel_count) {
		tunnels_report_broken(layer);
		events += handshakes_run(layer);
		records_trim(layer);
	}
	return events;
}

static void layer_finish(struct driver *driver, uint64_t now_ns)
{
	struct layer *layer = layer_of(driver);

	layer->arena.top = layer->marks[--layer->depth];
	if (!layer->tunnel_count) {
		layer->below->finish(driver, now_ns);
		return;
	}
	records_send(layer);
	layer->below->finish(driver, now_ns);
	layer->may_send = records_may_send(layer);
	if (layer->depth == 0)
		tunnels_free_released(layer);
}

static struct driver_wait layer_prepare_wait(struct driver *driver, uint64_t now_ns)
{
	const struct layer *layer = layer_of(driver);
	struct driver_wait wait = layer->below->prepare_wait(driver, now_ns);

	if (!layer->tunnel_count)
		return wait;
	if (layer->may_send || !TAILQ_EMPTY(&layer->in_state[TUNNEL_BROKEN]))
		wait.until_ns = 0;
	else
		wait.until_ns =
			MIN(wait.until_ns, MIN(handshakes_next_ns(layer), layer->next_trim_ns));
	return wait;
}

static struct stream *layer_connect_secure(struct driver *driver, const struct address *peer,
					   const struct stream_handler *handler, void *owner)
{
	struct layer *layer = layer_of(driver);

	if (!layer->tls->handshake_timeout_ns) {
		errno = EPROTONOSUPPORT;
		return NULL;
	}

	struct stream *carrier = layer->below->connect(driver, peer, &carrier_handler, NULL);

	if (!carrier)
		return NULL;

	struct tunnel *tunnel = tunnel_create(layer, carrier, handler, owner);

	tunnel->owned = true;
	return &tunnel->stream;
}

static void layer_report(const struct driver *driver, struct tally *tally)
{
	static const char *const names[] = { TLS_COUNTERS(COUNTER_NAME) NULL };
	const struct layer *layer = layer_of(driver);

	layer->below->report(driver, tally);
	if (layer->tls->handshake_timeout_ns)
		tally_add_counters(tally, "tls_", names, &layer->counters);
}

static void add_layer(struct tls *tls, struct driver *driver)
{
	struct layer *layer = mem_zalloc_aligned(sizeof(*layer));

	layer->ops = *driver->ops;
	layer->ops.poll = layer_poll;
	layer->ops.finish = layer_finish;
	layer->ops.prepare_wait = layer_prepare_wait;
	layer->ops.connect_secure = layer_connect_secure;
	layer->ops.report = layer_report;
	layer->below = driver->ops;
	layer->tls = tls;
	for (int state = 0; state < TUNNEL_STATE_COUNT; state++)
		TAILQ_INIT(&layer->in_state[state]);
	TAILQ_INIT(&layer->sending);
	TAILQ_INIT(&layer->warm);
	TAILQ_INIT(&layer->ready);
	driver->ops = &layer->ops;
}

static void remove_layer(struct driver *driver)
{
	struct layer *layer = layer_of(driver);

	records_send(layer);
	for (int state = 0; state < TUNNEL_RELEASED; state++)
		while (!TAILQ_EMPTY(&layer->in_state[state]))
			tunnel_release(TAILQ_FIRST(&layer->in_state[state]));
	tunnels_free_released(layer);
	arena_trim(&layer->arena);
	driver->ops = layer->below;
	mem_free(layer);
}

/* A network's operations */

static struct secured_network *secured_of(const struct network *network)
{
	return CONTAINER_OF(network->ops, struct secured_network, ops);
}

static void on_accepted(struct stream *carrier)
{
	const struct secure_listener *listener =
		CONTAINER_OF(carrier->handler, struct secure_listener, accepting);

	handshake_accept(tunnel_create(polling, carrier, listener->handler, carrier->owner),
			 listener->security);
}

static int secured_listen(struct network *network, const struct listen_options *options)
{
	struct secured_network *secured = secured_of(network);
	struct listen_options carried = *options;

	if (options->security != LISTEN_PLAIN) {
		struct secure_listener *listener = mem_alloc(sizeof(*listener));

		*listener = (struct secure_listener){ .accepting.opened = on_accepted,
						      .handler = options->handler,
						      .security = options->security };
		SLIST_INSERT_HEAD(&secured->listeners, listener, link);
		carried.handler = &listener->accepting;
		carried.security = LISTEN_PLAIN;
	}
	return secured->below->listen(network, &carried);
}

static void secured_destroy(struct network *network)
{
	struct secured_network *secured = secured_of(network);

	for (unsigned i = 0; i < LCORES_MAX && network->drivers[i]; i++)
		remove_layer(network->drivers[i]);
	network->ops = secured->below;
	network->ops->destroy(network);
	for (struct secure_listener *listener; (listener = SLIST_FIRST(&secured->listeners));) {
		SLIST_REMOVE_HEAD(&secured->listeners, link);
		mem_free(listener);
	}
	mem_free(secured);
}

void tls_attach(struct tls *tls, struct network *network)
{
	struct secured_network *secured = mem_alloc(sizeof(*secured));

	*secured = (struct secured_network){ *network->ops, network->ops };
	secured->ops.listen = secured_listen;
	secured->ops.destroy = secured_destroy;
	network->ops = &secured->ops;
	for (unsigned i = 0; i < LCORES_MAX && network->drivers[i]; i++)
		add_layer(tls, network->drivers[i]);
}

/* What all the networks share */

struct tls *tls_create(int64_t (*room)(void *context), void *context)
{
	struct tls *tls = mem_alloc(sizeof(*tls));

	*tls = (struct tls){ .lock = PTHREAD_MUTEX_INITIALIZER,
			     .room = room,
			     .context = context,
			     .transport = records_transport_create() };
	return tls;
}

void tls_install(struct tls *tls, struct tls_credentials *credentials)
{
	pthread_mutex_lock(&tls->lock);

	struct tls_credentials *replaced = tls->credentials;

	tls->credentials = credentials;
	tls->handshakes_per_poll = credentials->handshakes_per_poll;
	tls->handshake_timeout_ns = credentials->handshake_timeout_ns;
	pthread_mutex_unlock(&tls->lock);
	tls_credentials_free(replaced);
}

void tls_destroy(struct tls *tls)
{
	tls_credentials_free(tls->credentials);
	BIO_meth_free(tls->transport);
	mem_free(tls);
}
