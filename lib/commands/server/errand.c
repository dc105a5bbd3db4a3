#include <unistd.h>

#include "commands/server/errand.h"
#include "commands/server/server.h"

#define WAIT_STEP_US 100

struct trip {
	struct errand errand;
	struct chore chore;
	struct worker *home;
	const struct command *command;
	uint64_t session_id;
	bool silent;
	_Atomic bool worked;
};

static void work_and_flag(void *argument)
{
	struct trip *trip = argument;

	trip->errand.status = trip->errand.work(&trip->errand);
	trip->worked = true;
}

static void wait_in_place(struct call *call, struct errand errand)
{
	struct trip trip = { .errand = errand };

	background_run(server_of(call->node)->errands, work_and_flag, &trip);
	while (!trip.worked) {
		usleep(WAIT_STEP_US);
		call_keep_alive(call);
	}
	errand.finish(call, &trip.errand);
	buffer_free(&trip.errand.text);
}

static void work_and_post(void *argument)
{
	struct trip *trip = argument;

	work_and_flag(trip);
	worker_post_chore(trip->home, &trip->chore);
}

static bool come_home(struct call *call, struct chore *chore)
{
	struct trip *trip = CONTAINER_OF(chore, struct trip, chore);
	struct session *session = worker_session(call->worker, trip->session_id);
	struct outbox reply = { 0 };

	call->session = session;
	call->command = trip->command;
	call->out = &reply;
	trip->errand.finish(call, &trip->errand);
	call->out = NULL;
	if (call->flags & CALL_RESTART)
		return false;
	counter_add(&call->worker->command_stats[trip->command->id].failed, call_failed(call));
	if (session) {
		if (!trip->silent)
			outbox_move(session_outbox(session), &reply);
		session_resume(session);
	}
	outbox_free(&reply);
	buffer_free(&trip->errand.text);
	mem_free(trip);
	return true;
}

void errand_run(struct call *call, struct errand errand)
{
	if (call->outer) {
		wait_in_place(call, errand);
		return;
	}

	struct trip *trip = mem_alloc(sizeof(*trip));

	*trip = (struct trip){
		.errand = errand,
		.chore.run = come_home,
		.home = call->worker,
		.command = call->command,
		.session_id = call->session->id,
		.silent = call->session->flags & (SESSION_REPLY_OFF | SESSION_REPLY_SKIP),
	};
	session_suspend(call->session);
	background_run(server_of(call->node)->errands, work_and_post, trip);
}
