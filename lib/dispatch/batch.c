/* Parses the ready sessions' requests a batch at a time, and runs them in order. */
#include "dispatch/internal.h"
#include "dispatch/rename.h"

/* What one session may do in one iteration. */
#define SHARE_REQUESTS 256
#define SHARE_OUTPUT_BYTES (128 * KIB)

#define NOT_RUNNABLE (SESSION_SUSPENDED | SESSION_CLOSING)

enum parsed {
	PARSED_REQUEST,
	PARSED_NOTHING,
	PARSED_LATER
};

static void own_arrays(struct request *request, struct span *argv, uint32_t argc)
{
	request->argv = argv;
	request->argc = argc;
	request->keys = mem_alloc(argc * sizeof(*request->keys));
	request->owns_arrays = true;
}

static void reject(struct session *session, const char *reason)
{
	struct call call = call_begin(session->worker);

	call.out = session_outbox(session);
	if (!session->replay)
		reply_error(&call, "ERR Protocol error: %s", reason);
	logger_print(session->replay ? LOGGER_WARNING : LOGGER_VERBOSE,
		     "Protocol error from client id=%lu: %s", session->id, reason);
	session->flags |= SESSION_CLOSING;
}

static struct resp_limits limits_of(const struct session *session)
{
	if (UNLIKELY(session->replay))
		return (struct resp_limits){ .bulk_bytes_max = INT64_MAX };
	/* Keys and members keep their lengths in 32 bits. */
	return (struct resp_limits){ MIN(session->worker->node->settings.bulk_bytes_max,
					 UINT32_MAX),
				     session->flags & SESSION_NEEDS_AUTH };
}

static resp_parser *parser_of(const struct session *session)
{
	return UNLIKELY(session->replay) && session->replay->parse ? session->replay->parse
								   : session->worker->node->parse;
}

/* Anything but a whole request that fits. Only the `first` unread one may be found at fault. */
static NOINLINE enum parsed parse_unusual(struct session *session, struct span input, bool first,
					  enum resp_status status, struct resp_request *found,
					  struct request *request)
{
	if (status == RESP_INLINE) {
		uint32_t argc;
		struct span *argv = resp_split_line((struct span){ input.data, found->len }, &argc);

		if (argv) {
			own_arrays(request, argv, argc);
			return PARSED_REQUEST;
		}
		strcpy(found->error, "unbalanced quotes in request");
	} else if (status == RESP_INCOMPLETE) {
		return PARSED_NOTHING;
	} else if (status == RESP_NO_ROOM) {
		struct resp_limits limits = limits_of(session);

		if (!first)
			return PARSED_LATER;
		own_arrays(request, mem_alloc(found->argc * sizeof(struct span)), found->argc);
		parser_of(session)(input, &limits, &session->input.progress, request->argv,
				   request->argc, found);
		return PARSED_REQUEST;
	}
	if (!first)
		return PARSED_LATER;
	reject(session, found->error);
	return PARSED_NOTHING;
}

static void note_shared_slot(struct request *earlier, const struct request *request)
{
	earlier->slot_stays = earlier->key_count == 1 && request->key_count == 1 &&
			      hash_slot(earlier->keys[0].hash) == hash_slot(request->keys[0].hash);
}

/* Adds up to `most` of the session's requests to the batch, without consuming them. */
static void parse_run(struct worker *worker, struct batch *batch, struct run *run, uint32_t most)
{
	struct session *session = run->session;
	struct resp_limits limits = limits_of(session);
	struct resp_progress *progress = &session->input.progress, ahead = { 0 };
	struct span input = session->input.unread;
	resp_parser *parse = parser_of(session);
	struct resp_request found;

	for (; input.len && run->count < most; run->count++, progress = &ahead) {
		struct request *request = &batch->requests[batch->request_count];
		struct span *argv = batch->arguments + batch->argument_count;
		enum resp_status status =
			parse(input, &limits, progress, argv,
			      BATCH_ARGUMENTS_MAX - batch->argument_count, &found);

		*request = (struct request){ .argv = argv,
					     .keys = batch->keys + batch->argument_count };
		if (LIKELY(status == RESP_COMPLETE)) {
			request->argc = found.argc;
			batch->argument_count += found.argc;
		} else {
			enum parsed parsed = parse_unusual(session, input, run->count == 0, status,
							   &found, request);

			if (parsed != PARSED_REQUEST) {
				/* Parsed again as the first, a long one tells the input its length.
				 */
				run->exhausted = parsed == PARSED_NOTHING &&
						 ahead.needed < input.len + INPUT_ROOM_BYTES_MIN;
				return;
			}
		}
		request->len = found.len;
		input = span_skip(input, found.len);
		batch->request_count++;
		if (LIKELY(request->argc)) {
			request->command =
				command_find_requested(&worker->node->commands, request->argv,
						       request->argc, session->replay);
			prefetch_hash_keys(worker, batch, request, session->db);
			if (worker->node->locking && batch->request_count > 1)
				note_shared_slot(request - 1, request);
		}
	}
	run->exhausted = input.len == 0;
}

static void add_session(struct worker *worker, struct batch *batch, struct session *session)
{
	struct run *run = &batch->runs[batch->run_count];
	bool held_up = worker->restricted && !worker->node->busy;

	session_enqueue(session, NULL);
	if (UNLIKELY(session->flags & SESSION_RUNNING))
		return;
	*run = (struct run){ .session = session, .first = batch->request_count };
	if (session->share == 0)
		session->share = SHARE_REQUESTS;
	/* The request after AUTH is parsed under other limits. */
	if (LIKELY(!(session->flags & NOT_RUNNABLE) && !held_up))
		parse_run(worker, batch, run,
			  session->flags & SESSION_NEEDS_AUTH
				  ? 1
				  : MIN(session->share, BATCH_REQUESTS_MAX - batch->request_count));
	if (run->count)
		batch->run_count++;
	else
		session_conclude(session, !run->exhausted && session->input.unread.len);
}

static void execute_run(struct worker *worker, struct batch *batch, struct run *run)
{
	struct session *session = run->session;
	uint32_t done = 0;

	for (; done < run->count && !batch->interrupted; done++) {
		const struct request *request = &batch->requests[run->first + done];

		if (lock_may_run_commands(worker) && UNLIKELY(worker_has_mail(worker))) {
			lock_release_kept(worker);
			worker_deliver_all(worker);
			worker->ticks = clock_ticks();
		}
		if (worker->streak.reply_count && !streak_may_span(worker, request))
			lock_release_kept(worker);
		if (UNLIKELY(session->flags & NOT_RUNNABLE) || !request_execute(session, request))
			break;
		input_consume(&session->input, request->len);
		if (UNLIKELY(worker->keeps_slots) && !request->slot_stays &&
		    !worker->streak.reply_count)
			lock_release_kept(worker);
	}
	if (done < run->count || batch->interrupted)
		lock_release_kept(worker);
	run->done = done;
}

static void end_run(const struct batch *batch, const struct run *run)
{
	struct session *session = run->session;
	const struct stream *stream = session->stream;
	uint32_t done = run->done;
	bool has_more = done < run->count || !run->exhausted || batch->interrupted;

	session->flags &= ~SESSION_RUNNING;
	if (UNLIKELY(batch->arrived.len))
		session_add_copied_input(session, buffer_span(&batch->arrived));
	session->share -= done;
	if (has_more && done == run->count && session->share &&
	    outbox_end(&stream->out) - stream->sendable < SHARE_OUTPUT_BYTES) {
		session_serve_next(session);
		return;
	}
	session->share = 0;
	session_conclude(session, has_more && session->input.unread.len);
}

/* Ending a run lets its replies go, so there must be no streak. */
static void end_runs_before(struct batch *batch, uint32_t end)
{
	while (batch->ended_runs < end)
		end_run(batch, &batch->runs[batch->ended_runs++]);
}

static bool execute_batch(struct worker *worker, struct batch *batch)
{
	bool worked = false;

	worker_read_clock(worker);
	if (!worker->restricted)
		prefetch_batch(worker, batch);
	worker->ticks = clock_ticks();
	for (batch->current_run = 0; batch->current_run < batch->run_count; batch->current_run++) {
		struct run *run = &batch->runs[batch->current_run];

		execute_run(worker, batch, run);
		worked |= run->done;
		if (!worker->streak.reply_count)
			end_runs_before(batch, batch->current_run + 1);
	}
	lock_release_kept(worker);
	end_runs_before(batch, batch->run_count);
	return worked;
}

static void clear(struct batch *batch)
{
	for (uint32_t i = 0; i < batch->request_count; i++) {
		if (UNLIKELY(batch->requests[i].owns_arrays)) {
			mem_free(batch->requests[i].argv);
			mem_free(batch->requests[i].keys);
		}
	}
	if (UNLIKELY(batch->interrupted))
		buffer_free(&batch->arrived);
	batch->request_count = batch->argument_count = batch->run_count = batch->probe_count = 0;
	batch->ended_runs = 0;
	batch->interrupted = false;
}

bool batch_serve(struct worker *worker)
{
	struct batch *batch = worker->batches[worker->depth];
	bool worked = false;

	while (!TAILQ_EMPTY(&worker->ready)) {
		while (!TAILQ_EMPTY(&worker->ready) && batch->request_count < BATCH_REQUESTS_MAX)
			add_session(worker, batch, TAILQ_FIRST(&worker->ready));
		if (batch->run_count)
			worked |= execute_batch(worker, batch);
		clear(batch);
	}
	return worked;
}

void batch_interrupt(struct worker *worker)
{
	struct batch *batch = worker->batches[0];

	if (batch->run_count == 0 || batch->interrupted)
		return;

	struct session *running = batch->runs[batch->current_run].session;

	lock_shed_streak(worker);
	end_runs_before(batch, batch->current_run);
	batch->interrupted = true;
	running->flags |= SESSION_RUNNING;
	/* Nothing of theirs has been consumed, so they can simply be parsed again. */
	for (uint32_t i = batch->current_run + 1; i < batch->run_count; i++)
		session_enqueue(batch->runs[i].session, &worker->ready);
	batch->run_count = batch->current_run + 1;
}
