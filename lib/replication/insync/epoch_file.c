/*
 * One number on disk: that the node is guarded, and in which epoch its data was last current. A
 * mark beside the config file says the first again, for a node that loses all of `dir`.
 */
#include <inttypes.h>
#include <unistd.h>

#include "replication/insync/state.h"

#define PREFIX "data-epoch "
#define GROUP_PREFIX "group " /* in a cluster, each shard counts its own epochs */
#define MARK_TEXT "# The node is in a group with lossless failover, and serves only when elected.\n"

struct save {
	struct buffer path;
	struct buffer text; /* none removes the file */
	const char *advice;
};

static struct buffer epoch_path(const struct node *node)
{
	struct buffer path = { 0 };

	buffer_printf(&path, "shrike-%" PRId64 ".epoch", node_main_port(node));
	return path;
}

static struct buffer mark_path(const struct node *node)
{
	struct buffer path = { 0 };

	buffer_printf(&path, "%s.member-%" PRId64, config_path(node->config), node_main_port(node));
	return path;
}

static bool take_number(struct span *text, const char *prefix, uint64_t *number)
{
	struct config_line line;
	size_t len = strlen(prefix);

	return config_text_next(text, &line) && line.content.len > len &&
	       memcmp(line.content.data, prefix, len) == 0 &&
	       integer_parse_unsigned(span_skip(line.content, len), number);
}

static bool parse(struct span text, struct insync *state)
{
	bool has_epoch = take_number(&text, PREFIX, &state->saved_epoch);

	take_number(&text, GROUP_PREFIX, &state->saved_group);
	return has_epoch;
}

int epoch_file_load(struct node *node, struct buffer *error)
{
	struct buffer path = epoch_path(node), mark = mark_path(node), text = { 0 };
	int result = config_text_load(path.data, &text);

	insync_of(node)->is_marked = *config_path(node->config) && access(mark.data, F_OK) == 0;
	if (!result && !parse(buffer_span(&text), insync_of(node)))
		result = -EBADMSG;
	if (result == -ENOENT)
		result = 0;
	else if (result)
		result = config_refuse(error,
				       "Cannot read %s: %s. Remove it to start as a new member.",
				       path.data, strerror(-result));
	buffer_free(&path);
	buffer_free(&mark);
	buffer_free(&text);
	return result;
}

static void write_file(void *argument)
{
	struct save *save = argument;
	int result;

	if (save->text.len)
		result = config_text_save(save->path.data, buffer_span(&save->text));
	else
		result = unlink(save->path.data) && errno != ENOENT ? -errno : 0;
	if (result)
		logger_print(LOGGER_WARNING, "Cannot update %s: %s%s", save->path.data,
			     strerror(-result), save->advice);
	buffer_free(&save->path);
	buffer_free(&save->text);
	mem_free(save);
}

void epoch_file_save(struct node *node, uint64_t epoch, uint64_t group)
{
	struct save *save = mem_alloc(sizeof(*save));

	*save = (struct save){ .path = epoch_path(node), .advice = "" };
	if (epoch)
		buffer_printf(&save->text, PREFIX "%" PRIu64 "\n", epoch);
	if (epoch && group)
		buffer_printf(&save->text, GROUP_PREFIX "%" PRIu64 "\n", group);
	insync_of(node)->saved_epoch = epoch;
	background_run(insync_of(node)->saver, write_file, save);
}

void member_mark_save(struct node *node, bool is_member)
{
	insync_of(node)->is_marked = is_member;
	if (!*config_path(node->config))
		return;

	struct save *save = mem_alloc(sizeof(*save));

	*save = (struct save){ .path = mark_path(node), .advice = "" };
	if (is_member) {
		buffer_append(&save->text, SPAN(MARK_TEXT));
		save->advice = ". If `dir` may be lost in a restart, raise voter-wait";
	}
	background_run(insync_of(node)->saver, write_file, save);
}
