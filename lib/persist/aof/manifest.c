#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/config.h"
#include "persist/aof/manifest.h"
#include "resp/resp.h"

#define SUFFIX ".manifest"

void manifest_add(struct manifest *manifest, const struct part *part)
{
	int64_t *last = part->kind == PART_BASE ? &manifest->last_base : &manifest->last_increment;

	manifest->parts = mem_realloc(manifest->parts, (manifest->count + 1) * sizeof(*part));
	manifest->parts[manifest->count++] = *part;
	if (part->kind != PART_HISTORY)
		*last = MAX(*last, part->sequence);
}

const struct part *manifest_last(const struct manifest *manifest, enum part_kind kind)
{
	for (size_t i = manifest->count; i > 0; i--)
		if (manifest->parts[i - 1].kind == kind)
			return &manifest->parts[i - 1];
	return NULL;
}

static bool lists(const struct manifest *manifest, const char *name)
{
	for (size_t i = 0; i < manifest->count; i++)
		if (strcmp(manifest->parts[i].name, name) == 0)
			return true;
	return false;
}

struct part manifest_next_part(struct manifest *manifest, enum part_kind kind, const char *suffix)
{
	int64_t *last = kind == PART_BASE ? &manifest->last_base : &manifest->last_increment;
	struct part part = { .kind = kind };

	do {
		part.sequence = ++*last;
		snprintf(part.name, sizeof(part.name), "%s.%" PRId64 ".%s", manifest->prefix,
			 part.sequence, suffix);
	} while (lists(manifest, part.name));
	return part;
}

/* A line is names and values in turn. Names that we do not know are from a newer Redis. */
static const char *read_part(const struct span *words, uint32_t count, struct part *part)
{
	for (uint32_t i = 0; i + 1 < count; i += 2) {
		struct span value = words[i + 1];

		if (span_is(words[i], "file") && value.len <= NAME_MAX)
			span_copy(part->name, value);
		else if (span_is(words[i], "seq") && !integer_parse(value, &part->sequence))
			part->sequence = 0;
		else if (span_is(words[i], "type") && value.len == 1)
			part->kind = (enum part_kind)value.data[0];
	}
	if (count % 2 || !*part->name || part->sequence < 1 || part->sequence > INT64_MAX / 2)
		return "expected `file NAME seq NUMBER type LETTER`";
	if (strchr(part->name, '/'))
		return "a file's name cannot be a path";
	if (part->kind != PART_BASE && part->kind != PART_INCREMENT && part->kind != PART_HISTORY)
		return "the type is not b, i or h";
	return NULL;
}

/* Returns what is wrong with it, or NULL. */
static const char *read_line(struct manifest *manifest, struct span line)
{
	struct part part = { 0 };
	uint32_t count = 0;
	struct span *words = resp_split_line(line, &count);
	const char *fault = words ? read_part(words, count, &part) : "unbalanced quotes";

	mem_free(words);
	if (fault)
		return fault;
	if (lists(manifest, part.name))
		return "the file is listed twice";
	if (part.kind == PART_BASE && manifest->last_base)
		return "a second base";
	if (part.kind == PART_INCREMENT && part.sequence <= manifest->last_increment)
		return "the numbers do not increase";
	manifest_add(manifest, &part);
	return NULL;
}

static int read_lines(struct manifest *manifest, struct span text, const char *path,
		      struct buffer *error)
{
	struct config_line line;

	for (unsigned number = 1; config_text_next(&text, &line); number++) {
		const char *fault = line.content.len ? read_line(manifest, line.content) : NULL;

		if (fault)
			return config_refuse(error, "%s:%u: %s", path, number, fault);
	}
	if (!manifest->last_base && !manifest->last_increment)
		return config_refuse(error, "%s: it lists no files", path);
	return 0;
}

int manifest_open(struct manifest *manifest, const char *folder, const char *prefix,
		  struct buffer *error)
{
	struct buffer path = { 0 }, text = { 0 };
	int fd = folder_open(folder);

	*manifest = (struct manifest){ .folder = MAX(fd, -1), .prefix = prefix };
	buffer_printf(&path, "%s/%s" SUFFIX, folder, prefix);

	int result = fd < 0 ? fd : config_text_load(path.data, &text);

	if (result == -ENOENT)
		result = 0;
	else if (result)
		buffer_printf(error, "%s: %s", path.data, strerror(-result));
	else
		result = read_lines(manifest, buffer_span(&text), path.data, error);
	buffer_free(&path);
	buffer_free(&text);
	return result;
}

void manifest_close(struct manifest *manifest)
{
	if (manifest->folder >= 0)
		close(manifest->folder);
	mem_free(manifest->parts);
	*manifest = (struct manifest){ .folder = -1 };
}

int manifest_make_folder(struct manifest *manifest, const char *folder)
{
	if (manifest->folder >= 0)
		return 0;
	if (mkdir(folder, 0755))
		return -errno;

	int parent = folder_open(".");
	int result = parent < 0 ? parent : file_sync(parent);

	if (parent >= 0)
		close(parent);
	if (!result)
		result = folder_open(folder);
	manifest->folder = MAX(result, -1);
	return MIN(result, 0);
}

static void format_parts(const struct manifest *manifest, enum part_kind kind, struct buffer *text)
{
	for (size_t i = 0; i < manifest->count; i++) {
		const struct part *part = &manifest->parts[i];

		if (part->kind != kind)
			continue;
		buffer_append(text, SPAN("file "));
		config_append_word(text, span_of(part->name));
		buffer_printf(text, " seq %" PRId64 " type %c\n", part->sequence, kind);
	}
}

int manifest_save(const struct manifest *manifest)
{
	struct buffer text = { 0 };
	struct draft draft;
	char temporary[NAME_MAX + 1];

	format_parts(manifest, PART_BASE, &text);
	format_parts(manifest, PART_HISTORY, &text);
	format_parts(manifest, PART_INCREMENT, &text);
	snprintf(temporary, sizeof(temporary), "temp-%s" SUFFIX, manifest->prefix);

	int result = draft_open(&draft, manifest->folder, temporary);

	if (!result)
		result = draft_append(&draft, buffer_span(&text));
	if (!result)
		result = draft_sync(&draft);
	if (!result)
		result = draft_place(&draft, temporary + strlen("temp-"));
	draft_discard(&draft);
	buffer_free(&text);
	return result;
}

static void close_file(void *fd)
{
	close((int)(intptr_t)fd);
}

void manifest_purge(struct manifest *manifest, struct background *reaper)
{
	size_t kept = 0, count = manifest->count;

	for (size_t i = 0; i < count; i++) {
		const struct part *part = &manifest->parts[i];

		if (part->kind != PART_HISTORY) {
			manifest->parts[kept++] = *part;
			continue;
		}

		/* Freeing a large file's blocks is slow, and happens at its last close. */
		int fd = openat(manifest->folder, part->name, O_RDONLY | O_CLOEXEC);

		unlinkat(manifest->folder, part->name, 0);
		if (fd >= 0)
			background_run(reaper, close_file, (void *)(intptr_t)fd);
	}
	manifest->count = kept;
	/* If this fails, the lines name files that are gone, which does no harm. */
	if (kept < count)
		manifest_save(manifest);
}
