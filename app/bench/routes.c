#include "loader.h"
#include "resp/resp.h"

#define ANSWER_BYTES_MAX (16 * MIB)

/* Replies being read. After the first trouble, every element reads as zeroes. */
struct reading {
	struct span rest;
	int trouble; /* -EAGAIN if they are cut short */
	struct span complaint;
};

static struct resp_element take(struct reading *reading)
{
	struct resp_element element = { 0 };
	ssize_t len = reading->trouble ? 0 : resp_read_element(reading->rest, &element);

	if (len > 0 && element.type != '-') {
		reading->rest = span_skip(reading->rest, len);
		return element;
	}
	if (!reading->trouble) {
		reading->trouble = len ? -EPROTO : -EAGAIN;
		reading->complaint = len > 0 ? element.text : SPAN("not RESP");
	}
	return (struct resp_element){ 0 };
}

static void skip(struct reading *reading, int64_t count)
{
	for (; count > 0 && !reading->trouble; count--) {
		struct resp_element element = take(reading);

		count += (int64_t)MIN(checker_members_of(&element), ANSWER_BYTES_MAX);
	}
}

static void object(struct reading *reading, struct span complaint)
{
	if (!reading->trouble)
		*reading = (struct reading){ .trouble = -EPROTO, .complaint = complaint };
}

/* A node that gives no host means the one that was asked. */
static unsigned take_endpoint(struct reading *reading, struct routes *routes,
			      struct address address)
{
	int64_t fields = take(reading).number;
	struct resp_element host = take(reading);
	char ip[ADDRESS_TEXT_MAX] = { 0 };
	unsigned index = 0;

	address.port = take(reading).number;
	skip(reading, fields - 2);
	if (!host.null && host.text.len) {
		memcpy(ip, host.text.data, MIN(host.text.len, sizeof(ip) - 1));
		if (address_parse(&address, ip, address.port) < 0)
			object(reading, SPAN("a node's address is not numeric"));
	}
	while (index < routes->count &&
	       (routes->endpoints[index].port != address.port ||
		memcmp(routes->endpoints[index].ip, address.ip, sizeof(address.ip)) != 0))
		index++;
	if (index == ENDPOINTS_MAX)
		object(reading, SPAN("too many primaries"));
	else if (index == routes->count)
		routes->endpoints[routes->count++] = address;
	return index;
}

static void take_ranges(struct reading *reading, struct routes *routes, const struct plan *plan)
{
	routes->count = 0;
	skip(reading, plan->slots_query.command_count - 1);
	for (int64_t ranges = take(reading).number; ranges > 0 && !reading->trouble; ranges--) {
		int64_t fields = take(reading).number;
		uint64_t first = take(reading).number, last = take(reading).number;
		unsigned owner = take_endpoint(reading, routes, plan->server);

		skip(reading, fields - 3);
		if (first > last || last >= SLOT_COUNT)
			object(reading, SPAN("a bad range of slots"));
		else
			memset(routes->owners + first, (int)owner, last - first + 1);
	}
	if (!routes->count)
		object(reading, SPAN("no slot is assigned"));
}

static void end_query(struct routes *routes)
{
	if (routes->query)
		routes->query->ops->abort(routes->query);
	routes->query = NULL;
	buffer_free(&routes->answer);
}

static void on_opened(struct stream *stream)
{
	struct loader *loader = stream->owner;

	operation_write(&loader->plan->slots_query, &stream->out, 0, &loader->cursor.random);
	stream_send(stream);
}

static void on_received(struct stream *stream, struct span bytes)
{
	struct loader *loader = stream->owner;
	struct routes *routes = &loader->routes;

	buffer_append(&routes->answer, bytes);

	struct reading reading = { buffer_span(&routes->answer) };

	if (routes->answer.len > ANSWER_BYTES_MAX)
		object(&reading, SPAN("the reply is too long"));
	take_ranges(&reading, routes, loader->plan);
	if (reading.trouble == -EAGAIN)
		return;
	routes->known = !reading.trouble;
	if (reading.trouble) {
		buffer_printf(loader_fail(loader), "CLUSTER SLOTS failed: ");
		buffer_append_quoted(&loader->outcome->error, reading.complaint);
	}
	end_query(routes);
}

static void on_ended(struct stream *stream, int error)
{
	struct loader *loader = stream->owner;

	connections_fail_to_open(loader, error ? -error : ECONNRESET);
	end_query(&loader->routes);
}

static void ask(struct loader *loader, uint64_t now_ns)
{
	static const struct stream_handler handler = { on_opened, on_received, on_ended };
	const struct plan *plan = loader->plan;
	struct routes *routes = &loader->routes;

	routes->key_digits = digit_count(plan->spelling.key_limit - 1);
	buffer_append(&routes->key, plan->spelling.key_prefix);
	while (routes->key.len < plan->spelling.key_bytes)
		buffer_append(&routes->key, SPAN("0"));
	routes->asked_ns = now_ns;
	routes->query = driver_connect(loader->driver, &plan->server, plan->tls, &handler, loader);
	if (!routes->query)
		connections_fail_to_open(loader, errno);
}

bool routes_discover(struct loader *loader, uint64_t now_ns)
{
	struct routes *routes = &loader->routes;

	if (!loader->plan->cluster) {
		routes->endpoints[routes->count++] = loader->plan->server;
		routes->known = true;
	} else if (!routes->asked_ns) {
		ask(loader, now_ns);
	} else if (!routes->known && now_ns > routes->asked_ns + loader->plan->timeout_ns) {
		connections_fail_to_open(loader, ETIMEDOUT);
	}
	return routes->known;
}

void routes_free(struct routes *routes)
{
	end_query(routes);
	buffer_free(&routes->key);
}

unsigned routes_slot_of(struct routes *routes, uint64_t key)
{
	for (unsigned i = 1; i <= routes->key_digits; i++, key /= 10)
		routes->key.data[routes->key.len - i] = (char)('0' + key % 10);
	return slot_of(buffer_span(&routes->key));
}
