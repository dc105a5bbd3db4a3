/* ACL LOG: recent refusals, with repeats counted in one entry. */
#include "commands/acl/users.h"
#include "commands/connection/connection.h"
#include "commands/queue.h"

/* A refusal joins a like one among this many of the newest, unless that one is this old. */
#define GROUPED_ENTRIES_MAX 10
#define GROUPED_AGE_MAX_MS (60 * (int64_t)MS_PER_S)
#define KEPT_BYTES_MAX (4 * KIB)
#define SHOWN_BY_DEFAULT 10

struct denial_entry {
	TAILQ_ENTRY(denial_entry) link;
	enum denial_reason reason;
	const char *context;
	struct buffer object, user, client;
	int64_t id, count, created_ms, updated_ms;
};

static void entry_free(struct denial_entry *entry)
{
	buffer_free(&entry->object);
	buffer_free(&entry->user);
	buffer_free(&entry->client);
	mem_free(entry);
}

static void trim(struct denial_log *log, int64_t most)
{
	struct denial_entry *oldest = QUEUE_LAST(&log->entries, struct denial_entry, link);

	for (; oldest && log->count > most; log->count--) {
		struct denial_entry *newer =
			QUEUE_BEFORE(&log->entries, oldest, struct denial_entry, link);

		TAILQ_REMOVE(&log->entries, oldest, link);
		entry_free(oldest);
		oldest = newer;
	}
}

void denials_trim(struct denial_log *log, int64_t most)
{
	pthread_mutex_lock(&log->lock);
	trim(log, most);
	pthread_mutex_unlock(&log->lock);
}

static struct denial_entry *find_like(struct denial_log *log, const struct denial_entry *fresh)
{
	struct denial_entry *entry = TAILQ_FIRST(&log->entries);

	for (int i = 0; entry && i < GROUPED_ENTRIES_MAX; i++, entry = TAILQ_NEXT(entry, link))
		if (entry->reason == fresh->reason && strcmp(entry->context, fresh->context) == 0 &&
		    fresh->updated_ms - entry->updated_ms <= GROUPED_AGE_MAX_MS &&
		    span_equal(buffer_span(&entry->object), buffer_span(&fresh->object)) &&
		    span_equal(buffer_span(&entry->user), buffer_span(&fresh->user)))
			return entry;
	return NULL;
}

static const char *context_of(const struct call *call)
{
	if (call->flags & CALL_IN_SCRIPT)
		return "lua";
	if (call->flags & CALL_IN_TRANSACTION || call->session->flags & SESSION_IN_MULTI)
		return "multi";
	return "toplevel";
}

void denials_add(const struct call *call, enum denial_reason reason, struct span object,
		 struct span user)
{
	struct acl *acl = acl_of(call->node);
	struct denial_log *log = &acl->log;
	struct denial_entry *entry = mem_alloc(sizeof(*entry));

	*entry = (struct denial_entry){ .reason = reason,
					.context = context_of(call),
					.count = 1,
					.created_ms = call->now_ms,
					.updated_ms = call->now_ms };
	buffer_append(&entry->object,
		      (struct span){ object.data, MIN(object.len, KEPT_BYTES_MAX) });
	buffer_append(&entry->user, (struct span){ user.data, MIN(user.len, KEPT_BYTES_MAX) });
	client_describe(call->session, &entry->client);
	log->totals[reason]++;

	pthread_mutex_lock(&log->lock);

	struct denial_entry *like = find_like(log, entry);

	if (like) {
		entry->id = like->id;
		entry->count += like->count;
		entry->created_ms = like->created_ms;
		TAILQ_REMOVE(&log->entries, like, link);
		entry_free(like);
	} else {
		entry->id = log->next_id++;
		log->count++;
	}
	TAILQ_INSERT_HEAD(&log->entries, entry, link);
	trim(log, acl->log_entries_max);
	pthread_mutex_unlock(&log->lock);
}

static void reply_entry(struct call *call, const struct denial_entry *entry)
{
	static const char *const reasons[] = { [DENIED_COMMAND] = "command",
					       [DENIED_KEY] = "key",
					       [DENIED_CHANNEL] = "channel",
					       [DENIED_AUTH] = "auth",
					       [DENIED_CERTIFICATE] = "tls-cert" };

	reply_map(call, 10);
	reply_text(call, "count");
	reply_integer(call, entry->count);
	reply_text(call, "reason");
	reply_text(call, reasons[entry->reason]);
	reply_text(call, "context");
	reply_text(call, entry->context);
	reply_text(call, "object");
	reply_bulk(call, buffer_span(&entry->object));
	reply_text(call, "username");
	reply_bulk(call, buffer_span(&entry->user));
	reply_text(call, "age-seconds");
	reply_double(call, (double)MAX(call->now_ms - entry->updated_ms, 0) / MS_PER_S);
	reply_text(call, "client-info");
	reply_bulk(call, buffer_span(&entry->client));
	reply_text(call, "entry-id");
	reply_integer(call, entry->id);
	reply_text(call, "timestamp-created");
	reply_integer(call, entry->created_ms);
	reply_text(call, "timestamp-last-updated");
	reply_integer(call, entry->updated_ms);
}

static void reply_newest(struct call *call, struct denial_log *log, int64_t count)
{
	pthread_mutex_lock(&log->lock);
	count = MIN(MAX(count, 0), log->count);
	reply_array(call, count);
	for (const struct denial_entry *entry = TAILQ_FIRST(&log->entries); count > 0;
	     entry = TAILQ_NEXT(entry, link), count--)
		reply_entry(call, entry);
	pthread_mutex_unlock(&log->lock);
}

void denials_command(struct call *call)
{
	struct denial_log *log = &acl_of(call->node)->log;
	int64_t count = SHOWN_BY_DEFAULT;

	if (call->argc > 3) {
		reply_subcommand_error(call);
	} else if (call->argc == 3 && argument_is(call, 2, "reset")) {
		denials_trim(log, 0);
		reply_ok(call);
	} else if (call->argc == 2 || argument_integer(call, 2, &count)) {
		reply_newest(call, log, count);
	}
}
