/* What the stream commands share. Parsers and openers reply with the error when they fail. */
#pragma once

#include "commands/commands.h"
#include "types/stream/xstream.h"

#define ERROR_STREAM_ID "ERR Invalid stream ID specified as stream command argument"

/* For "%.*s": a key or a name in an error. */
#define NAME_ARGS(name) SPAN_ARGS(name, 4 * KIB)

struct xstream_settings {
	struct xstream_limits limits;
	int64_t window_seconds, window_receipts;
};

extern const struct command xstream_acknowledge_commands[], xstream_add_commands[],
	xstream_claim_commands[], xstream_group_commands[], xstream_info_commands[],
	xstream_producer_commands[], xstream_range_commands[], xstream_read_commands[],
	xstream_remove_commands[], xstream_trim_commands[];

#define XSTREAM_ROW(row_arity, row_flags, key_index, key_flags)               \
	.arity = (row_arity), .flags = (row_flags), .categories = ACL_STREAM, \
	.keys = { KEY_AT(key_index, key_flags) }
#define XSTREAM_VARIES .tips = "nondeterministic_output"

static inline const struct xstream_settings *xstream_settings(const struct call *call)
{
	return call_state(call, FEATURE_STREAM);
}

/* A new stream's. */
static inline struct xstream_window xstream_default_window(const struct call *call)
{
	return (struct xstream_window){ xstream_settings(call)->window_seconds,
					xstream_settings(call)->window_receipts };
}

/* Ids */

/* "ms-seq", or "ms" with `missing_seq`. The first two of these give no reply. */
bool xstream_parse_id(struct span text, uint64_t missing_seq, struct xstream_id *id);
/* Also "-" and "+". */
bool xstream_parse_bound(struct span text, uint64_t missing_seq, struct xstream_id *id);
bool argument_id(struct call *call, uint32_t index, struct xstream_id *id);
/* An end of a range, which "(" makes exclusive. */
bool argument_bound(struct call *call, uint32_t index, bool is_high, struct xstream_id *id);

/* Adjacent arguments that are ids. All are checked before any is used. */
struct id_list {
	uint32_t first, count;
};

bool id_list_check(struct call *call, struct id_list list);
struct xstream_id id_list_at(struct call *call, struct id_list list, uint32_t index);

/* Whether the argument is KEEPREF, DELREF or ACKED. No reply. */
bool argument_is_references(const struct call *call, uint32_t index,
			    enum xstream_references *references);

/* Keys and groups */

/* The stream in an argument, or NULL after WRONGTYPE or "no such key". */
struct xstream *xstream_open(struct call *call, struct key *key, uint32_t argument, unsigned flags);
/* The group in argument 2 of the stream in argument 1. Only a wrong type gets a reply. */
struct xstream_group *xstream_try_group(struct call *call, struct key *key, unsigned flags);
/* The same, with NOGROUP if either is missing. */
struct xstream_group *xstream_open_group(struct call *call, struct key *key, unsigned flags);
/* For subcommands: the group in argument 3, or NULL after NOGROUP. */
struct xstream_group *xstream_subcommand_group(struct call *call, const struct xstream *stream);

/* call_changed() for all but the entries: as in Redis, WATCH and client tracking do not see it. */
void xstream_altered(struct call *call, struct key *key, const char *event);

/* A consumer at work on its group. */
struct xstream_reader {
	struct key *key;
	struct xstream_group *group;
	struct xstream_consumer *consumer;
};

/* Finds or creates the consumer, and notes that it has been seen. */
struct xstream_reader member_enter(struct call *call, struct key *key, struct xstream_group *group,
				   struct span name);
/* Makes an entry the member's, with this time and count, and gives the effect. */
void member_take(struct call *call, const struct xstream_reader *member,
		 struct xstream_pending *pending, int64_t delivered_ms, int64_t deliveries);

/* About the size of a pending entry, or of its effect without the names. */
#define PENDING_BYTES 128

/* How many of `count` entries there is memory to make pending, with their effects. */
static inline size_t member_room(const struct call *call, const struct xstream_reader *member,
				 size_t count)
{
	size_t names = member->key->name.len + member->group->name.len + member->consumer->name.len;

	return room_count(call, count, room_copies(call) * (PENDING_BYTES + names));
}

/* Effects: an entry is now pending as it stands; the group's last id and count have changed. */
void effect_pending(struct call *call, const struct xstream_reader *member,
		    const struct xstream_pending *pending);
void effect_position(struct call *call, const struct xstream_reader *member);

/* A count stays at its maximum, which XNACK FATAL uses as a mark. */
static inline int64_t deliveries_after(const struct xstream_pending *pending)
{
	return pending->deliveries + (pending->deliveries < INT64_MAX);
}

static inline bool pending_is_idle(const struct call *call, const struct xstream_pending *pending,
				   int64_t least_ms)
{
	return !pending->consumer || least_ms <= 0 ||
	       call->now_ms - pending->delivered_ms >= least_ms;
}

/* Replies */

void reply_id(struct call *call, struct xstream_id id);
/* An entry's id and fields, as the first two of an array of `members`. */
void reply_entry(struct call *call, struct xstream_entry entry, unsigned members);
/* An array of the iterator's first entries, which are at least `count`. */
void reply_entries(struct call *call, struct xstream_iterator iterator, size_t count);

/* trim.c: the options that XADD and XTRIM share. */

struct trim_options {
	struct xstream_trim trim;
	bool wanted, has_limit, has_references;
};

/* Reads an option at `*at`, and steps to its last argument. False if it is none, or a bad one. */
bool trim_parse_option(struct call *call, uint32_t *at, struct trim_options *options);
bool trim_check_options(struct call *call, struct trim_options *options, bool required);
/* Trims, with the event and an exact effect. Returns how many entries went. */
size_t trim_apply(struct call *call, struct key *key, struct trim_options *options);

/* producers.c */

#define MESSAGE_DIGEST_BYTES 16

/* IDMPAUTO's name for a message: the same for the same pairs in any order, in any process. */
struct span message_digest(char digest[MESSAGE_DIGEST_BYTES], const struct span *fields,
			   size_t pairs);

/* A prefetch hook for the stream's header alone, and the first round of the others. */
bool xstream_prefetch_header(const void *entry, const struct span *argv, uint32_t argc,
			     unsigned round);
