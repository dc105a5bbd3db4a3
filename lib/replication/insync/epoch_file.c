/* One number on disk: that the node is guarded, and in which epoch its data was last current. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "replication/insync/state.h"

#define PATH_BYTES_MAX 48
#define PREFIX "data-epoch "

struct save {
	char path[PATH_BYTES_MAX];
	uint64_t epoch;
};

static void name_file(const struct node *node, char path[PATH_BYTES_MAX])
{
	snprintf(path, PATH_BYTES_MAX, "shrike-%" PRId64 ".epoch", node->identity.port);
}

static bool parse(struct span text, uint64_t *epoch)
{
	struct config_line line;
	size_t len = strlen(PREFIX);

	return config_text_next(&text, &line) && line.content.len > len &&
	       memcmp(line.content.data, PREFIX, len) == 0 &&
	       integer_parse_unsigned(span_skip(line.content, len), epoch);
}

int epoch_file_load(struct node *node, struct buffer *error)
{
	char path[PATH_BYTES_MAX];
	struct buffer text = { 0 };

	name_file(node, path);

	int result = config_text_load(path, &text);

	if (!result && !parse(buffer_span(&text), &insync_of(node)->saved_epoch))
		result = -EBADMSG;
	buffer_free(&text);
	if (!result || result == -ENOENT)
		return 0;
	return config_refuse(error, "Cannot read %s: %s. Remove it to start as a new member.", path,
			     strerror(-result));
}

static void write_file(void *argument)
{
	struct save *save = argument;
	struct buffer text = { 0 };
	int result;

	buffer_printf(&text, PREFIX "%" PRIu64 "\n", save->epoch);
	if (save->epoch)
		result = config_text_save(save->path, buffer_span(&text));
	else
		result = unlink(save->path) ? -errno : 0;
	if (result)
		logger_print(LOGGER_WARNING, "Cannot update %s: %s", save->path, strerror(-result));
	buffer_free(&text);
	mem_free(save);
}

void epoch_file_save(struct node *node, uint64_t epoch)
{
	struct insync *state = insync_of(node);
	struct save *save = mem_alloc(sizeof(*save));

	name_file(node, save->path);
	save->epoch = state->saved_epoch = epoch;
	background_run(state->saver, write_file, save);
}
