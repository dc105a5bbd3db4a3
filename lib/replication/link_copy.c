/* Receiving a full copy. It is loaded as it arrives, beside the old data if there is room. */
#include <sys/sysinfo.h>

#include "commands/eviction/eviction.h"
#include "persist/aof/aof.h"
#include "replication/state.h"

#define MARK_PREFIX "$EOF:"

/* The new data is taken to be as large as the old, unless the last copy has shown otherwise. */
static bool has_room_for_both(const struct link *link)
{
	const struct node *node = link->node;
	const struct eviction *eviction = node->state[FEATURE_EVICTION];
	size_t used = eviction_counted_bytes(node);
	size_t data = used - MIN(used, node->identity.startup_bytes);
	struct sysinfo system;

	if (link->copy.result == -ENOMEM)
		return false;
	sysinfo(&system);
	return used + data <= (eviction->limit_bytes ? (size_t)eviction->limit_bytes
						     : system.totalram * system.mem_unit / 4 * 3);
}

static void begin_loading(struct link *link, enum loading_mode mode)
{
	if (!link->copy.loading)
		loading_begin(link->node, mode, 0);
	link->copy.loading = true;
}

static bool may_discard(struct link *link)
{
	if (insync_may_discard(link->node))
		return true;
	link_fail(link, "an election has replaced it");
	return false;
}

void copy_prepare(struct link *link, struct call *call)
{
	struct node *node = link->node;

	link->state = LINK_AWAITING;
	link->copy.read_bytes = 0;
	link->copy.total_bytes = -1;
	logger_print(LOGGER_NOTICE, "Receiving a full copy from the primary");
	if (has_room_for_both(link) || !may_discard(link))
		return;
	logger_print(LOGGER_NOTICE, "Discarding the old data first: there is no room for both");
	call_flush(call, -1, false);
	history_discard(node);
	replication_drop_replicas(node);
	aof_data_replaced(call);
	begin_loading(link, LOADING_BLOCKING);
}

static void on_aux(void *owner, struct span name, struct span value)
{
	history_read_aux(&((struct link *)owner)->copy.place, name, value);
}

static void on_drained(void *owner)
{
	worker_wake(((struct link *)owner)->node->workers[LINK_LCORE]);
}

static void on_installed(void *owner, struct call *call)
{
	struct link *link = owner;
	struct history_mark *place = &link->copy.place;

	memcpy(place->id, link->answered_id, HISTORY_ID_DIGITS);
	place->has_offset = true;
	place->offset = link->answered_offset;
	history_resume(link->node, place);
	replication_drop_replicas(link->node);
	aof_data_replaced(call);
}

static void on_end(void *owner, int result, const char *error)
{
	struct link *link = owner;

	if (result && result != -ECANCELED)
		logger_print(LOGGER_WARNING, "The primary's copy cannot be loaded: %s", error);
	link->copy.result = result;
	link->copy.busy = false;
	if (!link->node->stopping)
		on_drained(link);
}

void copy_read_head(struct link *link, struct span line)
{
	static const struct image_load_ops ops = { on_aux, on_drained, on_installed, on_end };
	struct copy *copy = &link->copy;
	int64_t len = -1;

	copy->marked = line.len == strlen(MARK_PREFIX) + COPY_MARK_BYTES &&
		       memcmp(line.data, MARK_PREFIX, strlen(MARK_PREFIX)) == 0;
	if (copy->marked) {
		memcpy(copy->mark, line.data + strlen(MARK_PREFIX), COPY_MARK_BYTES);
	} else if (line.data[0] != '$' || !integer_parse(span_skip(line, 1), &len) || len <= 0) {
		link_fail(link, "in place of a copy it sent %.*s", SPAN_ARGS(line, KIB));
		return;
	}
	copy->total_bytes = len;
	copy->place = (struct history_mark){ 0 };
	copy->whole = copy->paused = false;
	copy->busy = true;
	copy->load = image_load_start(
		link->node, &(struct image_load_options){ &ops, link, .keep_expired = true });
	link->state = LINK_COPYING;
}

static void close_load(struct link *link)
{
	image_load_close(link->copy.load, false);
	link->copy.load = NULL;
}

static void set_paused(struct link *link, bool paused)
{
	if (link->copy.paused != paused)
		link->stream->ops->pause(link->stream, paused);
	link->copy.paused = paused;
}

static void read_end(struct link *link, struct span *bytes)
{
	struct copy *copy = &link->copy;

	if (copy->marked && bytes->len < COPY_MARK_BYTES) {
		set_paused(link, false);
		return;
	}
	if (copy->marked ? memcmp(bytes->data, copy->mark, COPY_MARK_BYTES) != 0
			 : copy->read_bytes != copy->total_bytes) {
		link_fail(link, "its copy does not end where the image does");
		return;
	}
	if (!may_discard(link))
		return;
	*bytes = span_skip(*bytes, copy->marked ? COPY_MARK_BYTES : 0);
	link->state = LINK_INSTALLING;
	set_paused(link, true);
	begin_loading(link, LOADING_ASYNC);
	close_load(link);
}

void copy_read(struct link *link, struct span *bytes)
{
	struct copy *copy = &link->copy;

	if (!copy->whole) {
		size_t len = bytes->len;
		enum image_progress progress = image_load_push(copy->load, bytes);

		copy->read_bytes += (int64_t)(len - bytes->len);
		copy->whole = progress == IMAGE_WHOLE;
		if (progress == IMAGE_FAILED ||
		    (!copy->whole && !copy->marked && copy->read_bytes >= copy->total_bytes)) {
			close_load(link);
			link_fail(link, "its copy cannot be loaded");
			return;
		}
	}
	if (copy->whole)
		read_end(link, bytes);
	else
		set_paused(link, image_load_is_full(copy->load));
}

static void end_loading(struct link *link)
{
	if (link->copy.loading)
		loading_end(link->node);
	link->copy.loading = false;
}

void copy_abandon(struct link *link)
{
	if (link->copy.load)
		image_load_close(link->copy.load, true);
	link->copy.load = NULL;
	end_loading(link);
}

static void finish(struct link *link)
{
	end_loading(link);
	if (link->copy.result || !journal_of(link->node)->history.kept) {
		link_fail(link, "its copy cannot be loaded");
		return;
	}
	logger_print(LOGGER_NOTICE, "The primary's copy is loaded");
	set_paused(link, false);
	link_go_up(link);
}

void copy_tend(struct link *link)
{
	struct copy *copy = &link->copy;
	uint64_t now_ns = link->node->workers[LINK_LCORE]->now_ns;

	if (link->state != LINK_COPYING && link->state != LINK_INSTALLING)
		return;
	if (copy->paused)
		link->heard_ns = now_ns;
	/* The primary may have sent it all, and be waiting. */
	if (now_ns - link->acked_ns > NS_PER_S) {
		link->acked_ns = now_ns;
		outbox_append(&link->stream->out, SPAN("\n"));
		stream_send(link->stream);
	}
	if (link->state == LINK_COPYING && copy->paused)
		set_paused(link, image_load_is_full(copy->load));
	else if (link->state == LINK_INSTALLING && !copy->busy)
		finish(link);
}
