/* Splitting an image into parcels as it arrives, and the records that are not about one key. */
#include <inttypes.h>

#include "persist/image/load.h"

#define PARCEL_BYTES (64 * KIB)
#define LARGE_RECORD_BYTES (128 * KIB)
/* A database's declared size is believed only as far as the bytes bear it out. */
#define KEY_BYTES_MIN 8
#define EXPECTED_KEYS_MAX_UNSEEN (UINT64_C(1) << 24)

static void sum(struct image_load *load, size_t len)
{
	struct splitter *splitter = &load->splitter;

	if (load->checksum)
		splitter->crc =
			rdb_checksum(splitter->crc, (struct span){ splitter->bytes.data, len });
}

/* Sends the settled bytes, the last `large_len` of which are one key's. */
static void send_parcel(struct image_load *load, size_t large_len)
{
	struct splitter *splitter = &load->splitter;
	struct parcel *parcel = mem_alloc(sizeof(*parcel));
	struct span small = { splitter->bytes.data, splitter->settled - large_len };

	*parcel = (struct parcel){ .load = load,
				   .bytes = splitter->bytes,
				   .offset = splitter->offset,
				   .reader = rdb_reader_of(small),
				   .db = splitter->first_db,
				   .large_bytes = { small.data + small.len, large_len } };
	if (!splitter->whole)
		sum(load, splitter->settled);
	splitter->bytes = (struct buffer){ 0 };
	buffer_reserve(&splitter->bytes, PARCEL_BYTES + PARCEL_BYTES / 4);
	buffer_append(&splitter->bytes, span_skip(buffer_span(&parcel->bytes), splitter->settled));
	splitter->offset += splitter->settled;
	splitter->framed -= splitter->settled;
	splitter->settled = 0;
	splitter->first_db = splitter->db;
	load_send(parcel, splitter->db);
}

static uint64_t offset_of(const struct splitter *splitter, const char *at)
{
	return splitter->offset + (at - splitter->bytes.data);
}

static void read_aux(const struct image_load *load, struct rdb_reader *reader)
{
	struct rdb_text name_text = { 0 }, value_text = { 0 };
	struct span name = rdb_read_string(reader, &name_text);
	struct span value = rdb_read_string(reader, &value_text);

	if (!reader->error && load->options.ops->aux)
		load->options.ops->aux(load->options.owner, name, value);
	buffer_free(&name_text.expanded);
	buffer_free(&value_text.expanded);
}

static void read_select(struct image_load *load, struct rdb_reader *reader, uint64_t offset)
{
	uint64_t db = rdb_read_length(reader);

	if (db < load->side->database_count)
		load->splitter.db = db;
	else if (load->node->clustered)
		load_fail(load, offset,
			  "it has database %" PRIu64 ", but a cluster has only database 0", db);
	else
		load_fail(load, offset, "it has database %" PRIu64 ", but `databases` is %u", db,
			  load->side->database_count);
}

static void read_sizes(struct image_load *load, struct rdb_reader *reader)
{
	uint64_t declared = rdb_read_length(reader);
	uint64_t total_bytes = images_of(load->node)->total_bytes;

	load->expected_keys[load->splitter.db] =
		MIN(declared, total_bytes ? total_bytes / KEY_BYTES_MIN : EXPECTED_KEYS_MAX_UNSEEN);
}

static void read_end(struct image_load *load, struct rdb_reader *reader, uint64_t offset)
{
	struct splitter *splitter = &load->splitter;

	sum(load, reader->at - splitter->bytes.data);
	splitter->whole = true;

	/* The oldest versions have none, and zero means that none was computed. */
	uint64_t stored = rdb_left(reader) ? rdb_read_unsigned(reader, RDB_CHECKSUM_BYTES) : 0;

	if (load->checksum && stored && stored != splitter->crc)
		load_fail(load, offset + 1, "the checksum is wrong");
}

static void refuse_module(struct image_load *load, struct rdb_reader *reader, uint64_t offset)
{
	char name[RDB_MODULE_NAME_BYTES + 1];

	rdb_module_name(name, rdb_read_length(reader));
	load_fail(load, offset,
		  "it has data of the module type '%s', and modules are not supported", name);
}

static NOINLINE void read_other(struct image_load *load, struct span record)
{
	uint64_t offset = offset_of(&load->splitter, record.data);
	struct rdb_reader reader = rdb_reader_of(record);

	switch (rdb_read_unsigned(&reader, 1)) {
	case RDB_AUX:
		read_aux(load, &reader);
		break;
	case RDB_FUNCTION:
		buffer_append(&load->splitter.functions, record);
		break;
	case RDB_SELECT:
		read_select(load, &reader, offset);
		break;
	case RDB_SIZES:
		read_sizes(load, &reader);
		break;
	case RDB_END:
		read_end(load, &reader, offset);
		break;
	case RDB_MODULE:
	case RDB_MODULE_DRAFT:
		rdb_read_string(&reader, NULL);
		refuse_module(load, &reader, offset);
		break;
	case RDB_MODULE_AUX:
		refuse_module(load, &reader, offset);
		break;
	default:
		break;
	}
	if (reader.error)
		load_fail(load, offset, "%s", reader.error);
}

static void read_magic(struct image_load *load)
{
	struct splitter *splitter = &load->splitter;
	struct rdb_reader reader = rdb_reader_of(buffer_span(&splitter->bytes));

	load->version = rdb_read_magic(&reader);
	if (!load->version) {
		load_fail(load, 0, "it is not in the RDB format");
	} else if (!rdb_version_is_known(load->version)) {
		load_fail(load, 0, "RDB version %u is newer than this server", load->version);
	} else {
		sum(load, RDB_MAGIC_BYTES);
		buffer_drop(&splitter->bytes, RDB_MAGIC_BYTES);
		splitter->offset = RDB_MAGIC_BYTES;
	}
}

static bool describes_next_key(unsigned kind)
{
	return kind == RDB_EXPIRY_MS || kind == RDB_EXPIRY_S || kind == RDB_IDLE ||
	       kind == RDB_FREQUENCY;
}

/* Returns false if the next record is not all there. */
static bool split_record(struct image_load *load)
{
	struct splitter *splitter = &load->splitter;
	struct span record = span_skip(buffer_span(&splitter->bytes), splitter->framed);
	struct rdb_reader reader = rdb_reader_of(record);

	rdb_frame_record(&splitter->frame, &reader, load->version);
	if (UNLIKELY(reader.error)) {
		if (reader.error != rdb_cut_off)
			load_fail(load, offset_of(splitter, reader.failed_at), "%s", reader.error);
		return false;
	}

	unsigned kind = (uint8_t)*record.data;
	size_t start = splitter->settled;

	record.len = reader.at - record.data;
	splitter->framed += record.len;
	if (describes_next_key(kind))
		return true;
	splitter->settled = splitter->framed;
	if (UNLIKELY(kind >= RDB_FIRST_OPCODE || kind == RDB_MODULE || kind == RDB_MODULE_DRAFT))
		read_other(load, record);
	else if (UNLIKELY(record.len >= LARGE_RECORD_BYTES))
		send_parcel(load, splitter->settled - start);
	return true;
}

/* Returns how many of the bytes were the image's. */
static size_t split(struct image_load *load, struct span bytes)
{
	struct splitter *splitter = &load->splitter;

	if (buffer_try_reserve(&splitter->bytes, bytes.len)) {
		load_fail_reading(load, splitter->offset, rdb_no_memory);
		return bytes.len;
	}
	buffer_append(&splitter->bytes, bytes);
	if (!load->version && splitter->bytes.len >= RDB_MAGIC_BYTES)
		read_magic(load);
	while (load->version && !load->result && !splitter->whole && split_record(load))
		continue;
	if (splitter->whole) {
		bytes.len -= splitter->bytes.len - splitter->framed;
		splitter->bytes.len = splitter->framed;
	}
	if (!load->result && (splitter->whole || splitter->settled >= PARCEL_BYTES / 2))
		send_parcel(load, 0);
	return bytes.len;
}

enum image_progress image_load_push(struct image_load *load, struct span *bytes)
{
	size_t offered = bytes->len;

	while (bytes->len && !load->result && !load->splitter.whole) {
		struct span piece = { bytes->data, MIN(bytes->len, PARCEL_BYTES) };

		*bytes = span_skip(*bytes, split(load, piece));
	}
	loading_advance(load->node, offered - bytes->len);
	if (load->result)
		return IMAGE_FAILED;
	return load->splitter.whole ? IMAGE_WHOLE : IMAGE_PARTIAL;
}
