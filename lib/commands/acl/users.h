/* The node's users, as the files of this family share them. */
#pragma once

#include <pthread.h>

#include "commands/acl/auth.h"
#include "commands/acl/rights.h"

struct user {
	struct span name; /* owned, with a terminator */
	struct rights rights;
};

/* A list of users is a buffer of pointers, in order of name. */
struct user *users_find(const struct buffer *users, struct span name);
/* The name is not in the list. The user takes the rights over. */
struct user *users_add(struct buffer *users, struct span name, struct rights rights);
/* Does nothing if there is no such user. */
void users_move(struct buffer *users, struct span name, struct buffer *to);
void users_free(struct buffer *users);

/* Returns NULL, or why no user may have this name. */
const char *user_check_name(struct span name);
/* Appends its line of ACL LIST, without a line break. */
void user_describe(const struct user *user, struct buffer *out);

struct denial_log {
	pthread_mutex_t lock;
	TAILQ_HEAD(denial_entries, denial_entry) entries; /* newest first */
	int64_t count, next_id;
	_Atomic uint64_t totals[DENIED_NOTHING];
};

/* All but the log changes only while the other lcores are frozen. */
struct acl {
	struct buffer password;
	char *path;
	bool protected_mode;
	int pubsub_default;
	int64_t log_entries_max;
	struct buffer declared; /* terms: the words of the `user` lines, each last one tagged */

	const struct command_table *commands;
	struct buffer users;
	struct user *default_user;
	struct user nobody;	/* for the sessions of a deleted user, until they have closed */
	struct rights replaced; /* the default user's, before `requirepass` last changed */
	uint64_t replaced_in;	/* which CONFIG SET that was, from 1 */
	struct denial_log log;
};

static inline struct acl *acl_of(const struct node *node)
{
	return node->state[FEATURE_ACL];
}

static inline struct rule_context acl_context(const struct acl *acl)
{
	return (struct rule_context){ acl->commands, acl->pubsub_default };
}

/* NULL for a replayed session, or none. */
static inline const struct user *session_user(const struct session *session)
{
	return session ? session->state[FEATURE_ACL] : NULL;
}

/* login.c */
extern const struct command login_commands[];
void login_opened(struct session *session);
void login_reset(struct session *session, bool closing);
enum verdict login_admit(struct call *call);
/*
 * While frozen, once rights have changed: moves each session to the user of its name in `users`,
 * or closes it, and ends the subscriptions and waits that are no longer allowed.
 */
void login_review(struct call *call, const struct buffer *users);

/* check.c */
/* Without an error code. Only `naming` shows the key or channel. */
void denial_describe(struct denial denial, const struct user *user, const struct call *call,
		     bool naming, struct buffer *out);

/* denials.c */
void denials_add(const struct call *call, enum denial_reason reason, struct span object,
		 struct span user);
void denials_trim(struct denial_log *log, int64_t most);
void denials_command(struct call *call);

/* file.c */
extern const struct command acl_file_commands[];
/* The callbacks of the `user` setting. */
int declared_parse(void *field, const struct span *words, uint32_t count, struct buffer *error);
void declared_format(const void *field, struct buffer *out);
void declared_release(void *field);
/* Reads the ACL file, or else the `user` lines, into an empty list, which may be left partial. */
int users_load(const struct acl *acl, struct buffer *users, struct buffer *error);

/* admin.c */
extern const struct command acl_commands[];

#define CMD_ACL (CMD_NO_SCRIPT | CMD_LOADING | CMD_STALE)
