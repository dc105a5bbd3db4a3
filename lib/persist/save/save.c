/* One save, from its request to the file's new name. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "persist/image/image.h"
#include "persist/save/save.h"

struct saving {
	struct image_save image;
	struct node *node;
	struct save_order order;
	uint64_t epoch, changes;
	int folder;
	struct draft draft;
	char name[NAME_MAX + 1];
};

static struct saving *saving_of(struct image_save *image)
{
	return CONTAINER_OF(image, struct saving, image);
}

static uint64_t count_changes(const struct node *node)
{
	uint64_t changes = 0;

	for (unsigned i = 0; i < node->worker_count; i++)
		changes += counter_read(&node->workers[i]->lcore_counters.changes);
	return changes;
}

uint64_t save_unsaved_changes(const struct node *node)
{
	uint64_t saved = persist_of(node)->saves.saved_changes, changes = count_changes(node);

	return changes - MIN(saved, changes);
}

static void mark_saved(struct node *node, uint64_t changes)
{
	struct saves *saves = &persist_of(node)->saves;

	saves->saved_changes = changes;
	saves->saved_ns = clock_monotonic_ns();
	saves->saved_unix_s = (int64_t)(clock_unix_ns() / NS_PER_S);
}

void save_mark_clean(struct node *node)
{
	mark_saved(node, count_changes(node));
}

static bool is_cancelled(const struct saving *saving)
{
	return saving->order.in_background &&
	       saving->epoch != persist_of(saving->node)->saves.epoch;
}

static int begin(struct image_save *image, struct call *call)
{
	struct saving *saving = saving_of(image);

	saving->changes = count_changes(call->node);
	memcpy(saving->name, persist_of(call->node)->saves.file_name, sizeof(saving->name));
	image_save_aux(image, "aof-base", SPAN("0"));
	history_save_aux(image, call);
	return persist_lacks_data(call->node) ? -EBUSY : 0;
}

static int open_draft(struct saving *saving)
{
	char name[NAME_MAX];

	saving->folder = folder_open(".");
	snprintf(name, sizeof(name), "temp-%d.rdb", getpid());
	return saving->folder < 0 ? saving->folder
				  : draft_open(&saving->draft, saving->folder, name);
}

static int write_bytes(struct image_save *image, struct span bytes)
{
	struct saving *saving = saving_of(image);

	if (is_cancelled(saving))
		return -ECANCELED;

	int result = saving->draft.fd < 0 ? open_draft(saving) : 0;

	return result ? result : draft_append(&saving->draft, bytes);
}

static int commit(struct saving *saving)
{
	int result = draft_sync(&saving->draft);

	if (!result)
		result = draft_place(&saving->draft, saving->name);
	return result ? result : file_sync(saving->folder);
}

static void report(const struct saving *saving, int result)
{
	struct node *node = saving->node;
	struct saves *saves = &persist_of(node)->saves;

	if (result == -ECANCELED || result == -EBUSY) {
		logger_print(LOGGER_NOTICE, "A save was called off");
		return;
	}
	if (result) {
		logger_print(LOGGER_WARNING, "Cannot save %s: %s", saving->name,
			     result == -ENOTSUP && saving->image.cause ? saving->image.cause
								       : strerror(-result));
	} else {
		mark_saved(node, saving->changes);
		logger_print(LOGGER_NOTICE, "DB saved on disk: %" PRIu64 " keys in %s",
			     saving->image.snapshot.keys_total, saving->name);
	}
	if (!result || saving->order.in_background)
		persist_restrict(node, REFUSE_AFTER_SAVE, result);
	if (saving->order.in_background)
		saves->last_duration_s =
			(int64_t)((clock_monotonic_ns() - saves->started_ns) / NS_PER_S);
}

static void end(struct image_save *image, int result)
{
	struct saving *saving = saving_of(image);
	struct saves *saves = &persist_of(saving->node)->saves;

	if (!result)
		result = commit(saving);
	draft_discard(&saving->draft);
	if (saving->folder >= 0)
		close(saving->folder);
	report(saving, result);
	saves->in_background -= saving->order.in_background;
	saves->running--;
	if (saving->order.done)
		saving->order.done(saving->order.context, result);
	mem_free(saving);
}

void save_request(struct node *node, struct save_order order)
{
	static const struct image_save_ops ops = { begin, write_bytes, end };
	struct saves *saves = &persist_of(node)->saves;
	struct saving *saving = mem_alloc(sizeof(*saving));

	*saving = (struct saving){
		.node = node, .order = order, .epoch = saves->epoch, .folder = -1, .draft.fd = -1
	};
	if (order.in_background)
		saves->started_ns = clock_monotonic_ns();
	saves->count++;
	saves->running++;
	saves->in_background += order.in_background;
	image_save_request(node, &saving->image, &ops);
}

static void store_result(void *context, int result)
{
	((struct saves *)context)->awaited_result = result;
}

int save_and_wait(struct node *node)
{
	struct saves *saves = &persist_of(node)->saves;

	if (node->stopping)
		return -ECANCELED;
	saves->awaited_result = -EINPROGRESS;
	save_request(node, (struct save_order){ false, store_result, saves });
	while (saves->awaited_result == -EINPROGRESS)
		if (!task_pause(node))
			return -ECANCELED;
	return saves->awaited_result;
}
