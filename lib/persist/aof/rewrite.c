/*
 * A rewrite. Its snapshot's cut is a position in the log, where the writer starts a new file. Once
 * the snapshot is on the disk as the new base, the manifest drops everything before that file.
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "persist/aof/state.h"

#define RETRY_DOUBLINGS_MAX 6

void aof_ask_for_rewrite(struct aof *aof)
{
	aof->rewrite_started_ns = clock_monotonic_ns();
	aof->rewrites_asked++;
	sem_post(&aof->alarm);
}

static void fail_rewrite(struct aof *aof, int result)
{
	if (!aof->rewrite.failure)
		aof->rewrite.failure = result;
	snapshot_fail(&aof->rewrite.image.snapshot, result);
}

void aof_cancel_rewrite(struct aof *aof)
{
	if (aof->rewrite.running)
		fail_rewrite(aof, -ECANCELED);
}

/* It is then unknown which manifest a crash would leave, so nothing more is acknowledged. */
static int sync_folder(struct aof *aof)
{
	int result = file_sync(aof->manifest.folder);

	if (result && aof->attached) {
		aof_fail(aof, "sync the folder of", result);
		aof_abandon(aof);
	}
	return result;
}

int aof_open_increment(struct aof *aof, bool listed)
{
	struct manifest *manifest = &aof->manifest;
	struct part part = manifest_next_part(manifest, PART_INCREMENT, "incr.aof");
	int fd =
		openat(manifest->folder, part.name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	if (fd < 0)
		return -errno;
	if (listed) {
		/* The file's name must be on the disk before a manifest that lists it. */
		int result = file_sync(manifest->folder);

		manifest_add(manifest, &part);
		if (result || (result = manifest_save(manifest))) {
			manifest->count--;
			unlinkat(manifest->folder, part.name, 0);
			close(fd);
			return result;
		}
	}
	if (aof->increment.fd >= 0)
		close(aof->increment.fd);
	buffer_free(&aof->increment.pending);
	aof->increment = (struct increment){ .fd = fd, .part = part, .listed = listed };
	return listed ? sync_folder(aof) : 0;
}

void aof_switch_increment(struct aof *aof)
{
	struct rewrite *rewrite = &aof->rewrite;

	rewrite->cut_position = POSITION_NONE;
	if (rewrite->failure)
		return;
	/* Only the last file may ever be found cut off. */
	aof_sync(aof);
	if (aof->increment.pending.len)
		aof_abandon(aof);

	int result = aof_open_increment(aof, aof->whole);

	if (result) {
		fail_rewrite(aof, result);
		return;
	}
	rewrite->switched = true;
	if (rewrite->cut_db >= 0)
		aof_select(aof, rewrite->cut_db);
}

void aof_measure(struct aof *aof)
{
	uint64_t total = 0;

	for (size_t i = 0; i < aof->manifest.count; i++) {
		int64_t len = file_length(aof->manifest.folder, aof->manifest.parts[i].name);

		total += MAX(len, 0);
	}
	aof->total_bytes = aof->rewritten_bytes = total;
}

/* Lists the new base and the current file, with all the others as history. */
static int replace_manifest(struct aof *aof, const struct part *base)
{
	struct manifest *old = &aof->manifest, next = *old;

	next.parts = NULL;
	next.count = 0;
	for (size_t i = 0; i < old->count - aof->increment.listed; i++) {
		manifest_add(&next, &old->parts[i]);
		next.parts[i].kind = PART_HISTORY;
	}
	manifest_add(&next, base);
	if (aof->increment.fd >= 0)
		manifest_add(&next, &aof->increment.part);

	int result = manifest_save(&next);

	mem_free(result ? next.parts : old->parts);
	if (!result) {
		*old = next;
		aof->increment.listed = aof->increment.fd >= 0;
	}
	return result;
}

static int commit(struct aof *aof)
{
	struct part base = manifest_next_part(&aof->manifest, PART_BASE,
					      aof->rewrite.as_image ? "base.rdb" : "base.aof");

	aof_sync(aof);
	if (aof->rewrite.failure || aof->increment.pending.len)
		return aof->error ? -aof->error : -ECANCELED;

	int result = draft_place(&aof->rewrite.draft, base.name);

	if (result || (result = sync_folder(aof)) || (result = replace_manifest(aof, &base))) {
		unlinkat(aof->manifest.folder, base.name, 0);
		return result;
	}
	if ((result = sync_folder(aof)))
		return result;
	pthread_mutex_lock(&aof->files_mutex);
	manifest_purge(&aof->manifest, aof->node->keyspace->reaper);
	pthread_mutex_unlock(&aof->files_mutex);
	aof_measure(aof);
	aof->whole = aof->attached;
	return 0;
}

static void report(struct aof *aof, int result)
{
	uint64_t started_ns = aof->rewrite_started_ns, now_ns = clock_monotonic_ns();

	if (result == -ECANCELED) {
		logger_print(LOGGER_NOTICE, "An AOF rewrite was called off");
		return;
	}
	aof->last_rewrite_s = (int64_t)((now_ns - started_ns) / NS_PER_S);
	if (result) {
		aof->rewrite.retry_ns =
			now_ns + (NS_PER_S << MIN(aof->rewrite_failures, RETRY_DOUBLINGS_MAX));
		logger_print(LOGGER_WARNING, "Cannot rewrite the AOF: %s", strerror(-result));
	} else {
		logger_print(LOGGER_NOTICE, "Background AOF rewrite finished successfully");
	}
	aof->rewrite_failures = result ? aof->rewrite_failures + 1 : 0;
}

static void finish(struct aof *aof, int result)
{
	struct rewrite *rewrite = &aof->rewrite;

	if (!result)
		result = commit(aof);
	rewrite->running = rewrite->switched = false;
	rewrite->cut_position = POSITION_NONE;
	draft_discard(&rewrite->draft);
	if (!aof->whole)
		aof_abandon(aof);
	report(aof, result);
	aof_review_gate(aof);
	pthread_mutex_lock(&aof->mutex);
	aof->rewrites_answered = MAX(aof->rewrites_answered, rewrite->request);
	pthread_mutex_unlock(&aof->mutex);
}

/* Unless changes are going to the files, someone else may have replaced them or `dir`. */
static int open_files(struct aof *aof)
{
	struct buffer error = { 0 };
	char name[NAME_MAX + 1];
	int result = 0;

	if (!aof->whole) {
		manifest_close(&aof->manifest);
		result = manifest_open(&aof->manifest, aof->folder_name, aof->file_name, &error);
	}
	if (result)
		logger_print(LOGGER_WARNING, "%s", error.data);
	else
		result = manifest_make_folder(&aof->manifest, aof->folder_name);
	buffer_free(&error);
	snprintf(name, sizeof(name), "temp-%.*s.base", NAME_MAX - 16, aof->file_name);
	return result ? result : draft_open(&aof->rewrite.draft, aof->manifest.folder, name);
}

static void start(struct aof *aof)
{
	struct rewrite *rewrite = &aof->rewrite;

	rewrite->request = aof->rewrites_asked;
	rewrite->failure = 0;
	aof->rewrite_count++;

	int result = open_files(aof);

	if (result) {
		finish(aof, result);
		return;
	}
	rewrite->running = true;
	rewrite->as_image = aof_copy_settings(aof).rdb_base;
	aof_request_base(aof);
}

static bool is_due(const struct aof *aof)
{
	const struct persist *persist = persist_of(aof->node);
	uint64_t total = aof->total_bytes, before = MAX(aof->rewritten_bytes, 1);

	if (!aof->attached || clock_monotonic_ns() < aof->rewrite.retry_ns ||
	    persist_lacks_data(aof->node))
		return false;
	return !aof->whole ||
	       (aof->policy.rewrite_percent && total > (uint64_t)aof->policy.rewrite_bytes_min &&
		total * 100 / before >= 100 + (uint64_t)aof->policy.rewrite_percent &&
		!persist->shutdowns.pending);
}

bool aof_tend_rewrite(struct aof *aof)
{
	struct rewrite *rewrite = &aof->rewrite;

	if (rewrite->running) {
		int result = rewrite->result;

		if (rewrite->request <= aof->rewrites_answered)
			aof_cancel_rewrite(aof);
		if (result == -EINPROGRESS || (!result && rewrite->cut_position != POSITION_NONE))
			return false;
		finish(aof, rewrite->failure ? rewrite->failure : result);
		return true;
	}
	if (aof->node->stopping || aof_copy_settings(aof).enabled != aof->attached)
		return false;
	if (!aof_is_rewriting(aof->node) && is_due(aof))
		aof_ask_for_rewrite(aof);
	if (aof_is_rewriting(aof->node))
		start(aof);
	return false;
}
