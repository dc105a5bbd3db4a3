/* The thread and its scrapers. Those that wait at the same time share one round of gathering. */
#include <pthread.h>

#include "metrics/gather.h"
#include "metrics/http.h"
#include "metrics/metrics.h"
#include "stream/poller.h"

#define SCRAPERS_MAX 32
#define SCRAPER_LIFETIME_NS (10 * NS_PER_S)
/* However often they ask, the lcore gathers no more often than this. */
#define ROUND_GAP_NS (20 * NS_PER_MS)
#define ROUND_TIMEOUT_NS (2 * NS_PER_S)
#define BUSY_REST_NS NS_PER_MS
#define IDLE_REST_NS NS_PER_S

enum stage {
	STAGE_READING,
	STAGE_QUEUED, /* for the next round, so that its page is no older than its request */
	STAGE_IN_ROUND,
	STAGE_WRITING,
};

struct scraper {
	TAILQ_ENTRY(scraper) link;
	struct metrics *metrics;
	struct stream *stream;
	enum stage stage;
	uint64_t opened_ns;
	struct buffer request;
};

struct metrics {
	struct poller *poller;
	pthread_t thread;
	_Atomic bool stopping;
	uint64_t now_ns, round_began_ns;
	bool in_round;
	TAILQ_HEAD(, scraper) scrapers; /* oldest first */
	unsigned scraper_count;
	struct gathering gathering;
};

static void forget(struct metrics *metrics, struct scraper *scraper)
{
	TAILQ_REMOVE(&metrics->scrapers, scraper, link);
	metrics->scraper_count--;
	buffer_free(&scraper->request);
	mem_free(scraper);
}

static void drop(struct metrics *metrics, struct scraper *scraper)
{
	scraper->stream->ops->abort(scraper->stream);
	forget(metrics, scraper);
}

static void respond(struct scraper *scraper, enum http_status status, struct span page)
{
	http_respond(&scraper->stream->out, buffer_span(&scraper->request), status, page);
	stream_send(scraper->stream);
	scraper->stage = STAGE_WRITING;
}

static struct scraper *oldest_at(const struct metrics *metrics, enum stage stage)
{
	struct scraper *scraper = TAILQ_FIRST(&metrics->scrapers);

	while (scraper && scraper->stage != stage)
		scraper = TAILQ_NEXT(scraper, link);
	return scraper;
}

/* A newcomer always gets in, so idle connections cannot lock a scraper out. */
static void opened(struct stream *stream)
{
	struct metrics *metrics = stream->owner;
	struct scraper *scraper = mem_alloc(sizeof(*scraper));

	if (metrics->scraper_count == SCRAPERS_MAX) {
		struct scraper *idle = oldest_at(metrics, STAGE_READING);

		drop(metrics, idle ? idle : TAILQ_FIRST(&metrics->scrapers));
	}
	*scraper = (struct scraper){ .metrics = metrics,
				     .stream = stream,
				     .opened_ns = metrics->now_ns };
	stream->owner = scraper;
	TAILQ_INSERT_TAIL(&metrics->scrapers, scraper, link);
	metrics->scraper_count++;
}

static void received(struct stream *stream, struct span bytes)
{
	struct scraper *scraper = stream->owner;

	if (scraper->stage != STAGE_READING) {
		stream->ops->pause(stream, true);
		return;
	}
	bytes.len = MIN(bytes.len, HTTP_REQUEST_BYTES_MAX - scraper->request.len);
	buffer_append(&scraper->request, bytes);

	enum http_status status = http_judge(buffer_span(&scraper->request));

	if (status == HTTP_OK)
		scraper->stage = STAGE_QUEUED;
	else if (status != HTTP_INCOMPLETE)
		respond(scraper, status, SPAN(""));
}

static void ended(struct stream *stream, int error)
{
	struct scraper *scraper = stream->owner;

	if (error || scraper->stage == STAGE_READING)
		drop(scraper->metrics, scraper);
}

const struct stream_handler metrics_handler = { opened, received, ended };

static void begin_round(struct metrics *metrics)
{
	for (struct scraper *scraper; (scraper = oldest_at(metrics, STAGE_QUEUED));)
		scraper->stage = STAGE_IN_ROUND;
	metrics->in_round = true;
	metrics->round_began_ns = metrics->now_ns;
	gathering_begin(&metrics->gathering);
}

static void end_round(struct metrics *metrics)
{
	struct buffer page = { 0 };

	gathering_describe(&metrics->gathering, &page);
	for (struct scraper *scraper; (scraper = oldest_at(metrics, STAGE_IN_ROUND));) {
		bool refused = metrics->gathering.refuses_strangers && !scraper->stream->loopback;

		respond(scraper, refused ? HTTP_FORBIDDEN : HTTP_OK, buffer_span(&page));
	}
	metrics->in_round = false;
	buffer_free(&page);
}

static void tend_round(struct metrics *metrics)
{
	uint64_t age_ns = metrics->now_ns - metrics->round_began_ns;

	if (metrics->in_round &&
	    (gathering_is_complete(&metrics->gathering) || age_ns > ROUND_TIMEOUT_NS))
		end_round(metrics);
	else if (!metrics->in_round && age_ns > ROUND_GAP_NS && oldest_at(metrics, STAGE_QUEUED))
		begin_round(metrics);
}

/* A stream is closed only once it is empty, so that a slow reader stays within the limits. */
static void tend_scrapers(struct metrics *metrics)
{
	for (struct scraper *scraper = TAILQ_FIRST(&metrics->scrapers), *next; scraper;
	     scraper = next) {
		next = TAILQ_NEXT(scraper, link);
		if (scraper->stage == STAGE_WRITING && !outbox_len(&scraper->stream->out)) {
			scraper->stream->ops->close(scraper->stream);
			forget(metrics, scraper);
		} else if (metrics->now_ns - scraper->opened_ns > SCRAPER_LIFETIME_NS) {
			drop(metrics, scraper);
		}
	}
}

static uint64_t rest_ns(const struct metrics *metrics)
{
	bool is_busy = metrics->in_round || oldest_at(metrics, STAGE_QUEUED) ||
		       oldest_at(metrics, STAGE_WRITING);

	return is_busy ? BUSY_REST_NS : IDLE_REST_NS;
}

static void *run(void *argument)
{
	struct metrics *metrics = argument;

	mem_thread_start(0);
	poller_attach(metrics->poller);
	while (!metrics->stopping) {
		uint64_t now_ns = metrics->now_ns = clock_monotonic_ns();

		poller_poll(metrics->poller, now_ns);
		tend_round(metrics);
		tend_scrapers(metrics);
		poller_finish(metrics->poller, now_ns);
		mem_publish();
		poller_rest(metrics->poller, false, now_ns, now_ns + rest_ns(metrics));
	}
	while (metrics->scraper_count)
		drop(metrics, TAILQ_FIRST(&metrics->scrapers));
	return NULL;
}

struct metrics *metrics_start(struct node *node, struct network *network)
{
	struct metrics *metrics = mem_zalloc(sizeof(*metrics));

	metrics->gathering.node = node;
	metrics->gathering.refuses_strangers = true;
	TAILQ_INIT(&metrics->scrapers);
	network->drivers[0]->owner = metrics;
	metrics->poller = poller_create(network->drivers, 1, true);
	metrics->thread = thread_start("shrike-metrics", run, metrics);
	return metrics;
}

void metrics_stop(struct metrics *metrics)
{
	if (!metrics || atomic_exchange(&metrics->stopping, true))
		return;
	poller_wake(metrics->poller);
	pthread_join(metrics->thread, NULL);
}

void metrics_destroy(struct metrics *metrics)
{
	if (!metrics)
		return;
	poller_destroy(metrics->poller);
	gathering_free(&metrics->gathering);
	mem_free(metrics);
}
