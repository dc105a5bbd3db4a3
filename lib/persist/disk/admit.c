/* The commands that wait for the disk, or are refused because of it. */
#include "persist/disk/state.h"

void persist_restrict(struct node *node, enum restriction restriction, bool on)
{
	struct persist *persist = persist_of(node);

	pthread_mutex_lock(&persist->mutex);
	persist->restrictions = (persist->restrictions & ~restriction) | (on ? restriction : 0);
	node_listen(node, FEATURE_PERSIST, HOOKS_ADMIT, persist->restrictions);
	pthread_mutex_unlock(&persist->mutex);
}

static bool is_named(const struct call *call, const char *name)
{
	return strcmp(call->command->name, name) == 0;
}

static bool has_flags(const struct call *call, uint32_t flags)
{
	if (is_named(call, "exec"))
		return call->session->facts.queued_writes;
	return call_command_flags(call) & flags;
}

/* PING fails too, so that monitoring notices. */
static bool refuse(struct call *call, unsigned restrictions)
{
	const struct persist *persist = persist_of(call->node);

	if (!has_flags(call, CMD_WRITE) && (call->outer || !is_named(call, "ping")))
		return false;
	if (restrictions & REFUSE_AFTER_SAVE && persist->saves.rules.count &&
	    persist->saves.stop_writes_on_error)
		reply_error(
			call,
			"MISCONF Redis is configured to save RDB snapshots, but it's currently "
			"unable to persist to disk. Commands that may modify the data set are "
			"disabled, because this instance is configured to report errors during "
			"writes if RDB snapshotting fails (stop-writes-on-bgsave-error option). "
			"Please check the Redis logs for details about the RDB error.");
	else if (restrictions & REFUSE_AFTER_APPEND)
		reply_error(call, "MISCONF Errors writing to the AOF file: %s",
			    strerror(persist->append_error));
	return call_failed(call);
}

enum verdict persist_admit(struct call *call)
{
	unsigned restrictions = persist_of(call->node)->restrictions;

	if (refuse(call, restrictions))
		return VERDICT_REFUSED;
	if (call->outer || is_named(call, "shutdown"))
		return VERDICT_GO;
	if (restrictions & HOLD_ALL || (restrictions & (HOLD_FOR_SHUTDOWN | HOLD_FOR_SLOW_DISK) &&
					has_flags(call, CMD_WRITE | CMD_MAY_REPLICATE)))
		return VERDICT_WAIT;
	return VERDICT_GO;
}
