#include "types/set/records.h"

#include "base/cell.h"

/* About what a small cell adds by rounding its size up. */
#define ROUNDING_BYTES 1

static size_t record_size(const char *record)
{
	struct span value = record_value(record);

	return value.data + value.len - record;
}

static void write_expiry(char *record, int64_t expiry_ms)
{
	ASSERT(expiry_ms >> 8 * RECORD_EXPIRY_BYTES == 0);
	memcpy(record + RECORD_EXPIRY_OFFSET, &expiry_ms, RECORD_EXPIRY_BYTES);
}

static char *record_create(struct span name, const struct span *value, int64_t expiry_ms)
{
	bool timed = expiry_ms != EXPIRY_NONE, is_long = name.len >= RECORD_LONG;
	size_t head = 1 + (timed ? RECORD_DEADLINE_BYTES : 0) + (is_long ? sizeof(uint32_t) : 0);
	char *record =
		cell_alloc(head + name.len + (value ? varint_size(value->len) + value->len : 0));

	*record = (char)((timed ? RECORD_TIMED : 0) | (value ? RECORD_PAIRED : 0) |
			 MIN(name.len, RECORD_LONG));
	if (timed)
		write_expiry(record, expiry_ms);
	if (is_long) {
		ASSERT(name.len <= UINT32_MAX);
		store_u32(record + head - sizeof(uint32_t), name.len);
	}

	char *end = span_copy(record + head, name);

	if (value)
		span_copy(varint_put(end, value->len), *value);
	return record;
}

static void record_free(void *record)
{
	cell_free(record, record_size(record));
}

static void release(struct records *records, char *record)
{
	if (record_is_timed(record))
		deadlines_remove(&records->deadlines, record);
	records->bytes -= record_size(record);
	record_free(record);
}

static bool overwrite(struct records *records, char *record, struct span value, int64_t expiry_ms)
{
	struct span old = record_value(record);

	if (old.len != value.len || record_is_timed(record) != (expiry_ms != EXPIRY_NONE))
		return false;
	if (old.data != value.data)
		span_copy((char *)old.data, value);
	if (expiry_ms != record_expiry_ms(record)) {
		write_expiry(record, expiry_ms);
		deadlines_update(&records->deadlines, record);
	}
	return true;
}

void records_put(struct records *records, uint64_t hash, char *old, struct span name,
		 const struct span *value, int64_t expiry_ms)
{
	if (old && value && overwrite(records, old, *value, expiry_ms))
		return;

	char *record = record_create(name, value, expiry_ms);

	records->bytes += record_size(record);
	if (record_is_timed(record))
		deadlines_add(&records->deadlines, record);
	if (old) {
		table_replace(&records->table, hash, old, record, false);
		release(records, old);
	} else {
		table_insert(&records->table, hash, record, false, record_name);
	}
}

void records_remove(struct records *records, uint64_t hash, char *record)
{
	table_remove(&records->table, hash, record, record_name);
	release(records, record);
}

static void destroy(struct object *object)
{
	struct records *records = CONTAINER_OF(object, struct records, object);

	table_clear(&records->table, record_free);
	deadlines_clear(&records->deadlines);
	mem_free(records);
}

static struct object *copy(const struct object *object)
{
	const struct records *source = CONTAINER_OF(object, struct records, object);
	struct records *records = records_create(source->table.count);
	struct table_iterator iterator = table_iterate(&source->table);

	for (const char *record; (record = table_next(&iterator));) {
		struct span name = record_name(record), value = record_value(record);

		records_put(records, hash_bytes(name), NULL, name,
			    *record & RECORD_PAIRED ? &value : NULL, record_expiry_ms(record));
	}
	return &records->object;
}

static size_t memory(const struct object *object)
{
	const struct records *records = CONTAINER_OF(object, struct records, object);

	return sizeof(*records) + table_memory(&records->table) + records->bytes +
	       (size_t)records->table.count * ROUNDING_BYTES +
	       records->deadlines.capacity * sizeof(struct deadline);
}

static void *compact_record(void *deadlines, void *record)
{
	char *moved = cell_compact(record, record_size(record));

	if (moved != record && record_is_timed(moved))
		deadlines_update(deadlines, moved);
	return moved;
}

static uint64_t compact(struct object *object, uint64_t cursor, uint64_t *moves)
{
	struct records *records = CONTAINER_OF(object, struct records, object);

	return table_relocate(&records->table, cursor, compact_record, &records->deadlines, moves);
}

struct records *records_create(size_t count)
{
	static const struct object_ops ops = { destroy, copy, memory, compact };
	struct records *records = mem_alloc(sizeof(*records));

	*records = (struct records){ .object.ops = &ops };
	table_reserve(&records->table, count);
	return records;
}
