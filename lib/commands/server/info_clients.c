/* What clients hold. Each lcore surveys its own sessions a few at a time, so INFO stops none. */
#include <inttypes.h>

#include "commands/connection/connection.h"
#include "commands/server/server.h"

#define SURVEY_PERIOD_NS (200 * NS_PER_MS)
#define SLICE_PERIOD_NS NS_PER_MS
#define SLICE_SESSIONS 64

static void add_session(struct survey *survey, const struct session *session)
{
	if (session->flags & SESSION_REPLICA)
		return;
	survey->partial.bytes += client_memory(session);
	survey->partial.input_max = MAX(survey->partial.input_max, session->input.copy.capacity);
	survey->partial.output_max =
		MAX(survey->partial.output_max, outbox_len(&session->stream->out));
}

uint64_t info_survey_clients(struct worker *worker)
{
	struct survey *survey = worker->state[FEATURE_SERVER];
	const struct session *session = worker_session(worker, survey->next_id);

	if (!session) {
		session = TAILQ_FIRST(&worker->sessions);
		survey->partial = (struct client_use){ 0 };
	}
	for (int i = 0; session && i < SLICE_SESSIONS; i++, session = TAILQ_NEXT(session, link))
		add_session(survey, session);
	while (session && session->flags & SESSION_CLOSING)
		session = TAILQ_NEXT(session, link);
	survey->next_id = session ? session->id : 0;
	if (session)
		return worker->now_ns + SLICE_PERIOD_NS;
	counter_set(&survey->bytes, survey->partial.bytes);
	counter_set(&survey->input_max, survey->partial.input_max);
	counter_set(&survey->output_max, survey->partial.output_max);
	return worker->now_ns + SURVEY_PERIOD_NS;
}

struct client_use info_client_use(const struct node *node)
{
	struct client_use use = { 0 };

	for (unsigned i = 0; i < node->worker_count; i++) {
		const struct survey *survey = node->workers[i]->state[FEATURE_SERVER];

		use.bytes += counter_read(&survey->bytes);
		use.input_max = MAX(use.input_max, counter_read(&survey->input_max));
		use.output_max = MAX(use.output_max, counter_read(&survey->output_max));
	}
	return use;
}

void info_clients(struct node *node, struct buffer *text)
{
	struct client_use use = info_client_use(node);

	buffer_printf(text,
		      "connected_clients:%" PRId64 "\r\n"
		      "maxclients:%" PRId64 "\r\n"
		      "client_recent_max_input_buffer:%zu\r\n"
		      "client_recent_max_output_buffer:%zu\r\n",
		      (int64_t)node->session_count, node->settings.max_clients, use.input_max,
		      use.output_max);
}
