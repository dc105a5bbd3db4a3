/* A load's life: its start, the queue of its parcels, and its end. */
#include "persist/image/load.h"

#include <inttypes.h>
#include <time.h>

#define SLICE_NS (200 * NS_PER_US)
#define BATCHES_PER_CLOCK_READ 4
/* For each lcore. Pushing goes on again when half is left. */
#define QUEUED_BYTES_MAX MIB
#define STOP_POLL_NS (50 * NS_PER_MS)

static void fail_with(struct image_load *load, int result, struct buffer error)
{
	struct images *images = images_of(load->node);

	pthread_mutex_lock(&images->mutex);
	if (load->result) {
		buffer_free(&error);
	} else {
		load->error = error;
		load->result = result;
	}
	pthread_mutex_unlock(&images->mutex);
}

static void fail_for(struct image_load *load, int result, const char *cause)
{
	struct buffer error = { 0 };

	buffer_printf(&error, "%s", cause);
	fail_with(load, result, error);
}

void load_fail(struct image_load *load, uint64_t offset, const char *format, ...)
{
	struct buffer error = { 0 };
	va_list arguments;

	buffer_printf(&error, "at offset %" PRIu64 ", ", offset);
	va_start(arguments, format);
	buffer_vprintf(&error, format, arguments);
	va_end(arguments);
	fail_with(load, -EINVAL, error);
}

void load_fail_reading(struct image_load *load, uint64_t offset, const char *cause)
{
	if (cause == rdb_no_memory)
		fail_for(load, -ENOMEM, "there is no memory for the data");
	else
		load_fail(load, offset, "%s", cause);
}

static void cancel(struct image_load *load)
{
	fail_for(load, -ECANCELED, "the load was cancelled");
}

static void free_load(void *argument)
{
	struct image_load *load = argument;

	keyspace_destroy(load->side);
	buffer_free(&load->splitter.bytes);
	buffer_free(&load->splitter.functions);
	buffer_free(&load->error);
	mem_free((void *)load->expected_keys);
	mem_free(load);
	mem_publish();
}

static void end(struct image_load *load)
{
	struct images *images = images_of(load->node);

	pthread_mutex_lock(&images->mutex);
	LIST_REMOVE(load, link);
	pthread_mutex_unlock(&images->mutex);
	load->options.ops->end(load->options.owner, load->result,
			       load->result ? load->error.data : "");
	background_run(images->decoder, free_load, load);
}

static bool install_functions(struct image_load *load, struct call *call)
{
	struct buffer reply = { 0 }, error = { 0 };

	if (image_restore_functions(call->worker, buffer_span(&load->splitter.functions),
				    RESTORE_FLUSH, &reply))
		return true;
	buffer_printf(&error, "a function library does not load: %.*s",
		      SPAN_ARGS(buffer_span(&reply), KIB));
	buffer_free(&reply);
	fail_with(load, -EINVAL, error);
	return false;
}

static void install(struct image_load *load, struct call *call)
{
	struct keyspace *keyspace = call->node->keyspace;
	struct images *images = images_of(call->node);
	uint64_t keys = 0;

	if (!install_functions(load, call))
		return;
	call_flush(call, -1, false);
	for (unsigned db = 0; db < keyspace->database_count; db++) {
		keyspace->databases[db] = atomic_exchange(&load->side->databases[db], NULL);
		keys += keyspace_totals(keyspace, db).keys;
	}
	/* A primary's copy is in no file yet, so the save rules must count it. */
	counter_add(&call->worker->lcore_counters.changes, keys);
	images->last_keys_loaded = keys;
	images->last_keys_expired = load->keys_expired;
	if (load->options.ops->installed)
		load->options.ops->installed(load->options.owner, call);
}

static bool take_last_step(struct call *call, struct chore *chore)
{
	struct image_load *load = CONTAINER_OF(chore, struct image_load, last_step);

	if (call->node->stopping)
		cancel(load);
	if (!load->result) {
		if (!call_take_node(call, CMD_FREEZE))
			return false;
		install(load, call);
	}
	end(load);
	return true;
}

static void part_done(struct image_load *load)
{
	if (--load->parts == 0 && !load->node->stopping)
		worker_post_chore(load->node->workers[0], &load->last_step);
}

struct image_load *image_load_start(struct node *node, const struct image_load_options *options)
{
	struct image_load *load = mem_zalloc(sizeof(*load));
	unsigned database_count = node->keyspace->database_count;
	struct images *images = images_of(node);

	load->node = node;
	load->options = *options;
	load->limits = image_limits(node);
	load->checksum = images->checksum;
	load->side = keyspace_create(database_count, node->worker_count);
	load->expected_keys = mem_zalloc(database_count * sizeof(*load->expected_keys));
	load->parts = 1;
	load->last_step.run = take_last_step;
	pthread_mutex_lock(&images->mutex);
	LIST_INSERT_HEAD(&images->loads, load, link);
	pthread_mutex_unlock(&images->mutex);
	return load;
}

void image_load_close(struct image_load *load, bool abandon)
{
	const struct splitter *splitter = &load->splitter;

	if (abandon)
		cancel(load);
	else if (!splitter->whole)
		load_fail(load, splitter->offset + splitter->bytes.len, "%s", rdb_cut_off);
	part_done(load);
}

void image_load_keep_expired(struct image_load *load)
{
	load->options.keep_expired = true;
}

bool image_load_is_full(struct image_load *load)
{
	struct images *images = images_of(load->node);

	pthread_mutex_lock(&images->mutex);

	bool full = load->full;

	pthread_mutex_unlock(&images->mutex);
	return full;
}

void image_load_wait(struct image_load *load)
{
	struct images *images = images_of(load->node);

	pthread_mutex_lock(&images->mutex);
	while (load->full && !load->node->stopping) {
		uint64_t until_ns = clock_monotonic_ns() + STOP_POLL_NS;
		struct timespec until = { (time_t)(until_ns / NS_PER_S),
					  (long)(until_ns % NS_PER_S) };

		pthread_cond_clockwait(&images->drained, &images->mutex, CLOCK_MONOTONIC, &until);
	}
	pthread_mutex_unlock(&images->mutex);
}

/* Counts bytes that join or leave the queue. Returns whether that made room. */
static bool count_queued(struct image_load *load, size_t added, size_t removed)
{
	size_t most = QUEUED_BYTES_MAX * load->node->worker_count;
	struct images *images = images_of(load->node);

	pthread_mutex_lock(&images->mutex);

	bool was_full = load->full;

	load->queued_bytes += added - removed;
	load->full = load->queued_bytes > (was_full ? most / 2 : most);

	bool drained = was_full && !load->full;

	pthread_mutex_unlock(&images->mutex);
	return drained;
}

static void finish_parcel(struct parcel *parcel)
{
	struct image_load *load = parcel->load;

	if (count_queued(load, 0, parcel->bytes.len)) {
		pthread_cond_broadcast(&images_of(load->node)->drained);
		if (load->options.ops->drained && !load->node->stopping)
			load->options.ops->drained(load->options.owner);
	}
	record_free(&parcel->large);
	buffer_free(&parcel->bytes);
	mem_free(parcel);
	part_done(load);
}

static struct loader *loader_of(const struct worker *worker)
{
	return worker->state[FEATURE_IMAGE];
}

static void wake(struct worker *worker, UNUSED struct mail *mail)
{
	worker_schedule(worker, FEATURE_IMAGE, 0);
}

static void queue_parcel(struct parcel *parcel)
{
	struct node *node = parcel->load->node;
	struct images *images = images_of(node);

	pthread_mutex_lock(&images->mutex);
	STAILQ_INSERT_TAIL(&images->parcels, parcel, link);

	uint64_t resting = images->resting;

	images->resting &= resting - 1;
	pthread_mutex_unlock(&images->mutex);
	if (resting && !node->stopping) {
		struct worker *worker = node->workers[__builtin_ctzll(resting)];

		loader_of(worker)->wake.deliver = wake;
		worker_post(worker, &loader_of(worker)->wake);
	}
}

static void read_large_and_queue(void *argument)
{
	struct parcel *parcel = argument;

	if (!parcel->load->result && !parcel->load->node->stopping)
		parcel_read_large(parcel);
	mem_publish();
	queue_parcel(parcel);
}

void load_send(struct parcel *parcel, unsigned large_db)
{
	struct image_load *load = parcel->load;

	load->parts++;
	parcel->large.db = large_db;

	count_queued(load, parcel->bytes.len, 0);
	if (parcel->large_bytes.len)
		background_run(images_of(load->node)->decoder, read_large_and_queue, parcel);
	else
		queue_parcel(parcel);
}

/* If there is none, the lcore is told of the next. */
static struct parcel *take_parcel(struct worker *worker)
{
	struct images *images = images_of(worker->node);

	pthread_mutex_lock(&images->mutex);

	struct parcel *parcel = STAILQ_FIRST(&images->parcels);

	if (parcel)
		STAILQ_REMOVE_HEAD(&images->parcels, link);
	else
		images->resting |= UINT64_C(1) << worker->index;
	pthread_mutex_unlock(&images->mutex);
	return parcel;
}

static void free_scratch(struct loader *loader)
{
	rdb_decoder_free(&loader->decoder);
	for (size_t i = 0; i < LOAD_BATCH_KEYS; i++)
		record_free(&loader->batch[i]);
}

uint64_t load_upkeep(struct worker *worker)
{
	struct loader *loader = loader_of(worker);
	uint64_t start_ns = clock_monotonic_ns();

	for (unsigned batches = 1; loader->parcel || (loader->parcel = take_parcel(worker));
	     batches++) {
		if (!parcel_store_some(worker, loader->parcel)) {
			finish_parcel(loader->parcel);
			loader->parcel = NULL;
		}
		if (batches % BATCHES_PER_CLOCK_READ == 0 &&
		    clock_monotonic_ns() - start_ns >= SLICE_NS)
			return start_ns;
	}
	free_scratch(loader);
	return UINT64_MAX;
}

int load_feature_start(struct node *node, UNUSED struct buffer *error)
{
	struct images *images = images_of(node);

	images->decoder = background_start("shrike-decode");
	pthread_mutex_init(&images->mutex, NULL);
	pthread_cond_init(&images->drained, NULL);
	STAILQ_INIT(&images->parcels);
	return 0;
}

void load_feature_stop(struct node *node)
{
	struct images *images = images_of(node);

	background_stop(images->decoder);
	images->decoder = NULL;
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		struct loader *loader = loader_of(node->workers[lcore]);

		if (loader->parcel)
			finish_parcel(loader->parcel);
		free_scratch(loader);
	}
	for (struct parcel *parcel; (parcel = take_parcel(node->workers[0]));)
		finish_parcel(parcel);
	for (struct image_load *next, *load = LIST_FIRST(&images->loads); load; load = next) {
		next = LIST_NEXT(load, link);
		cancel(load);
		end(load);
	}
}
