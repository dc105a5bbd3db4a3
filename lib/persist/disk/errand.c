#include <time.h>
#include <unistd.h>

#include "persist/disk/errand.h"

#define PAUSE_US 200
#define CHECK_PERIOD_NS (5 * NS_PER_MS)

enum errand_stage {
	ERRAND_POSTED,
	ERRAND_STARTED,
	ERRAND_DONE,
	ERRAND_ABANDONED, /* its chore may still be queued, so it is never posted again */
};

struct answer {
	struct mail mail;
	struct worker *worker;
	uint64_t session_id;
	bool silent;
	char *error;
};

bool errand_pause(const struct node *node)
{
	usleep(PAUSE_US);
	return !node->stopping;
}

bool semaphore_wait_for(sem_t *semaphore, uint64_t duration_ns)
{
	uint64_t until_ns = clock_monotonic_ns() + duration_ns;
	struct timespec until = { (time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S) };

	return sem_clockwait(semaphore, CLOCK_MONOTONIC, &until) == 0;
}

static bool leave_posted(struct errand *errand, enum errand_stage stage)
{
	return atomic_compare_exchange_strong(&errand->stage, &(int){ ERRAND_POSTED }, stage);
}

static bool run_chore(struct call *call, struct chore *chore)
{
	struct errand *errand = CONTAINER_OF(chore, struct errand, chore);

	if (call->node->stopping)
		return true;
	if (errand->mode && !call_take_node(call, errand->mode))
		return false;
	if (leave_posted(errand, ERRAND_STARTED)) {
		if (errand->run)
			errand->run(call, errand->context);
		errand->stage = ERRAND_DONE;
		sem_post(&errand->done);
	}
	return true;
}

void errand_init(struct errand *errand, struct node *node)
{
	errand->node = node;
	errand->chore.run = run_chore;
	sem_init(&errand->done, 0, 0);
}

bool errand_run_on(struct errand *errand, unsigned lcore, uint32_t mode, errand_fn *run,
		   void *context)
{
	struct node *node = errand->node;

	if (node->stopping || errand->stage == ERRAND_ABANDONED)
		return false;
	errand->run = run;
	errand->context = context;
	errand->mode = mode;
	errand->stage = ERRAND_POSTED;
	worker_post_chore(node->workers[lcore], &errand->chore);
	while (errand->stage != ERRAND_DONE) {
		semaphore_wait_for(&errand->done, CHECK_PERIOD_NS);
		if ((node->stopping || (errand->impatient && node->busy)) &&
		    leave_posted(errand, ERRAND_ABANDONED))
			return false;
	}
	return true;
}

static void deliver_answer(struct worker *worker, struct mail *mail)
{
	struct answer *answer = CONTAINER_OF(mail, struct answer, mail);
	struct session *session = worker_session(worker, answer->session_id);

	if (session && !answer->silent) {
		struct call call = call_begin(worker);

		call.out = session_outbox(session);
		if (answer->error)
			reply_error_span(&call, span_of(answer->error));
		else
			reply_ok(&call);
	}
	if (session)
		session_resume(session);
	mem_free(answer->error);
	mem_free(answer);
}

struct answer *answer_later(struct call *call)
{
	struct answer *answer = mem_alloc(sizeof(*answer));

	*answer = (struct answer){
		.mail.deliver = deliver_answer,
		.worker = call->worker,
		.session_id = call->session->id,
		.silent = call->session->flags & (SESSION_REPLY_OFF | SESSION_REPLY_SKIP),
	};
	session_suspend(call->session);
	return answer;
}

void answer_send(struct answer *answer, const char *error)
{
	if (!answer || answer->worker->node->stopping) {
		mem_free(answer);
		return;
	}
	answer->error = error ? mem_strdup(span_of(error)) : NULL;
	worker_post(answer->worker, &answer->mail);
}
