#include "commands/blocking/blocking.h"
#include "commands/stream/family.h"

#define SETTINGS_OWNER struct xstream_settings
static const struct setting settings[] = {
	SETTING_BYTES("stream-node-max-bytes", limits.bytes, .initial = 4096,
		      .help = "The size at which a block of a stream is full, or 0 for no limit"),
	SETTING_INT("stream-node-max-entries", limits.entries, .initial = 100,
		    .help = "The most entries in one block of a stream, or 0 for no limit"),
	SETTING_INT("stream-idmp-duration", window_seconds, .initial = 100, .min = 1,
		    .max = XSTREAM_WINDOW_SECONDS_MAX,
		    .help = "For how many seconds a new stream recognises a producer's message"),
	SETTING_INT("stream-idmp-maxsize", window_receipts, .initial = 100, .min = 1,
		    .max = XSTREAM_WINDOW_RECEIPTS_MAX,
		    .help = "How many messages of each producer a new stream recognises"),
	{ 0 },
};

/* Receipts run out on every copy by its own clock, so there is no effect. */
static size_t run_timers(struct call *call, struct key *key, size_t most)
{
	call_open_named(call, key, key->db, key->name, OPEN_WRITE | OPEN_NO_TOUCH | OPEN_QUIET);
	if (!key->entry)
		return 0;

	struct xstream *stream = xstream_of(key->entry);
	size_t expired = xstream_receipts_expire(stream, call->now_ms, most);

	if (stream->claim_due_ms && stream->claim_due_ms <= call->now_ms) {
		stream->claim_due_ms = 0;
		blocking_signal(call, key);
	}
	xstream_schedule(key);
	return expired;
}

const struct feature stream_feature = {
	.group = "stream",
	.commands = COMMAND_TABLES(xstream_acknowledge_commands, xstream_add_commands,
				   xstream_claim_commands, xstream_group_commands,
				   xstream_info_commands, xstream_producer_commands,
				   xstream_range_commands, xstream_read_commands,
				   xstream_remove_commands, xstream_trim_commands),
	.settings = settings,
	.state_size = sizeof(struct xstream_settings),
	.type_ops = &(const struct type_ops){ .encoding = xstream_encoding,
					      .walk = xstream_walk,
					      .expire_members = run_timers },
};
