#include <endian.h>

#include "cluster/topology/wire.h"

#define SIGNATURE "RCmb"
#define BRIEF_SIGNATURE "Skmb"
#define SHRIKE_MARK "Sk"
#define VERSION 1
#define KNOWN_FLAGS (2 * CLUSTER_NO_FAILOVER - 1)
#define FLAG_READS_EXTENSIONS (1 << 10)
#define EXTENSION_ALIGNMENT 8

enum message_flag {
	MESSAGE_PAUSED = 1 << 0,
	MESSAGE_PLANNED = 1 << 1,
	MESSAGE_EXTENDED = 1 << 2,
};

struct __attribute__((packed)) wire_header {
	char signature[4];
	uint32_t length;
	uint16_t version, port, type, rumour_count;
	uint64_t current_epoch, config_epoch, offset;
	char sender[CLUSTER_ID_DIGITS];
	uint8_t slots[SLOT_MAP_BYTES];
	char primary[CLUSTER_ID_DIGITS], ip[CLUSTER_IP_BYTES];
	uint16_t extension_count;
	char reserved[24];
	/* Redis reserves these six bytes too, and neither sets nor reads them. */
	char shrike_mark[2];
	uint16_t shard_port;
	uint8_t shard_count, spare;
	uint16_t other_port, bus_port, flags;
	uint8_t down, message_flags, spare_flags[2];
};

struct __attribute__((packed)) wire_brief_header {
	char signature[4];
	uint32_t length;
	char sender[CLUSTER_ID_DIGITS];
};

struct __attribute__((packed)) wire_rumour {
	char id[CLUSTER_ID_DIGITS];
	uint32_t ping_sent_s, pong_received_s;
	char ip[CLUSTER_IP_BYTES];
	uint16_t port, bus_port, flags, other_port, spare;
};

struct __attribute__((packed)) wire_extension {
	uint32_t length; /* with this head */
	uint16_t type, spare;
};

struct __attribute__((packed)) wire_update {
	uint64_t epoch;
	char id[CLUSTER_ID_DIGITS];
	uint8_t slots[SLOT_MAP_BYTES];
};

struct __attribute__((packed)) wire_publish {
	uint32_t channel_len, payload_len;
};

struct __attribute__((packed)) wire_module {
	uint64_t id; /* opaque, and so in the sender's byte order */
	uint32_t payload_len;
	uint8_t type;
};

_Static_assert(sizeof(struct wire_header) == BUS_HEADER_BYTES, "the header has Redis's size");
_Static_assert(sizeof(struct wire_rumour) == BUS_RUMOUR_BYTES, "a rumour has Redis's size");

static struct span padded_text(const char *field, size_t size)
{
	return (struct span){ field, strnlen(field, size) };
}

static bool read_id(char *to, const char *field)
{
	memcpy(to, field, CLUSTER_ID_DIGITS);
	return cluster_is_id((struct span){ field, CLUSTER_ID_DIGITS });
}

static bool read_ip(char *to, const char *field)
{
	struct span text = padded_text(field, CLUSTER_IP_BYTES);

	if (!cluster_is_word(text, CLUSTER_IP_BYTES))
		return false;
	span_copy(to, text);
	return true;
}

static bool is_brief(const char *prefix)
{
	return memcmp(prefix, BRIEF_SIGNATURE, strlen(BRIEF_SIGNATURE)) == 0;
}

size_t bus_length(const char *prefix)
{
	size_t length = be32toh(load_u32(prefix + offsetof(struct wire_header, length)));

	if (is_brief(prefix))
		return length >= sizeof(struct wire_brief_header) ? length : 0;
	return memcmp(prefix, SIGNATURE, strlen(SIGNATURE)) == 0 && length >= BUS_HEADER_BYTES
		       ? length
		       : 0;
}

static bool decode_header(const struct wire_header *wire, struct bus_header *header)
{
	bool is_shrike = memcmp(wire->shrike_mark, SHRIKE_MARK, sizeof(wire->shrike_mark)) == 0;

	*header = (struct bus_header){
		.type = be16toh(wire->type),
		.current_epoch = be64toh(wire->current_epoch),
		.config_epoch = be64toh(wire->config_epoch),
		.slots = wire->slots,
		.offset = be64toh(wire->offset),
		.port = be16toh(wire->port),
		.other_port = be16toh(wire->other_port),
		.bus_port = be16toh(wire->bus_port),
		.shard_port = is_shrike ? be16toh(wire->shard_port) : 0,
		.shard_count = is_shrike ? MIN(wire->shard_count, LCORES_MAX) : 0,
		.flags = be16toh(wire->flags) & KNOWN_FLAGS,
		.up = !wire->down,
		.is_shrike = is_shrike,
		.reads_extensions = wire->message_flags & MESSAGE_EXTENDED ||
				    be16toh(wire->flags) & FLAG_READS_EXTENSIONS,
		.paused = wire->message_flags & MESSAGE_PAUSED,
		.planned = wire->message_flags & MESSAGE_PLANNED,
	};
	return be16toh(wire->version) == VERSION && read_id(header->sender, wire->sender) &&
	       (!wire->primary[0] || read_id(header->primary, wire->primary)) &&
	       read_ip(header->ip, wire->ip);
}

static bool decode_rumour(const struct bus_message *message, unsigned index,
			  struct bus_rumour *rumour)
{
	const struct wire_rumour *wire = (const struct wire_rumour *)message->rumours.data + index;

	*rumour = (struct bus_rumour){
		.ping_sent_s = be32toh(wire->ping_sent_s),
		.pong_received_s = be32toh(wire->pong_received_s),
		.port = be16toh(wire->port),
		.other_port = be16toh(wire->other_port),
		.bus_port = be16toh(wire->bus_port),
		.flags = be16toh(wire->flags) & KNOWN_FLAGS,
	};
	return read_id(rumour->id, wire->id) && read_ip(rumour->ip, wire->ip);
}

struct bus_rumour bus_rumour_at(const struct bus_message *message, unsigned index)
{
	struct bus_rumour rumour;

	decode_rumour(message, index, &rumour);
	return rumour;
}

static bool decode_extension(struct span *rest, struct bus_extension *extension)
{
	const struct wire_extension *wire = (const struct wire_extension *)rest->data;

	if (rest->len < sizeof(*wire))
		return false;

	size_t length = be32toh(wire->length);

	if (length < sizeof(*wire) || length > rest->len || length % EXTENSION_ALIGNMENT)
		return false;

	struct span body = { rest->data + sizeof(*wire), length - sizeof(*wire) };

	*rest = span_skip(*rest, length);
	*extension =
		(struct bus_extension){ be16toh(wire->type), padded_text(body.data, body.len) };
	if (extension->type == EXTENSION_FORGOTTEN) {
		if (body.len < CLUSTER_ID_DIGITS + sizeof(uint64_t))
			return false;
		extension->seconds = be64toh(load_u64(body.data + CLUSTER_ID_DIGITS));
	} else if (extension->type != EXTENSION_SHARD_ID) {
		return true;
	}
	extension->text.len = MIN(extension->text.len, CLUSTER_ID_DIGITS);
	return cluster_is_id(extension->text);
}

struct bus_extension bus_next_extension(struct span *rest)
{
	struct bus_extension extension = { 0 };

	decode_extension(rest, &extension);
	return extension;
}

static bool decode_ping(const struct wire_header *wire, struct span body,
			struct bus_message *message)
{
	struct bus_extension extension;
	struct bus_rumour rumour;

	message->rumour_count = be16toh(wire->rumour_count);
	message->rumours =
		(struct span){ body.data, (size_t)message->rumour_count * BUS_RUMOUR_BYTES };
	if (message->rumours.len > body.len)
		return false;
	for (unsigned i = 0; i < message->rumour_count; i++)
		if (!decode_rumour(message, i, &rumour))
			return false;

	struct span rest = message->extensions = span_skip(body, message->rumours.len);

	if (wire->message_flags & MESSAGE_EXTENDED)
		message->extension_count = be16toh(wire->extension_count);
	for (unsigned i = 0; i < message->extension_count; i++)
		if (!decode_extension(&rest, &extension))
			return false;
	return rest.len == 0;
}

static bool decode_publish(struct span body, struct bus_message *message)
{
	const struct wire_publish *wire = (const struct wire_publish *)body.data;

	if (body.len < sizeof(*wire) ||
	    body.len - sizeof(*wire) !=
		    (size_t)be32toh(wire->channel_len) + be32toh(wire->payload_len))
		return false;
	message->channel = (struct span){ body.data + sizeof(*wire), be32toh(wire->channel_len) };
	message->payload = span_skip(body, sizeof(*wire) + message->channel.len);
	return true;
}

static bool decode_update(struct span body, struct bus_message *message)
{
	const struct wire_update *wire = (const struct wire_update *)body.data;

	if (body.len != sizeof(*wire))
		return false;
	message->subject_epoch = be64toh(wire->epoch);
	message->subject_slots = wire->slots;
	return read_id(message->subject, wire->id);
}

static bool decode_module(struct span body, struct bus_message *message)
{
	const struct wire_module *wire = (const struct wire_module *)body.data;

	if (body.len < sizeof(*wire) || body.len - sizeof(*wire) != be32toh(wire->payload_len))
		return false;
	message->module_id = wire->id;
	message->module_type = wire->type;
	message->payload = span_skip(body, sizeof(*wire));
	return true;
}

static bool decode_brief(struct span bytes, struct bus_message *message)
{
	const struct wire_brief_header *wire = (const struct wire_brief_header *)bytes.data;

	message->header.type = BUS_MODULE;
	message->header.is_brief = true;
	return read_id(message->header.sender, wire->sender) &&
	       decode_module(span_skip(bytes, sizeof(*wire)), message);
}

bool bus_decode(struct span bytes, struct bus_message *message)
{
	const struct wire_header *wire = (const struct wire_header *)bytes.data;

	*message = (struct bus_message){ 0 };
	if (bytes.len < BUS_PREFIX_BYTES || bus_length(bytes.data) != bytes.len)
		return false;
	if (is_brief(bytes.data))
		return decode_brief(bytes, message);
	if (!decode_header(wire, &message->header))
		return false;

	struct span body = span_skip(bytes, sizeof(*wire));

	switch (message->header.type) {
	case BUS_PING:
	case BUS_PONG:
	case BUS_MEET:
		return decode_ping(wire, body, message);
	case BUS_FAIL:
		return body.len == CLUSTER_ID_DIGITS && read_id(message->subject, body.data);
	case BUS_PUBLISH:
	case BUS_PUBLISH_SHARD:
		return decode_publish(body, message);
	case BUS_UPDATE:
		return decode_update(body, message);
	case BUS_MODULE:
		return decode_module(body, message);
	default:
		return body.len == 0 || message->header.type >= BUS_TYPE_COUNT;
	}
}

static void append_bytes(struct buffer *out, const void *bytes, size_t len)
{
	buffer_append(out, (struct span){ bytes, len });
}

static void encode_header(const struct bus_message *message, struct buffer *out)
{
	const struct bus_header *header = &message->header;
	struct wire_header wire = {
		.signature = SIGNATURE,
		.version = htobe16(VERSION),
		.port = htobe16(header->port),
		.type = htobe16(header->type),
		.rumour_count = htobe16(message->rumour_count),
		.current_epoch = htobe64(header->current_epoch),
		.config_epoch = htobe64(header->config_epoch),
		.offset = htobe64(header->offset),
		.extension_count = htobe16(message->extension_count),
		.shrike_mark = SHRIKE_MARK,
		.shard_port = htobe16(header->shard_port),
		.shard_count = header->shard_count,
		.other_port = htobe16(header->other_port),
		.bus_port = htobe16(header->bus_port),
		.flags = htobe16(header->flags | FLAG_READS_EXTENSIONS),
		.down = !header->up,
		.message_flags = (header->paused ? MESSAGE_PAUSED : 0) |
				 (header->planned ? MESSAGE_PLANNED : 0) |
				 (bus_is_ping(header->type) ? MESSAGE_EXTENDED : 0),
	};

	span_copy(wire.sender, span_of(header->sender));
	span_copy(wire.primary, span_of(header->primary));
	span_copy(wire.ip, span_of(header->ip));
	memcpy(wire.slots, header->slots, SLOT_MAP_BYTES);
	append_bytes(out, &wire, sizeof(wire));
}

static void encode_brief_header(const struct bus_message *message, struct buffer *out)
{
	struct wire_brief_header wire = { BRIEF_SIGNATURE };

	span_copy(wire.sender, span_of(message->header.sender));
	append_bytes(out, &wire, sizeof(wire));
}

/* Returns how many bytes of the body it has left to the caller. */
static size_t encode_body(const struct bus_message *message, struct buffer *out)
{
	unsigned type = message->header.type;

	if (bus_is_ping(type)) {
		buffer_append(out, message->rumours);
		buffer_append(out, message->extensions);
	} else if (type == BUS_FAIL) {
		buffer_append(out, span_of(message->subject));
	} else if (type == BUS_UPDATE) {
		store_u64(buffer_extend(out, sizeof(uint64_t)), htobe64(message->subject_epoch));
		buffer_append(out, span_of(message->subject));
		append_bytes(out, message->subject_slots, SLOT_MAP_BYTES);
	} else if (type == BUS_MODULE) {
		struct wire_module wire = { message->module_id, htobe32(message->payload.len),
					    message->module_type };

		append_bytes(out, &wire, sizeof(wire));
		buffer_append(out, message->payload);
	} else if (type == BUS_PUBLISH || type == BUS_PUBLISH_SHARD) {
		struct wire_publish wire = { htobe32(message->channel.len),
					     htobe32(message->payload.len) };

		append_bytes(out, &wire, sizeof(wire));
		return message->channel.len + message->payload.len;
	}
	return 0;
}

void bus_encode(const struct bus_message *message, struct buffer *out)
{
	size_t start = out->len;

	(message->header.is_brief ? encode_brief_header : encode_header)(message, out);

	size_t left = encode_body(message, out);

	store_u32(out->data + start + offsetof(struct wire_header, length),
		  htobe32(out->len - start + left));
}

void bus_append_rumour(struct buffer *rumours, const struct bus_rumour *rumour)
{
	struct wire_rumour wire = {
		.ping_sent_s = htobe32(rumour->ping_sent_s),
		.pong_received_s = htobe32(rumour->pong_received_s),
		.port = htobe16(rumour->port),
		.bus_port = htobe16(rumour->bus_port),
		.flags = htobe16(rumour->flags),
		.other_port = htobe16(rumour->other_port),
	};

	span_copy(wire.id, span_of(rumour->id));
	span_copy(wire.ip, span_of(rumour->ip));
	append_bytes(rumours, &wire, sizeof(wire));
}

void bus_append_extension(struct buffer *extensions, struct bus_extension extension)
{
	/* A name needs its terminator. */
	size_t tail = extension.type == EXTENSION_FORGOTTEN ? sizeof(uint64_t)
							    : extension.type != EXTENSION_SHARD_ID;
	size_t length = roundup(sizeof(struct wire_extension) + extension.text.len + tail,
				EXTENSION_ALIGNMENT);
	struct wire_extension *wire = memset(buffer_extend(extensions, length), 0, length);
	char *end = span_copy((char *)(wire + 1), extension.text);

	wire->length = htobe32(length);
	wire->type = htobe16(extension.type);
	if (extension.type == EXTENSION_FORGOTTEN)
		store_u64(end, htobe64(extension.seconds));
}
