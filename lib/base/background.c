#include "base/background.h"
#include "base/cell.h"
#include "base/heap.h"

struct job {
	STAILQ_ENTRY(job) link;
	void (*run)(void *argument);
	void *argument;
};

struct background {
	pthread_t thread;
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	STAILQ_HEAD(, job) jobs;
	bool stopping;
	_Atomic uint64_t pending, finished;
};

pthread_t thread_start(const char *name, void *(*run)(void *argument), void *argument)
{
	pthread_t thread;

	while (pthread_create(&thread, NULL, run, argument))
		if (!reserve_spend(true))
			panic("cannot start the %s thread", name);
	pthread_setname_np(thread, name);
	return thread;
}

/* NULL once the queue is empty and the thread is to stop. */
static struct job *await_job(struct background *background)
{
	pthread_mutex_lock(&background->mutex);
	while (STAILQ_EMPTY(&background->jobs) && !background->stopping)
		pthread_cond_wait(&background->changed, &background->mutex);

	struct job *job = STAILQ_FIRST(&background->jobs);

	if (job)
		STAILQ_REMOVE_HEAD(&background->jobs, link);
	pthread_mutex_unlock(&background->mutex);
	return job;
}

static void *run_jobs(void *argument)
{
	struct background *background = argument;

	mem_thread_start(0);
	for (struct job *job; (job = await_job(background));) {
		job->run(job->argument);
		mem_free(job);
		cell_return_stashed();
		mem_publish();
		background->finished++;
		background->pending--;
	}
	return NULL;
}

struct background *background_start(const char *thread_name)
{
	struct background *background = mem_zalloc(sizeof(*background));

	pthread_mutex_init(&background->mutex, NULL);
	pthread_cond_init(&background->changed, NULL);
	STAILQ_INIT(&background->jobs);
	background->thread = thread_start(thread_name, run_jobs, background);
	return background;
}

void background_stop(struct background *background)
{
	pthread_mutex_lock(&background->mutex);
	background->stopping = true;
	pthread_cond_signal(&background->changed);
	pthread_mutex_unlock(&background->mutex);
	pthread_join(background->thread, NULL);
	mem_free(background);
}

void background_run(struct background *background, void (*run)(void *argument), void *argument)
{
	if (!background) {
		run(argument);
		return;
	}

	struct job *job = mem_alloc(sizeof(*job));

	*job = (struct job){ .run = run, .argument = argument };
	background->pending++;
	pthread_mutex_lock(&background->mutex);
	STAILQ_INSERT_TAIL(&background->jobs, job, link);
	pthread_mutex_unlock(&background->mutex);
	pthread_cond_signal(&background->changed);
}

uint64_t background_pending(const struct background *background)
{
	return background->pending;
}

uint64_t background_finished(const struct background *background)
{
	return background->finished;
}
