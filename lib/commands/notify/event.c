/* Turns an event into messages, under its key's slot, which keeps each key's events in order. */
#include "commands/notify/state.h"
#include "commands/pubsub/pubsub.h"

#define KEPT_BUFFER_BYTES_MAX (16 * KIB)
/* In the buffers, and in a message for each kind of channel. */
#define NAME_COPIES_MAX 10

#define PARTS(...) \
	(const struct span[]){ __VA_ARGS__ }, COUNT_OF(((const struct span[]){ __VA_ARGS__ }))

/* The flags in force for a class: none if it is off, or if nobody listens. */
static uint32_t flags_for(const struct call *call, enum event_class class)
{
	const struct notify *notify = call_state(call, FEATURE_NOTIFY);

	return notify->flags & class && pubsub_has_event_listeners(call->node) ? notify->flags : 0;
}

static void append_all(struct buffer *buffer, const struct span *parts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_append(buffer, parts[i]);
}

static struct span join(struct buffer *buffer, const struct span *parts, size_t count)
{
	buffer->len = 0;
	append_all(buffer, parts, count);
	return buffer_span(buffer);
}

static void append_counted(struct buffer *buffer, struct span name)
{
	char digits[INTEGER_TEXT_MAX];

	buffer_append(buffer, integer_text(digits, (int64_t)name.len));
	buffer_append(buffer, SPAN(":"));
	buffer_append(buffer, name);
}

void notify_keep_subkey(struct call *call, struct span subkey)
{
	struct notify_worker *state = call_worker_state(call, FEATURE_NOTIFY);

	if (!(flags_for(call, EVENT_HASH) & NOTIFY_SUBKEY_CHANNELS))
		return;
	if (state->subkeys.len)
		buffer_append(&state->subkeys, SPAN(","));
	append_counted(&state->subkeys, subkey);
	call_settle(call, FEATURE_NOTIFY);
}

/* Takes the first name off a list that is not empty. */
static struct span take_subkey(struct span *list)
{
	const char *colon = memchr(list->data, ':', list->len);
	struct span digits = { list->data, colon - list->data };
	uint64_t len = 0;

	integer_parse_unsigned(digits, &len);
	*list = span_skip(*list, MIN(digits.len + strlen(":") + len + strlen(","), list->len));
	return (struct span){ colon + 1, len };
}

/* Publishes to "__FAMILY@DB__:" and the parts. */
static void publish(struct call *call, struct span family, const struct key *key,
		    const struct span *parts, size_t count, struct span payload)
{
	struct notify_worker *state = call_worker_state(call, FEATURE_NOTIFY);
	char digits[INTEGER_TEXT_MAX];
	struct span number = integer_text(digits, key->db);

	join(&state->channel, PARTS(SPAN("__"), family, SPAN("@"), number, SPAN("__:")));
	append_all(&state->channel, parts, count);
	pubsub_publish_event(call, key, buffer_span(&state->channel), payload);
	if (state->channel.len + payload.len > KEPT_BUFFER_BYTES_MAX)
		call_settle(call, FEATURE_NOTIFY);
}

static void publish_subkeys(struct call *call, uint32_t flags, const struct key *key,
			    struct span event)
{
	struct notify_worker *state = call_worker_state(call, FEATURE_NOTIFY);
	struct span subkeys = buffer_span(&state->subkeys);

	if (flags & NOTIFY_SUBKEYSPACE)
		publish(call, SPAN("subkeyspace"), key, &key->name, 1,
			join(&state->payload, PARTS(event, SPAN("|"), subkeys)));
	if (flags & NOTIFY_SUBKEYEVENT) {
		state->payload.len = 0;
		append_counted(&state->payload, key->name);
		append_all(&state->payload, PARTS(SPAN("|"), subkeys));
		publish(call, SPAN("subkeyevent"), key, &event, 1, buffer_span(&state->payload));
	}
	/* A line break separates the key from the subkey, so a key that has one is left out. */
	if (flags & NOTIFY_SUBKEYSPACE_ITEM && !memchr(key->name.data, '\n', key->name.len)) {
		for (struct span rest = subkeys; rest.len;) {
			struct span subkey = take_subkey(&rest);

			publish(call, SPAN("subkeyspaceitem"), key,
				PARTS(key->name, SPAN("\n"), subkey), event);
		}
	}
	if (flags & NOTIFY_SUBKEYSPACE_EVENT)
		publish(call, SPAN("subkeyspaceevent"), key, PARTS(event, SPAN("|"), key->name),
			subkeys);
}

void notify_on_event(struct call *call, const struct key *key, enum event_class class,
		     const char *name)
{
	struct notify_worker *state = call_worker_state(call, FEATURE_NOTIFY);
	uint32_t flags = flags_for(call, class);

	if (!flags)
		return;
	if (!reserve_has_room(NAME_COPIES_MAX * (key->name.len + state->subkeys.len))) {
		logger_print(LOGGER_WARNING, "No memory to announce an event of so long a name");
		state->subkeys.len = 0;
		return;
	}

	struct span event = span_of(name);

	if (flags & NOTIFY_KEYSPACE)
		publish(call, SPAN("keyspace"), key, &key->name, 1, event);
	if (flags & NOTIFY_KEYEVENT)
		publish(call, SPAN("keyevent"), key, &event, 1, key->name);
	if (class == EVENT_HASH && state->subkeys.len) {
		publish_subkeys(call, flags, key, event);
		state->subkeys.len = 0;
	}
}

static void empty(struct buffer *buffer)
{
	buffer->len = 0;
	if (buffer->capacity > KEPT_BUFFER_BYTES_MAX)
		buffer_free(buffer);
}

void notify_settle(struct call *call)
{
	struct notify_worker *state = call_worker_state(call, FEATURE_NOTIFY);

	empty(&state->channel);
	empty(&state->payload);
	empty(&state->subkeys);
}
