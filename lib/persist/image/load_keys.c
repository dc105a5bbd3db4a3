/* A parcel's keys, into the side keyspace. A batch is read first, so that its misses overlap. */
#include <sched.h>

#include "persist/image/load.h"

/* A batch ends early once it has this many bytes. */
#define BATCH_BYTES_MAX (8 * KIB)
/* Below this a slot's share of the keys varies too much to prepare for. */
#define RESERVED_KEYS_MIN 8

void record_free(struct record *record)
{
	if (record->value.entry)
		key_delete(&record->value);
	buffer_free(&record->name_text.expanded);
	buffer_free(&record->string_text.expanded);
}

static void fail_at(const struct parcel *parcel, const char *at, const char *cause)
{
	load_fail_reading(parcel->load, parcel->offset + (at - parcel->bytes.data), cause);
}

/* A time that is not positive would read as none. */
static int64_t expiry_from(int64_t stored_ms)
{
	return stored_ms == -1 ? EXPIRY_NONE : MAX(stored_ms, 1);
}

static void read_opcode(struct rdb_reader *reader, struct record *record, unsigned version)
{
	switch (rdb_read_unsigned(reader, 1)) {
	case RDB_EXPIRY_MS:
		record->expiry_ms = expiry_from(rdb_read_signed(reader, 8));
		break;
	case RDB_EXPIRY_S:
		record->expiry_ms = expiry_from(rdb_read_signed(reader, 4) * MS_PER_S);
		break;
	case RDB_IDLE:
		record->idle_s = (int64_t)rdb_read_length(reader);
		break;
	case RDB_FREQUENCY:
		record->frequency = (int64_t)rdb_read_unsigned(reader, 1);
		break;
	case RDB_SELECT:
		record->db = rdb_read_length(reader);
		break;
	default: /* the splitter has dealt with it */
		reader->at--;
		rdb_frame_record(&(struct rdb_frame){ 0 }, reader, version);
	}
}

/* The record's `db` is that of the one before. Returns whether there is now a key to store. */
static ALWAYS_INLINE bool read_record(struct rdb_decoder *decoder, struct rdb_reader *reader,
				      struct record *record, bool large)
{
	record->expiry_ms = EXPIRY_NONE;
	record->idle_s = record->frequency = -1;
	while (rdb_left(reader) && (uint8_t)*reader->at >= RDB_FIRST_OPCODE)
		read_opcode(reader, record, decoder->version);
	if (!rdb_left(reader))
		return false;
	record->start = reader->at;

	unsigned kind = rdb_read_unsigned(reader, 1);

	record->name = rdb_read_text(reader, &record->name_text);
	record->hash = hash_key(record->name);
	record->is_string = kind == RDB_STRING && !large;
	if (record->is_string)
		record->string = rdb_read_string(reader, &record->string_text);
	else
		rdb_decode_value(decoder, reader, kind, &record->value);
	return !reader->error && (record->is_string || record->value.entry);
}

void parcel_read_large(struct parcel *parcel)
{
	struct rdb_decoder decoder = { &parcel->load->limits, parcel->load->version,
				       .may_refuse = true };
	struct rdb_reader reader = rdb_reader_of(parcel->large_bytes);

	read_record(&decoder, &reader, &parcel->large, true);
	if (reader.error)
		fail_at(parcel, reader.failed_at, reader.error);
	rdb_decoder_free(&decoder);
}

static struct shelf *shelf_of(const struct image_load *load, const struct record *record)
{
	return &keyspace_database(load->side, record->db)->shelves[hash_slot(record->hash)];
}

static void take_slot(struct image_load *load, const struct record *record)
{
	while (load->side->lcore_count > 1 &&
	       atomic_exchange_explicit(&load->busy[hash_slot(record->hash)], true,
					memory_order_acquire))
		sched_yield();
	if (UNLIKELY(load->node->many_numa_nodes))
		mem_place(load->node->slots[hash_slot(record->hash)].numa_node);
}

static void release_slot(struct image_load *load, const struct record *record)
{
	if (load->side->lcore_count > 1)
		atomic_store_explicit(&load->busy[hash_slot(record->hash)], false,
				      memory_order_release);
}

static void prepare_table(struct image_load *load, const struct record *record)
{
	struct table *table = &shelf_of(load, record)->table;

	take_slot(load, record);
	if (UNLIKELY(!table->buckets)) {
		size_t share = load->expected_keys[record->db] / SLOT_COUNT;

		if (share >= RESERVED_KEYS_MIN)
			table_reserve(table, share);
	}
	table_prefetch_bucket(table, record->hash);
	release_slot(load, record);
}

static void store(struct worker *worker, const struct parcel *parcel, struct record *record)
{
	struct image_load *load = parcel->load;
	struct key key;

	take_slot(load, record);
	key_find(&key, load->side, worker->index, record->db, record->name, record->hash);
	key.access = access_restored(&load->node->access, worker->now_ms, record->idle_s,
				     record->frequency);
	if (UNLIKELY(key.entry)) {
		fail_at(parcel, record->start, "a database has the same key twice");
	} else if (record->is_string) {
		key_set_string(&key, record->string, record->expiry_ms);
	} else {
		if (record->expiry_ms != EXPIRY_NONE)
			key_set_expiry(&record->value, record->expiry_ms);
		key_move(&key, &record->value);
	}
	release_slot(load, record);
}

static bool drop_if_expired(const struct worker *worker, struct image_load *load,
			    struct record *record)
{
	if (record->expiry_ms == EXPIRY_NONE || record->expiry_ms >= worker->now_ms ||
	    load->options.keep_expired)
		return false;
	if (record->value.entry)
		key_delete(&record->value);
	load->keys_expired++;
	return true;
}

static size_t read_batch(struct worker *worker, struct parcel *parcel)
{
	struct loader *loader = worker->state[FEATURE_IMAGE];
	struct rdb_reader *reader = &parcel->reader;
	const char *enough = reader->at + MIN(rdb_left(reader), BATCH_BYTES_MAX);
	struct image_load *load = parcel->load;
	size_t count = 0;

	loader->decoder.limits = &load->limits;
	loader->decoder.version = load->version;
	loader->decoder.may_refuse = true;
	while (count < LOAD_BATCH_KEYS && reader->at < enough) {
		struct record *record = &loader->batch[count];

		record->db = parcel->db;
		if (read_record(&loader->decoder, reader, record, false) &&
		    !drop_if_expired(worker, load, record)) {
			prefetch_line(shelf_of(load, record));
			count++;
		}
		parcel->db = record->db;
	}
	if (reader->error)
		fail_at(parcel, reader->failed_at, reader->error);
	return count;
}

bool parcel_store_some(struct worker *worker, struct parcel *parcel)
{
	struct record *batch = ((struct loader *)worker->state[FEATURE_IMAGE])->batch;
	struct image_load *load = parcel->load;

	if (UNLIKELY(reserve_is_low()))
		fail_at(parcel, parcel->reader.at, rdb_no_memory);
	if (load->result)
		return false;

	size_t count = read_batch(worker, parcel);

	for (size_t i = 0; i < count; i++)
		prepare_table(load, &batch[i]);
	for (size_t i = 0; i < count; i++) {
		store(worker, parcel, &batch[i]);
		if (UNLIKELY(batch[i].value.entry))
			key_delete(&batch[i].value);
	}
	if (rdb_left(&parcel->reader))
		return true;
	if (parcel->large.value.entry && !drop_if_expired(worker, load, &parcel->large))
		store(worker, parcel, &parcel->large);
	return false;
}
