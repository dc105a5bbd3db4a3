#include "failover/message.h"

#define FORMAT 1
#define RECORD_HEAD_BYTES offsetof(struct group_record, members)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are copied as they are");

static const size_t field_bytes[] = {
	[MESSAGE_POLL] = sizeof(struct poll),
	[MESSAGE_STATUS] = sizeof(struct status),
	[MESSAGE_GREETING] = offsetof(struct member_greeting, group),
	[MESSAGE_VOTER_STATE] = sizeof(struct voter_state),
	[MESSAGE_SHARD_GREETING] = sizeof(struct member_greeting),
};

static void put(struct buffer *out, const void *from, size_t len)
{
	buffer_append(out, (struct span){ from, len });
}

static void put_roster(struct buffer *out, const struct roster *roster)
{
	put(out, roster, offsetof(struct roster, parties) + roster->count * sizeof(struct party));
}

void message_write(struct buffer *out, enum message_kind kind, const void *fields,
		   const struct group_record *record)
{
	put(out, (uint8_t[]){ FORMAT, kind }, 2);
	put(out, fields, field_bytes[kind]);
	if (!record)
		return;
	put(out, record, RECORD_HEAD_BYTES);
	put_roster(out, &record->members);
	put_roster(out, &record->voters);
}

static bool take(struct span *bytes, void *to, size_t len)
{
	if (bytes->len < len)
		return false;
	memcpy(to, bytes->data, len);
	*bytes = span_skip(*bytes, len);
	return true;
}

static bool take_roster(struct span *bytes, struct roster *roster)
{
	return take(bytes, &roster->count, sizeof(roster->count)) && roster->count <= ROSTER_MAX &&
	       take(bytes, roster->parties, roster->count * sizeof(struct party));
}

static bool take_record(struct span *bytes, struct group_record *record)
{
	return take(bytes, record, RECORD_HEAD_BYTES) && take_roster(bytes, &record->members) &&
	       take_roster(bytes, &record->voters);
}

bool message_read(struct span bytes, enum message_kind kind, void *fields,
		  struct group_record *record)
{
	uint8_t head[2];

	return take(&bytes, head, sizeof(head)) && head[0] == FORMAT && head[1] == kind &&
	       take(&bytes, fields, field_bytes[kind]) &&
	       (!record || take_record(&bytes, record)) && bytes.len == 0;
}
