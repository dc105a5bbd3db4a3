/* The setting that chooses which events are published, and to which channels. */
#include "commands/commands.h"
#include "commands/notify/state.h"

#define ALL_CLASSES                                                                        \
	(EVENT_GENERIC | EVENT_STRING | EVENT_LIST | EVENT_SET | EVENT_HASH | EVENT_ZSET | \
	 EVENT_EXPIRED | EVENT_EVICTED | EVENT_STREAM | NOTIFY_MODULE | NOTIFY_ARRAY)

/* In the order of CONFIG GET. */
static const struct letter {
	char letter;
	uint32_t flags;
} letters[] = {
	{ 'A', ALL_CLASSES },
	{ 'g', EVENT_GENERIC },
	{ '$', EVENT_STRING },
	{ 'l', EVENT_LIST },
	{ 's', EVENT_SET },
	{ 'h', EVENT_HASH },
	{ 'z', EVENT_ZSET },
	{ 'x', EVENT_EXPIRED },
	{ 'e', EVENT_EVICTED },
	{ 't', EVENT_STREAM },
	{ 'd', NOTIFY_MODULE },
	{ 'a', NOTIFY_ARRAY },
	{ 'n', EVENT_NEW },
	{ 'o', EVENT_OVERWRITTEN },
	{ 'c', EVENT_TYPE_CHANGED },
	{ 'K', NOTIFY_KEYSPACE },
	{ 'E', NOTIFY_KEYEVENT },
	{ 'm', EVENT_MISS },
	{ 'S', NOTIFY_SUBKEYSPACE },
	{ 'T', NOTIFY_SUBKEYEVENT },
	{ 'I', NOTIFY_SUBKEYSPACE_ITEM },
	{ 'V', NOTIFY_SUBKEYSPACE_EVENT },
};

static uint32_t flags_of(char letter)
{
	for (size_t i = 0; i < COUNT_OF(letters); i++)
		if (letters[i].letter == letter)
			return letters[i].flags;
	return 0;
}

static int parse_flags(void *field, const struct span *words, uint32_t count UNUSED,
		       struct buffer *error)
{
	uint32_t flags = 0;

	for (size_t i = 0; i < words->len; i++) {
		uint32_t added = flags_of(words->data[i]);

		if (!added)
			return config_refuse(
				error,
				"Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.");
		flags |= added;
	}
	*(uint32_t *)field = flags;
	return 0;
}

static void format_flags(const void *field, struct buffer *out)
{
	uint32_t left = *(const uint32_t *)field;

	for (size_t i = 0; i < COUNT_OF(letters); i++) {
		if ((left & letters[i].flags) == letters[i].flags) {
			buffer_append(out, (struct span){ &letters[i].letter, 1 });
			left &= ~letters[i].flags;
		}
	}
}

static int start(struct node *node, struct buffer *error UNUSED)
{
	const struct notify *notify = node->state[FEATURE_NOTIFY];

	node_listen(node, FEATURE_NOTIFY, HOOKS_EVENT,
		    notify->flags & (NOTIFY_KEYSPACE | NOTIFY_KEYEVENT | NOTIFY_SUBKEY_CHANNELS));
	return 0;
}

static int apply(void *node, struct buffer *error)
{
	return start(node, error);
}

static void stop(struct node *node)
{
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		struct notify_worker *state = node->workers[lcore]->state[FEATURE_NOTIFY];

		buffer_free(&state->channel);
		buffer_free(&state->payload);
		buffer_free(&state->subkeys);
	}
}

#define SETTINGS_OWNER struct notify
static const struct setting settings[] = {
	SETTING_CUSTOM("notify-keyspace-events", flags, .flags = SETTING_ONE_WORD,
		       .parse = parse_flags, .format = format_flags, .apply = apply,
		       .help = "Redis's letters for the events to publish and their channels, such "
			       "as `Ex` for expired keys or `KEA` for most changes"),
	{ 0 },
};

const struct feature notify_feature = {
	.settings = settings,
	.state_size = sizeof(struct notify),
	.worker_state_size = sizeof(struct notify_worker),
	.start = start,
	.stop = stop,
	.event = notify_on_event,
	.settle = notify_settle,
};
