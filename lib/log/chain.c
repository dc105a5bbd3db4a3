#include <pthread.h>

#include "base/spinlock.h"
#include "log/log.h"

#define SEGMENT_BYTES (32 * KIB - sizeof(struct blob))
/* A longer append is copied before the lock is taken, into a segment of its own. */
#define SHARED_APPEND_BYTES_MAX (4 * KIB)

struct log_segment {
	struct log_segment *next;
	struct log_point start, end; /* the last segment's end is the log's */
	struct blob *bytes;
};

struct log {
	/*
	 * An append moves the position, the offset and the database together, which one atomic add
	 * cannot. The lock is in the same cache line as they are, and is held for one short copy.
	 */
	struct spinlock lock;
	struct log_point end;
	_Atomic uint64_t end_position;
	struct log_segment *last;
	size_t held_bytes;
	size_t shared_bytes; /* the size of the last segment, or 0 if one append owns it */

	_Alignas(CACHE_LINE_BYTES) pthread_mutex_t readers_mutex; /* guards the rest; taken first */
	struct log_segment *first;
	struct log_segment *history; /* the first segment since log_restart() */
	LIST_HEAD(, log_reader) readers;
};

static void add_segment(struct log *log, struct blob *bytes)
{
	struct log_segment *segment = mem_alloc(sizeof(*segment));

	*segment = (struct log_segment){ .start = log->end, .bytes = bytes };
	if (log->last) {
		log->last->end = log->end;
		log->last->next = segment;
	}
	log->last = segment;
	log->held_bytes += bytes->len;
}

static void free_segments(struct log_segment *segment, const struct log_segment *until)
{
	for (struct log_segment *next; segment != until; segment = next) {
		next = segment->next;
		blob_release(segment->bytes);
		mem_free(segment);
	}
}

struct log *log_create(void)
{
	struct log *log = mem_zalloc_aligned(sizeof(*log));

	log->end.db = -1;
	pthread_mutex_init(&log->readers_mutex, NULL);
	add_segment(log, blob_create(0));
	log->first = log->history = log->last;
	return log;
}

void log_destroy(struct log *log)
{
	free_segments(log->first, NULL);
	mem_free(log);
}

static void copy_in(struct log *log, struct span records)
{
	size_t used = log->end.position - log->last->start.position;

	if (UNLIKELY(log->last->bytes->len - used < records.len)) {
		/* Between long appends a whole segment would be mostly waste, so start small. */
		size_t len = MIN(8 * log->shared_bytes, SEGMENT_BYTES);

		log->shared_bytes = MAX(len, records.len);
		add_segment(log, blob_create(log->shared_bytes));
		used = 0;
	}
	span_copy(log->last->bytes->data + used, records);
	log->end.position += records.len;
}

static NOINLINE void select_database(struct log *log, int db)
{
	struct buffer record = { 0 };
	size_t resp_len = record_write_select(&record, db);

	copy_in(log, buffer_span(&record));
	log->end.offset += resp_len;
	log->end.db = db;
	buffer_free(&record);
}

static NOINLINE void select_again_locally(struct log *log)
{
	struct buffer select = { 0 }, local = { 0 };

	record_write_select(&select, log->end.db);
	record_write_local(&local, buffer_span(&select));
	copy_in(log, buffer_span(&local));
	buffer_free(&select);
	buffer_free(&local);
}

struct log_point log_append(struct log *log, const struct log_entry *entry)
{
	struct blob *own =
		entry->records.len > SHARED_APPEND_BYTES_MAX ? blob_from(entry->records) : NULL;

	spinlock_take(&log->lock);
	if (UNLIKELY(entry->first_db != log->end.db) && entry->first_db >= 0)
		select_database(log, entry->first_db);
	if (UNLIKELY(own)) {
		add_segment(log, own);
		log->shared_bytes = 0;
		log->end.position += own->len;
	} else {
		copy_in(log, entry->records);
	}
	if (UNLIKELY(entry->local) && log->end.db >= 0)
		select_again_locally(log);
	log->end.offset += entry->resp_len;
	if (entry->last_db >= 0)
		log->end.db = entry->last_db;

	struct log_point end = log->end;

	atomic_store_explicit(&log->end_position, end.position, memory_order_release);
	spinlock_release(&log->lock);
	return end;
}

struct log_point log_end(struct log *log)
{
	spinlock_take(&log->lock);

	struct log_point end = log->end;

	spinlock_release(&log->lock);
	return end;
}

struct log_point log_start(struct log *log)
{
	pthread_mutex_lock(&log->readers_mutex);

	struct log_point start = log->history->start;

	pthread_mutex_unlock(&log->readers_mutex);
	return start;
}

struct log_point log_forget_database(struct log *log)
{
	spinlock_take(&log->lock);
	log->end.db = -1;

	struct log_point end = log->end;

	spinlock_release(&log->lock);
	return end;
}

void log_restart(struct log *log, uint64_t offset, int db)
{
	pthread_mutex_lock(&log->readers_mutex);
	spinlock_take(&log->lock);
	add_segment(log, blob_create(0));
	log->end.offset = offset;
	log->end.db = db;
	log->last->start = log->end;
	log->history = log->last;
	spinlock_release(&log->lock);
	pthread_mutex_unlock(&log->readers_mutex);
}

static void add_reader(struct log *log, struct log_reader *reader, struct log_segment *segment,
		       struct log_point point)
{
	reader->segment = segment;
	reader->point = point;
	reader->needed = segment->start.position;
	LIST_INSERT_HEAD(&log->readers, reader, link);
}

void log_attach(struct log *log, struct log_reader *reader)
{
	pthread_mutex_lock(&log->readers_mutex);
	spinlock_take(&log->lock);
	add_reader(log, reader, log->last, log->end);
	spinlock_release(&log->lock);
	pthread_mutex_unlock(&log->readers_mutex);
}

/* Where a segment ends for now, and the one after it if that is final. */
static struct log_point end_of(struct log *log, const struct log_segment *segment,
			       struct log_segment **next)
{
	spinlock_take(&log->lock);

	struct log_point end = segment->next ? segment->end : log->end;

	*next = segment->next;
	spinlock_release(&log->lock);
	return end;
}

static struct span records_between(const struct log_segment *segment, uint64_t from, uint64_t to)
{
	return (struct span){ segment->bytes->data + (from - segment->start.position), to - from };
}

int log_attach_at(struct log *log, struct log_reader *reader, uint64_t offset)
{
	struct log_segment *segment, *next;
	struct log_point end;

	pthread_mutex_lock(&log->readers_mutex);
	for (segment = log->history; (end = end_of(log, segment, &next)).offset < offset && next;)
		segment = next;

	struct log_point point = { segment->start.position, segment->start.offset, -1 };

	for (struct record record; point.offset < offset && point.position < end.position;) {
		ASSERT(record_read(records_between(segment, point.position, end.position), &record,
				   NULL, 0) == 0);
		point.position += record.len;
		point.offset += record.resp_len;
	}
	if (point.offset == offset)
		add_reader(log, reader, segment, point);
	pthread_mutex_unlock(&log->readers_mutex);
	return point.offset == offset ? 0 : -ERANGE;
}

void log_detach(struct log *log, struct log_reader *reader)
{
	pthread_mutex_lock(&log->readers_mutex);
	LIST_REMOVE(reader, link);
	pthread_mutex_unlock(&log->readers_mutex);
	reader->segment = NULL;
}

struct log_piece log_read(struct log *log, struct log_reader *reader)
{
	struct log_segment *next;
	uint64_t from = reader->point.position;

	while ((reader->point = end_of(log, reader->segment, &next)).position == from && next)
		reader->segment = next;
	reader->needed = reader->segment->start.position;
	return (struct log_piece){ reader->segment->bytes,
				   records_between(reader->segment, from, reader->point.position) };
}

bool log_has_more(const struct log *log, const struct log_reader *reader)
{
	return atomic_load_explicit(&log->end_position, memory_order_acquire) !=
	       reader->point.position;
}

void log_wake(struct log *log)
{
	struct log_reader *reader;

	pthread_mutex_lock(&log->readers_mutex);
	LIST_FOREACH(reader, &log->readers, link)
		reader->wake(reader);
	pthread_mutex_unlock(&log->readers_mutex);
}

size_t log_trim(struct log *log, size_t backlog_bytes)
{
	uint64_t needed = UINT64_MAX;
	const struct log_reader *reader;

	pthread_mutex_lock(&log->readers_mutex);
	LIST_FOREACH(reader, &log->readers, link)
		needed = MIN(needed, reader->needed);
	spinlock_take(&log->lock);

	/* Segments before the last one never change, so they can be walked without the lock. */
	struct log_segment *last = log->last, *dropped = log->first;
	struct log_point end = log->end;
	size_t freed_bytes = 0;

	spinlock_release(&log->lock);
	for (; log->first != last && log->first->start.position < needed &&
	       log->first->end.position <= needed;
	     log->first = log->first->next) {
		if (log->first == log->history) {
			/* Local records take room and no offset. */
			if (MAX(end.offset - log->first->end.offset,
				end.position - log->first->end.position) < backlog_bytes)
				break;
			log->history = log->first->next;
		}
		freed_bytes += log->first->bytes->len;
	}

	const struct log_segment *kept = log->first;

	spinlock_take(&log->lock);

	size_t held_bytes = log->held_bytes -= freed_bytes;

	spinlock_release(&log->lock);
	pthread_mutex_unlock(&log->readers_mutex);
	free_segments(dropped, kept);
	return held_bytes;
}
