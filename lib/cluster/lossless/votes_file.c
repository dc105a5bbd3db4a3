/* The node's votes, in a file beside nodes.conf. */
#include <unistd.h>

#include "cluster/lossless/host.h"
#include "cluster/state.h"

#define RETRY_US 100000

int votes_file_load(struct lossless *state, struct buffer *error)
{
	buffer_printf(&state->votes_path, "%s.votes", cluster_of(state->node)->path);

	int result = config_text_load(state->votes_path.data, &state->votes);

	if (!result || result == -ENOENT)
		return 0;
	return config_refuse(error, "Cannot read %s: %s.", state->votes_path.data,
			     strerror(-result));
}

static void write_file(void *argument)
{
	struct lossless *state = argument;
	bool has_warned = false;

	for (int result;
	     (result = config_text_save(state->votes_path.data, buffer_span(&state->votes)));) {
		if (!has_warned)
			logger_print(LOGGER_WARNING,
				     "Cannot update %s: %s. This node casts no vote until it can",
				     state->votes_path.data, strerror(-result));
		has_warned = true;
		if (state->node->stopping)
			return;
		usleep(RETRY_US);
	}
	cluster_lock(state->node);
	guard_stored(state->guard);
	cluster_unlock(state->node);
}

void votes_file_store(void *host, struct span votes)
{
	struct lossless *state = host;

	state->votes.len = 0;
	buffer_append(&state->votes, votes);
	background_run(state->saver, write_file, state);
}
