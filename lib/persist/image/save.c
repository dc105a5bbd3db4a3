/* A snapshot's output as an RDB image. */
#include "commands/eviction/eviction.h"
#include "commands/server/server.h"
#include "persist/image/state.h"

static struct image_save *save_of(struct snapshot *snapshot)
{
	return CONTAINER_OF(snapshot, struct image_save, snapshot);
}

static void write_aux(struct buffer *out, const char *name, struct span value)
{
	const struct rdb_encoder encoder = { .out = out };

	rdb_write_unsigned(out, RDB_AUX, 1);
	rdb_write_string(&encoder, span_of(name));
	rdb_write_string(&encoder, value);
}

void image_save_aux(struct image_save *save, const char *name, struct span value)
{
	write_aux(&save->aux, name, value);
}

static void select_database(UNUSED struct snapshot *snapshot, unsigned db, struct buffer *out)
{
	rdb_write_unsigned(out, RDB_SELECT, 1);
	rdb_write_length(out, db);
}

static void write_head(struct image_save *save, struct buffer *out)
{
	char digits[INTEGER_TEXT_MAX];

	rdb_write_magic(&(struct rdb_encoder){ out, save->version });
	write_aux(out, "redis-ver", SPAN(REDIS_VERSION));
	write_aux(out, "redis-bits", SPAN("64"));
	write_aux(out, "ctime", integer_text(digits, save->cut_ms / MS_PER_S));
	write_aux(out, "used-mem", integer_text(digits, (int64_t)mem_used()));
	buffer_append(out, buffer_span(&save->aux));
}

/* The databases' keys are mingled, so all their sizes come first. */
static void write_sizes(const struct keyspace *keyspace, struct buffer *out)
{
	for (unsigned db = 0; db < keyspace->database_count; db++) {
		struct database_totals totals = keyspace_totals(keyspace, db);

		if (!totals.keys)
			continue;
		select_database(NULL, db, out);
		rdb_write_unsigned(out, RDB_SIZES, 1);
		rdb_write_length(out, totals.keys);
		rdb_write_length(out, totals.expiring);
	}
}

static void note_settings(struct image_save *save, const struct call *call)
{
	int policy = ((const struct eviction *)call_state(call, FEATURE_EVICTION))->policy;

	save->compress = images_of(call->node)->compress;
	save->checksum = images_of(call->node)->checksum;
	save->access = call->node->access;
	save->by_recency = policy == EVICT_VOLATILE_LRU || policy == EVICT_ALLKEYS_LRU ||
			   save->access.by_writes_only;
	save->cut_ms = call->now_ms;
}

/* Flushed values count until they are freed, which the census can rule out for expiring fields. */
static unsigned traits_of(const struct keyspace *keyspace)
{
	for (unsigned db = 0; db < keyspace->database_count; db++)
		if (keyspace_totals(keyspace, db).timed)
			return object_traits_in_use();
	return object_traits_in_use() & ~TRAIT_FIELD_EXPIRY;
}

static int begin(struct snapshot *snapshot, struct call *call, struct buffer *out)
{
	struct image_save *save = save_of(snapshot);
	struct buffer functions = { 0 };
	int result = save->ops->begin(save, call);

	if (result)
		return result;
	note_settings(save, call);
	image_encode_functions(call->node,
			       &(struct rdb_encoder){ &functions, .compress = save->compress });
	if (save->functions_only)
		snapshot->keys_total = 0;
	save->version = rdb_version_for(snapshot->keys_total ? traits_of(call->node->keyspace) : 0,
					functions.len, save->newest, &save->cause);
	if (save->version) {
		write_head(save, out);
		buffer_append(out, buffer_span(&functions));
		if (snapshot->keys_total)
			write_sizes(call->node->keyspace, out);
	}
	buffer_free(&functions);
	return save->version ? 0 : -ENOTSUP;
}

static void encode(struct snapshot *snapshot, const struct entry *entry, struct buffer *out)
{
	const struct image_save *save = save_of(snapshot);
	const struct rdb_encoder encoder = { out, save->version, save->compress,
					     save->newest <= RDB_REDIS_7_0 };

	if (entry->expires) {
		rdb_write_unsigned(out, RDB_EXPIRY_MS, 1);
		rdb_write_unsigned(out, entry_expiry_ms(entry), 8);
	}
	if (save->access.by_frequency) {
		rdb_write_unsigned(out, RDB_FREQUENCY, 1);
		rdb_write_unsigned(out, access_frequency(&save->access, entry, save->cut_ms), 1);
	} else if (save->by_recency) {
		/* Not from the cut: reads since then have moved some entries' times past it. */
		rdb_write_unsigned(out, RDB_IDLE, 1);
		rdb_write_length(out, access_idle_s(entry, (int64_t)(clock_unix_ns() / NS_PER_MS)));
	}
	rdb_encode_entry(&encoder, entry, true);
}

static int write_bytes(struct snapshot *snapshot, struct span bytes)
{
	struct image_save *save = save_of(snapshot);

	if (save->checksum)
		save->crc = rdb_checksum(save->crc, bytes);
	return save->ops->write(save, bytes);
}

static void end(struct snapshot *snapshot, int result)
{
	struct image_save *save = save_of(snapshot);
	char tail[1 + RDB_CHECKSUM_BYTES] = { (char)RDB_END };

	if (save->checksum)
		store_u64(tail + 1, rdb_checksum(save->crc, (struct span){ tail, 1 }));
	if (!result)
		result = save->ops->write(save, (struct span){ tail, sizeof(tail) });
	buffer_free(&save->aux);
	save->ops->end(save, result);
}

void image_save_request(struct node *node, struct image_save *save,
			const struct image_save_ops *ops)
{
	static const struct snapshot_ops snapshot_ops = { begin, select_database, encode,
							  write_bytes, end };

	*save = (struct image_save){ .ops = ops, .newest = RDB_NEWEST };
	snapshot_request(node, &save->snapshot, &snapshot_ops);
}
