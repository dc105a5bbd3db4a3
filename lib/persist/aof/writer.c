/* The thread that follows the log, and appends it to the current file. */
#include <inttypes.h>
#include <unistd.h>

#include "persist/aof/state.h"

#define WRITE_BYTES (256 * KIB)
/* Under load the writer wakes by itself this often, which spares the lcores a system call. */
#define NAP_NS NS_PER_MS
#define IDLE_NS (100 * NS_PER_MS)
#define FSYNC_PERIOD_NS NS_PER_S
/* Of changes that cannot be made to wait. Beyond it, a rewrite is the cheaper way to catch up. */
#define LAG_BYTES_MAX (256 * MIB)

struct aof_settings aof_copy_settings(struct aof *aof)
{
	pthread_mutex_lock(&aof->mutex);

	struct aof_settings settings = aof->shared_settings;

	pthread_mutex_unlock(&aof->mutex);
	return settings;
}

void aof_fail(struct aof *aof, const char *action, int result)
{
	if (atomic_exchange(&aof->error, -result) != -result)
		logger_print(LOGGER_WARNING, "Cannot %s the AOF: %s. Writes are refused", action,
			     strerror(-result));
}

void aof_abandon(struct aof *aof)
{
	struct increment *increment = &aof->increment;

	aof->whole = false;
	aof->synced_offset = 0; /* The files that come next may hold another history. */
	if (increment->fd >= 0) {
		close(increment->fd);
		if (!increment->listed)
			unlinkat(aof->manifest.folder, increment->part.name, 0);
	}
	buffer_free(&increment->pending);
	*increment = (struct increment){ .fd = -1 };
	if (aof->rewrite.switched)
		aof_cancel_rewrite(aof);
}

/* What cannot be written stays pending, to be tried again. */
static bool write_pending(struct aof *aof)
{
	struct increment *increment = &aof->increment;
	struct span bytes = buffer_span(&increment->pending);
	int result = file_append(increment->fd, &increment->len, bytes);

	if (result) {
		aof_fail(aof, "write", result);
		if (ftruncate(increment->fd, (off_t)increment->len))
			logger_print(LOGGER_VERBOSE, "The AOF ends in part of a command for now");
		return false;
	}
	aof->total_bytes += bytes.len;
	increment->unsynced |= bytes.len > 0;
	increment->pending.len = 0;
	if (increment->pending.capacity > 4 * WRITE_BYTES)
		buffer_free(&increment->pending);
	return true;
}

/* A failed fsync may drop the pages and then succeed when tried again, so it ends the file. */
static void sync_written(struct aof *aof)
{
	struct increment *increment = &aof->increment;

	if (!increment->unsynced)
		return;
	increment->synced_ns = clock_monotonic_ns();
	increment->unsynced = false;
	if (fdatasync(increment->fd)) {
		aof_fail(aof, "sync", -errno);
		aof_abandon(aof);
	}
}

void aof_sync(struct aof *aof)
{
	if (write_pending(aof))
		sync_written(aof);
}

static void transcode(struct aof *aof, struct span records)
{
	struct increment *increment = &aof->increment;
	size_t start = increment->pending.len;

	if (increment->fd < 0 || records.len == 0)
		return;

	int64_t now_s = aof->policy.timestamps ? (int64_t)(clock_unix_ns() / NS_PER_S) : 0;

	if (now_s > increment->stamped_s)
		buffer_printf(&increment->pending, "#TS:%" PRId64 "\r\n", now_s);

	size_t stamped = increment->pending.len;

	if (records_to_resp(&increment->pending, records, RECORDS_FOR_DISK)) {
		increment->pending.len = start;
		aof_sync(aof);
		aof_fail(aof, "write", -ENOMEM);
		aof_abandon(aof);
	} else if (increment->pending.len == stamped) {
		increment->pending.len = start;
	} else {
		increment->stamped_s = now_s;
	}
}

/* The lcores mark a position before they append past it, so the marks are read after the log. */
static bool read_piece(struct aof *aof)
{
	uint64_t from = aof->reader.point.position;
	struct span records = log_read(aof_log(aof), &aof->reader).records;
	uint64_t cut = aof->rewrite.cut_position, last = aof->last_position;

	if (aof->replaced) {
		/* In this order, so that the old files never pass for the new data's. */
		aof_abandon(aof);
		aof->replaced = false;
		aof_cancel_rewrite(aof);
	}
	records.len = MIN(records.len, last - MIN(from, last));
	if (cut <= from + records.len) {
		transcode(aof, (struct span){ records.data, cut - from });
		aof_switch_increment(aof);
		transcode(aof, span_skip(records, cut - from));
	} else {
		transcode(aof, records);
	}
	return records.len;
}

static bool is_hopelessly_behind(struct aof *aof)
{
	return (aof->increment.pending.len || aof->following) &&
	       log_end(aof_log(aof)).position - aof->reader.point.position > LAG_BYTES_MAX;
}

/* Writes what the log has now, or as much as the disk takes. Returns whether there was any. */
static bool follow_log(struct aof *aof)
{
	uint64_t start = aof->reader.point.position, end = log_end(aof_log(aof)).position;

	if (aof->increment.fd >= 0 && is_hopelessly_behind(aof)) {
		logger_print(LOGGER_WARNING,
			     "The disk is too far behind: the AOF will be rewritten");
		aof_abandon(aof);
	}
	if (!write_pending(aof)) {
		/* The base of a rewrite has what this file lacks. */
		if (aof->rewrite.cut_position == POSITION_NONE && !aof->replaced)
			return false;
		aof_abandon(aof);
	}
	for (bool more = true; more;) {
		more = read_piece(aof) && aof->reader.point.position < end;
		if (more && aof->increment.pending.len < WRITE_BYTES)
			continue;
		if (!write_pending(aof))
			return false;
		aof->written = aof->reader.point;
		aof->written_position = aof->written.position;
	}
	return aof->reader.point.position != start;
}

static bool is_fsync_put_off(const struct aof *aof)
{
	return aof->policy.no_fsync_on_rewrite &&
	       (aof->rewrite.running || persist_of(aof->node)->saves.running);
}

static bool is_fsync_due(const struct aof *aof)
{
	if (aof->flush_position > aof->synced_position)
		return true;
	if (aof->policy.fsync == FSYNC_NO || is_fsync_put_off(aof))
		return false;
	return aof->policy.fsync == FSYNC_ALWAYS || aof->hurry_position > aof->synced_position ||
	       clock_monotonic_ns() - aof->increment.synced_ns >= FSYNC_PERIOD_NS;
}

/* One fsync serves every reply that waits: they pile up while the previous one runs. */
static void sync_and_publish(struct aof *aof)
{
	if (aof->whole && is_fsync_due(aof))
		sync_written(aof);
	if (!aof->whole)
		return;
	if (!aof->increment.unsynced) {
		aof->synced_offset = aof->written.offset;
		aof->synced_position = aof->written.position;
	}
	if (!aof->increment.unsynced || is_fsync_put_off(aof))
		aof_confirm(aof);
	if (aof->error && aof->increment.pending.len == 0) {
		aof->error = 0;
		logger_print(LOGGER_WARNING, "The AOF can be written again");
	}
}

static void wake(struct log_reader *reader)
{
	struct aof *aof = CONTAINER_OF(reader, struct aof, reader);

	if (atomic_exchange(&aof->asleep, false))
		sem_post(&aof->alarm);
}

static void attach(struct call *call, void *context)
{
	struct aof *aof = context;

	journal_open(call->node);
	aof->reader.wake = wake;
	log_attach(aof_log(aof), &aof->reader);
	aof->written = aof->reader.point;
	aof->written_position = aof->written.position;
	if (aof->whole && aof->written.db >= 0)
		aof_select(aof, aof->written.db);
	aof->replaced = false;
	aof->attached = true;
	aof_update_gate(aof);
	worker_schedule(call->worker, FEATURE_AOF, 0);
}

void aof_attach(struct aof *aof)
{
	task_run(&aof->task, CMD_FREEZE, attach, aof);
}

void aof_select(struct aof *aof, int db)
{
	struct buffer record = { 0 };

	record_write_select(&record, db);
	transcode(aof, buffer_span(&record));
	buffer_free(&record);
}

static void close_journal(struct call *call, UNUSED void *context)
{
	journal_close(call->node);
}

static void detach(struct aof *aof)
{
	follow_log(aof);
	aof_sync(aof);
	aof_abandon(aof);
	log_detach(aof_log(aof), &aof->reader);
	aof->attached = false;
	aof->error = 0;
	task_run(&aof->task, CMD_FREEZE, close_journal, NULL);
}

static void follow_setting(struct aof *aof)
{
	aof->policy = aof_copy_settings(aof);
	if (aof->policy.enabled == aof->attached)
		return;
	if (aof->rewrite.running)
		aof_cancel_rewrite(aof);
	else if (aof->attached)
		detach(aof);
	else
		aof_attach(aof);
}

static void rest(struct aof *aof, bool worked)
{
	if (worked && aof->policy.fsync != FSYNC_ALWAYS) {
		semaphore_wait_for(&aof->alarm, NAP_NS);
		return;
	}

	bool follows = aof->attached && aof->increment.pending.len == 0;

	atomic_exchange(&aof->asleep, follows);
	if (!follows || !log_has_more(aof_log(aof), &aof->reader))
		semaphore_wait_for(&aof->alarm, IDLE_NS);
	aof->asleep = false;
}

static void *run(void *argument)
{
	struct aof *aof = argument;

	mem_thread_start(0);
	while (!aof->stopping) {
		follow_setting(aof);

		bool worked = aof->attached && follow_log(aof);

		sync_and_publish(aof);
		aof_review_gate(aof);
		if (aof_tend_rewrite(aof))
			continue;
		mem_publish();
		rest(aof, worked);
	}
	if (aof->attached)
		detach(aof);
	return NULL;
}

void aof_start_writer(struct aof *aof)
{
	pthread_mutex_lock(&aof->mutex);
	if (!aof->stopping) {
		aof->thread = thread_start("shrike-aof", run, aof);
		aof->has_thread = true;
	}
	pthread_mutex_unlock(&aof->mutex);
}

void aof_stop_writer(struct aof *aof)
{
	pthread_mutex_lock(&aof->mutex);
	aof->stopping = true;
	pthread_mutex_unlock(&aof->mutex);
	sem_post(&aof->alarm);
	if (aof->has_thread)
		pthread_join(aof->thread, NULL);
}
