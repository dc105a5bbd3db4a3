#include <time.h>
#include <unistd.h>

#include "persist/disk/task.h"

#define PAUSE_US 200
#define CHECK_PERIOD_NS (5 * NS_PER_MS)

enum task_stage {
	TASK_POSTED,
	TASK_STARTED,
	TASK_DONE,
	TASK_ABANDONED, /* its chore may still be queued, so it is never posted again */
};

struct answer {
	struct mail mail;
	struct worker *worker;
	uint64_t session_id;
	bool silent;
	char *error;
};

bool task_pause(const struct node *node)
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

static bool leave_posted(struct task *task, enum task_stage stage)
{
	return atomic_compare_exchange_strong(&task->stage, &(int){ TASK_POSTED }, stage);
}

static bool run_chore(struct call *call, struct chore *chore)
{
	struct task *task = CONTAINER_OF(chore, struct task, chore);

	if (call->node->stopping)
		return true;
	if (task->mode && !call_take_node(call, task->mode))
		return false;
	if (leave_posted(task, TASK_STARTED)) {
		if (task->run)
			task->run(call, task->context);
		task->stage = TASK_DONE;
		sem_post(&task->done);
	}
	return true;
}

void task_init(struct task *task, struct node *node)
{
	task->node = node;
	task->chore.run = run_chore;
	sem_init(&task->done, 0, 0);
}

bool task_run_on(struct task *task, unsigned lcore, uint32_t mode, task_fn *run, void *context)
{
	struct node *node = task->node;

	if (node->stopping || task->stage == TASK_ABANDONED)
		return false;
	task->run = run;
	task->context = context;
	task->mode = mode;
	task->stage = TASK_POSTED;
	worker_post_chore(node->workers[lcore], &task->chore);
	while (task->stage != TASK_DONE) {
		semaphore_wait_for(&task->done, CHECK_PERIOD_NS);
		if ((node->stopping || (task->impatient && node->busy)) &&
		    leave_posted(task, TASK_ABANDONED))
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
