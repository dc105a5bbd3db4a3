/* Finding the files, loading them, and going on from where they end. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "persist/aof/state.h"

/*
 * Before Redis 7 there was one file, beside the folder. It becomes the base: first in the manifest,
 * and then by moving, so a crash may leave it listed and not yet moved.
 */
static bool has_single_file(const struct aof *aof, const struct manifest *manifest)
{
	return file_length(AT_FDCWD, aof->file_name) >= 0 &&
	       (manifest->count == 0 ||
		(manifest->count == 1 && strcmp(manifest->parts[0].name, aof->file_name) == 0 &&
		 file_length(manifest->folder, aof->file_name) == -ENOENT));
}

static void list_single_file(const struct aof *aof, struct manifest *manifest)
{
	struct part base = { PART_BASE, 1 };

	memcpy(base.name, aof->file_name, sizeof(base.name));
	if (manifest->count == 0)
		manifest_add(manifest, &base);
}

/* Returns the folder that the parts are in through `folder`. */
static int open_listing(const struct aof *aof, struct manifest *manifest, int *folder,
			struct buffer *error)
{
	int result = manifest_open(manifest, aof->folder_name, aof->file_name, error);

	*folder = manifest->folder;
	if (!result && has_single_file(aof, manifest)) {
		list_single_file(aof, manifest);
		*folder = AT_FDCWD;
	}
	return result;
}

static void blame(const struct aof *aof, int folder, const struct part *part, const char *cause,
		  struct buffer *error)
{
	if (folder != AT_FDCWD)
		buffer_printf(error, "%s/", aof->folder_name);
	buffer_printf(error, "%s: %s", part->name, cause);
}

int64_t aof_find(struct node *node, struct buffer *error)
{
	const struct aof *aof = aof_of(node);
	struct manifest manifest;
	int folder;
	int64_t total = open_listing(aof, &manifest, &folder, error);

	if (total == 0 && manifest.count == 0)
		total = -ENOENT;
	for (size_t i = 0; total >= 0 && i < manifest.count; i++) {
		const struct part *part = &manifest.parts[i];
		int64_t len = part->kind == PART_HISTORY ? 0 : file_length(folder, part->name);

		if (len < 0)
			blame(aof, folder, part, strerror((int)-len), error);
		total = len < 0 ? -EINVAL : total + len;
	}
	manifest_close(&manifest);
	return total;
}

static bool starts_with_image(int fd)
{
	char magic[5];

	return pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
	       (!memcmp(magic, "REDIS", sizeof(magic)) || !memcmp(magic, "VALKE", sizeof(magic)));
}

static int cut_tail(int folder, const char *name, uint64_t offset, uint64_t len,
		    struct buffer *cause)
{
	int fd = openat(folder, name, O_WRONLY | O_CLOEXEC);
	int result = fd < 0 || ftruncate(fd, (off_t)offset) ? -errno : file_sync(fd);

	if (fd >= 0)
		close(fd);
	if (result)
		return config_refuse(cause, "cannot remove its tail: %s", strerror(-result));
	logger_print(LOGGER_WARNING,
		     "%s has an incomplete tail: it is truncated at offset %" PRIu64
		     ", which drops %" PRIu64 " bytes",
		     name, offset, len - offset);
	return 0;
}

/* Whether the bytes after the last whole command may be dropped. */
static int judge_tail(struct aof *aof, const struct replay_end *end, uint64_t len, bool last,
		      struct buffer *cause)
{
	struct aof_settings settings = aof_copy_settings(aof);

	if (*end->damage) {
		if (last && len - end->offset <= (uint64_t)settings.corrupt_tail_bytes_max)
			return 0;
		return config_refuse(cause, "at offset %" PRIu64 ": %s", end->damage_offset,
				     end->damage);
	}
	if (last && settings.load_truncated)
		return 0;
	return config_refuse(cause, "at offset %" PRIu64 ": unexpected end of file, and %s",
			     end->offset,
			     last ? "aof-load-truncated is off" : "other files follow it");
}

static int load_contents(struct aof *aof, int fd, const struct part *part, struct replay_end *end,
			 struct buffer *cause)
{
	if (part->kind == PART_BASE && starts_with_image(fd)) {
		int64_t len = persist_load_image(aof->node, fd, true, cause);

		if (len < 0)
			return (int)len;
		end->offset = len;
	}
	return aof_replay(aof, fd, part->name, end, cause);
}

static int load_part(struct aof *aof, int folder, const struct part *part, bool last,
		     struct buffer *error)
{
	int fd = openat(folder, part->name, O_RDONLY | O_CLOEXEC);
	int64_t len = fd < 0 ? -errno : file_length(folder, part->name);
	struct replay_end end = { 0 };
	struct buffer cause = { 0 };
	int result = len < 0 ? config_refuse(&cause, "%s", strerror((int)-len))
			     : load_contents(aof, fd, part, &end, &cause);

	if (!result && end.offset < (uint64_t)len &&
	    !(result = judge_tail(aof, &end, len, last, &cause)))
		result = cut_tail(folder, part->name, end.offset, len, &cause);
	if (cause.len)
		blame(aof, folder, part, cause.data, error);
	if (fd >= 0)
		close(fd);
	buffer_free(&cause);
	return result;
}

int aof_load(struct node *node, struct buffer *error)
{
	struct aof *aof = aof_of(node);
	struct manifest manifest;
	int folder;

	pthread_mutex_lock(&aof->files_mutex);

	int result = open_listing(aof, &manifest, &folder, error);
	const struct part *base = manifest_last(&manifest, PART_BASE);
	const struct part *last = manifest_last(&manifest, PART_INCREMENT);

	if (!result && base)
		result = load_part(aof, folder, base, !last, error);
	for (size_t i = 0; !result && i < manifest.count; i++)
		if (manifest.parts[i].kind == PART_INCREMENT)
			result = load_part(aof, folder, &manifest.parts[i],
					   &manifest.parts[i] == last, error);
	manifest_close(&manifest);
	pthread_mutex_unlock(&aof->files_mutex);
	return result;
}

static int adopt_single_file(struct aof *aof)
{
	struct manifest *manifest = &aof->manifest;
	int result = manifest_make_folder(manifest, aof->folder_name);

	list_single_file(aof, manifest);
	if (result || (result = manifest_save(manifest)) || (result = file_sync(manifest->folder)))
		return result;
	if (renameat(AT_FDCWD, aof->file_name, manifest->folder, aof->file_name))
		return -errno;
	logger_print(LOGGER_NOTICE, "%s has moved to %s, as the base", aof->file_name,
		     aof->folder_name);
	return 0;
}

static int reopen_files(struct aof *aof)
{
	struct manifest *manifest = &aof->manifest;
	int result = has_single_file(aof, manifest) ? adopt_single_file(aof) : 0;

	if (result)
		return result;
	manifest_purge(manifest, NULL);

	const struct part *last = manifest_last(manifest, PART_INCREMENT);

	if (!last)
		return aof_open_increment(aof, true);

	int fd = openat(manifest->folder, last->name, O_WRONLY | O_CLOEXEC);
	off_t len = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);

	/* A process that was killed may have left some of it in memory only. */
	aof->increment =
		(struct increment){ fd, *last, .listed = true, .unsynced = true, .len = len };
	return len < 0 ? -errno : 0;
}

static int continue_files(struct aof *aof, struct buffer *error)
{
	int result = manifest_open(&aof->manifest, aof->folder_name, aof->file_name, error);

	if (result)
		return result;
	result = reopen_files(aof);
	if (result)
		return config_refuse(error, "%s: %s", aof->folder_name, strerror(-result));
	aof_measure(aof);
	aof->whole = true;
	aof_attach(aof);
	return 0;
}

int aof_resume(struct node *node, bool loaded, struct buffer *error)
{
	struct aof *aof = aof_of(node);
	int result = loaded ? continue_files(aof, error) : 0;

	if (result)
		return result;
	if (!loaded && aof_copy_settings(aof).enabled)
		aof_ask_for_rewrite(aof);
	aof_start_writer(aof);
	while (aof_is_rewriting(node))
		if (!task_pause(node))
			return -ECANCELED;
	if (aof->rewrite_failures)
		return config_refuse(error, "%s: cannot write the first files; the log says why",
				     aof->folder_name);
	return 0;
}

int aof_flush(struct node *node)
{
	struct aof *aof = aof_of(node);
	uint64_t position = log_end(aof_log(aof)).position;

	aof->flush_position = position;
	sem_post(&aof->alarm);
	while (aof_copy_settings(aof).enabled ? !aof_is_synced(node, position) : aof->attached) {
		if (persist_lacks_data(node))
			return -EBUSY;
		if (aof->error || (!aof->whole && aof->rewrite_failures && !aof_is_rewriting(node)))
			return -EIO;
		if (!task_pause(node))
			return -ECANCELED;
	}
	return 0;
}
