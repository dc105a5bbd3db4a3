/* CLIENT TRACKING and the subcommands that go with it. */
#include <stdlib.h>

#include "commands/connection/connection.h"
#include "commands/tracking/tracking.h"

#define TRACK_OPTIONAL (TRACK_OPTIN | TRACK_OPTOUT)
#define QUOTED_BYTES_MAX KIB
#define EXISTING SIZE_MAX

struct options {
	unsigned mode;
	int64_t redirect_id;
	struct buffer prefixes; /* of struct span */
};

static unsigned mode_of(const struct session *session)
{
	return tracker_of(session) ? tracker_of(session)->mode : 0;
}

static void set_mode(struct session *session, unsigned mode)
{
	struct node *node = session->worker->node;
	struct tracking *tracking = tracking_of(node);
	struct tracker *tracker = tracker_of(session);
	unsigned gained = mode & ~tracker->mode, lost = tracker->mode & ~mode;

	directory_begin_write(node);
	if (gained & TRACK_ON)
		LIST_INSERT_HEAD(&tracking->trackers, tracker, link);
	if (lost & TRACK_ON)
		LIST_REMOVE(tracker, link);
	tracking->tracker_count += !!(gained & TRACK_ON) - !!(lost & TRACK_ON);
	tracking->broadcast_count += !!(gained & TRACK_BCAST) - !!(lost & TRACK_BCAST);
	node_listen(node, FEATURE_TRACKING, HOOKS_CHANGE, tracking->broadcast_count);
	tracker->mode = mode;
	directory_end_write(node);
	session->flags &= ~(SESSION_TRACKING | SESSION_TRACKING_BCAST | SESSION_TRACKING_BROKEN);
	session->flags |= (mode & TRACK_ON ? SESSION_TRACKING : 0) |
			  (mode & TRACK_BCAST ? SESSION_TRACKING_BCAST : 0);
	session_listen(session, FEATURE_TRACKING, mode & TRACK_ON);
}

void tracker_reset(struct session *session, bool closing)
{
	struct tracker *tracker = tracker_of(session);

	if (!tracker)
		return;
	directory_leave_all(session, TOPIC_PREFIX);
	set_mode(session, closing ? TRACK_CLOSED : 0);
	tracker->caching = false;
	if (closing) {
		session->state[FEATURE_TRACKING] = NULL;
		tracker_release(tracker);
	}
}

static void read_redirect(struct call *call, uint32_t index, int64_t *id)
{
	if (*id)
		reply_error(call, "ERR A client can only redirect to a single other client");
	else if (argument_integer(call, index, id) &&
		 !worker_session(node_worker_of(call->node, *id), *id))
		reply_error(call, "ERR The client ID you want redirect to does not exist");
}

static bool read_options(struct call *call, struct options *options)
{
	for (uint32_t i = 3; i < call->argc && !call_failed(call); i++) {
		if (argument_is(call, i, "redirect") && i + 1 < call->argc)
			read_redirect(call, ++i, &options->redirect_id);
		else if (argument_is(call, i, "prefix") && i + 1 < call->argc)
			directory_collect_name(&options->prefixes, call->argv[++i]);
		else if (argument_is(call, i, "bcast"))
			options->mode |= TRACK_BCAST;
		else if (argument_is(call, i, "optin"))
			options->mode |= TRACK_OPTIN;
		else if (argument_is(call, i, "optout"))
			options->mode |= TRACK_OPTOUT;
		else if (argument_is(call, i, "noloop"))
			options->mode |= TRACK_NOLOOP;
		else
			reply_error(call, ERROR_SYNTAX);
	}
	return !call_failed(call);
}

/* NULL if the options go together, and with the mode in force. */
static const char *find_conflict(const struct options *options, unsigned old)
{
	unsigned mode = options->mode;

	if (options->prefixes.len && !(mode & TRACK_BCAST))
		return "PREFIX option requires BCAST mode to be enabled";
	if (old & TRACK_ON && (old ^ mode) & TRACK_BCAST)
		return "You can't switch BCAST mode on/off before disabling tracking for this "
		       "client, and then re-enabling it with a different mode.";
	if (mode & TRACK_BCAST && mode & TRACK_OPTIONAL)
		return "OPTIN and OPTOUT are not compatible with BCAST";
	if ((mode & TRACK_OPTIONAL) == TRACK_OPTIONAL)
		return "You can't specify both OPTIN mode and OPTOUT mode";
	if (((mode | old) & TRACK_OPTIONAL) == TRACK_OPTIONAL)
		return "You can't switch OPTIN/OPTOUT mode before disabling tracking for this "
		       "client, and then re-enabling it with a different mode.";
	return NULL;
}

static int by_bytes(const void *a, const void *b)
{
	return span_compare(*(const struct span *)a, *(const struct span *)b);
}

/* Fills an empty buffer with the session's prefixes, in order, and returns their number. */
static size_t list_prefixes(const struct session *session, struct buffer *prefixes)
{
	size_t count = directory_joined_count(session, TOPIC_PREFIX);

	pubsub_visit_subscriptions(session, TOPIC_PREFIX, directory_collect_name, prefixes);
	if (count)
		qsort(prefixes->data, count, sizeof(struct span), by_bytes);
	return count;
}

struct candidate {
	struct span name; /* first, for by_bytes() */
	size_t position;  /* in the request, or EXISTING */
};

static void add_existing(void *candidates, struct span name)
{
	*(struct candidate *)buffer_extend(candidates, sizeof(struct candidate)) =
		(struct candidate){ name, EXISTING };
}

static void reply_overlap(struct call *call, const struct candidate *a, const struct candidate *b)
{
	const struct candidate *first = a->position < b->position ? a : b;
	const struct candidate *second = first == a ? b : a;

	reply_error(
		call,
		"ERR Prefix '%.*s' overlaps with %s prefix '%.*s'. Prefixes for a single client "
		"must not overlap.",
		SPAN_ARGS(first->name, QUOTED_BYTES_MAX),
		second->position == EXISTING ? "an existing" : "another provided",
		SPAN_ARGS(second->name, QUOTED_BYTES_MAX));
}

/* Once they are sorted, a prefix comes just before those that it overlaps. */
static bool check_prefixes(struct call *call, const struct span *added, size_t added_count)
{
	struct buffer list = { 0 };

	if (!added_count)
		return true;
	for (size_t i = 0; i < added_count; i++)
		*(struct candidate *)buffer_extend(&list, sizeof(struct candidate)) =
			(struct candidate){ added[i], i };
	pubsub_visit_subscriptions(call->session, TOPIC_PREFIX, add_existing, &list);

	struct candidate *all = (struct candidate *)list.data, *shortest = all;
	size_t count = list.len / sizeof(*all);

	qsort(all, count, sizeof(*all), by_bytes);
	for (size_t i = 1; i < count && !call_failed(call); i++) {
		if (!has_prefix(all[i].name, shortest->name))
			shortest = &all[i];
		else if (all[i].position != EXISTING || shortest->position != EXISTING)
			reply_overlap(call, shortest, &all[i]);
	}
	buffer_free(&list);
	return !call_failed(call);
}

static void turn_on(struct call *call, const struct options *options)
{
	struct session *session = call->session;
	const struct span *prefixes = (const struct span *)options->prefixes.data;
	size_t count = options->prefixes.len / sizeof(*prefixes);
	const char *conflict = find_conflict(options, mode_of(session));

	if (conflict)
		reply_error(call, "ERR %s", conflict);
	if (conflict || !check_prefixes(call, prefixes, count))
		return;
	if (!tracker_of(session)) {
		struct tracker *tracker = mem_alloc(sizeof(*tracker));

		*tracker = (struct tracker){ .references = 1, .id = session->id };
		session->state[FEATURE_TRACKING] = tracker;
	}
	tracker_of(session)->redirect_id = session->facts.redirect_id = options->redirect_id;
	set_mode(session, options->mode | TRACK_ON);
	if (options->mode & TRACK_BCAST && !count)
		directory_join(session, TOPIC_PREFIX, SPAN(""));
	for (size_t i = 0; i < count; i++)
		directory_join(session, TOPIC_PREFIX, prefixes[i]);
}

/*
 * A new tracker reads a key under its slot, after which any change to it sees the tracker. So the
 * other lcores run on, unless they may be using the tracker or have the session that it names.
 */
static bool concerns_other_lcores(struct call *call)
{
	int64_t id;

	for (uint32_t i = 3; i + 1 < call->argc; i++)
		if (argument_is(call, i, "redirect") && integer_parse(call->argv[i + 1], &id) &&
		    node_worker_of(call->node, id) != call->worker)
			return true;
	return tracker_of(call->session);
}

static void client_tracking(struct call *call)
{
	struct options options = { 0 };

	if (concerns_other_lcores(call) && !call_take_node(call, CMD_FREEZE))
		return;
	if (read_options(call, &options)) {
		if (argument_is(call, 2, "on"))
			turn_on(call, &options);
		else if (argument_is(call, 2, "off"))
			tracker_reset(call->session, false);
		else
			reply_error(call, ERROR_SYNTAX);
	}
	if (!call_failed(call))
		reply_ok(call);
	buffer_free(&options.prefixes);
}

static void client_caching(struct call *call)
{
	unsigned mode = mode_of(call->session);
	bool yes = argument_is(call, 2, "yes");

	if (!(mode & TRACK_ON)) {
		reply_error(call, "ERR CLIENT CACHING can be called only when the client is in "
				  "tracking mode with OPTIN or OPTOUT mode enabled");
	} else if (!yes && !argument_is(call, 2, "no")) {
		reply_error(call, ERROR_SYNTAX);
	} else if (!(mode & (yes ? TRACK_OPTIN : TRACK_OPTOUT))) {
		reply_error(
			call,
			"ERR CLIENT CACHING %s is only valid when tracking is enabled in %s mode.",
			yes ? "YES" : "NO", yes ? "OPTIN" : "OPTOUT");
	} else {
		tracker_of(call->session)->caching = true;
		reply_ok(call);
	}
}

static void client_getredir(struct call *call)
{
	const struct session *session = call->session;

	reply_integer(call,
		      session->flags & SESSION_TRACKING ? (int64_t)session->facts.redirect_id : -1);
}

static void reply_flags(struct call *call)
{
	unsigned mode = mode_of(call->session);
	bool caching = mode && tracker_of(call->session)->caching;
	const char *const names[] = {
		mode & TRACK_ON ? "on" : "off",
		mode & TRACK_BCAST ? "bcast" : NULL,
		mode & TRACK_OPTIN ? "optin" : NULL,
		mode & TRACK_OPTIN && caching ? "caching-yes" : NULL,
		mode & TRACK_OPTOUT ? "optout" : NULL,
		mode & TRACK_OPTOUT && caching ? "caching-no" : NULL,
		mode & TRACK_NOLOOP ? "noloop" : NULL,
		call->session->flags & SESSION_TRACKING_BROKEN ? "broken_redirect" : NULL,
	};
	struct outbox_gap gap = reply_open(call);
	size_t count = 0;

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (names[i]) {
			reply_text(call, names[i]);
			count++;
		}
	}
	reply_close_set(call, gap, count);
}

static void client_trackinginfo(struct call *call)
{
	struct buffer prefixes = { 0 };
	size_t count = list_prefixes(call->session, &prefixes);

	reply_map(call, 3);
	reply_text(call, "flags");
	reply_flags(call);
	reply_text(call, "redirect");
	client_getredir(call);
	reply_text(call, "prefixes");
	reply_array(call, count);
	for (size_t i = 0; i < count; i++)
		reply_bulk(call, ((const struct span *)prefixes.data)[i]);
	buffer_free(&prefixes);
}

const struct command tracking_commands[] = {
	{ "client|tracking", client_tracking, .arity = -3, .flags = CMD_CLIENT | CMD_OPEN,
	  .categories = ACL_CONNECTION,
	  .syntax = "<ON | OFF> [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] "
		    "[OPTIN] [OPTOUT] [NOLOOP]",
	  .summary = "Asks to be told when keys that this client may have cached change." },
	{ "client|caching", client_caching, .arity = 3, .flags = CMD_CLIENT,
	  .categories = ACL_CONNECTION, .syntax = "<YES | NO>",
	  .summary = "Says whether the next command's keys are tracked, under OPTIN or OPTOUT." },
	{ "client|getredir", client_getredir, .arity = 2, .flags = CMD_CLIENT,
	  .categories = ACL_CONNECTION,
	  .summary = "Gives the id that gets this client's invalidations: 0 for itself, -1 for "
		     "none." },
	{ "client|trackinginfo", client_trackinginfo, .arity = 2, .flags = CMD_CLIENT,
	  .categories = ACL_CONNECTION, .summary = "Describes this connection's tracking." },
	{ 0 },
};
