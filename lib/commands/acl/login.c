/* Sessions and their users: logging in, admission, and what follows when rights change. */
#include "commands/acl/users.h"
#include "commands/blocking/waiter.h"
#include "commands/pubsub/pubsub.h"

static bool is_open_to_all(const struct acl *acl)
{
	return acl->default_user->rights.enabled && acl->default_user->rights.no_password;
}

/* The admit hook does not run for a session that may do everything. */
static void assign(struct session *session, struct user *user, bool needs_auth)
{
	session->state[FEATURE_ACL] = user;
	session->facts.user_name = user->name.data;
	session->flags =
		(session->flags & ~SESSION_NEEDS_AUTH) | (needs_auth ? SESSION_NEEDS_AUTH : 0);
	session_listen(session, FEATURE_ACL, needs_auth || !user->rights.unrestricted);
}

bool auth_user_exists(const struct node *node, struct span user)
{
	return users_find(&acl_of(node)->users, user);
}

bool auth_log_in(struct call *call, struct span name, struct span password)
{
	struct acl *acl = acl_of(call->node);
	struct user *user = users_find(&acl->users, name);

	/* An unknown name costs a hash too, so that the time does not tell which names exist. */
	if (!rights_accept(user ? &user->rights : &acl->nobody.rights, password) || !user) {
		denials_add(call, DENIED_AUTH, call->argv[0], name);
		reply_error(call, "WRONGPASS invalid username-password pair or user is disabled.");
		return false;
	}
	if (!call->session->replay)
		assign(call->session, user, false);
	return true;
}

static void auth_command(struct call *call)
{
	struct span user = call->argc == 3 ? call->argv[1] : SPAN(DEFAULT_USER);

	call->flags |= CALL_SECRET;
	if (call->argc > 3)
		reply_error(call, ERROR_SYNTAX);
	else if (call->argc == 2 && acl_of(call->node)->default_user->rights.no_password)
		reply_error(call, "ERR AUTH <password> called without any password configured for "
				  "the default user. Are you sure your configuration is correct?");
	else if (auth_log_in(call, user, call->argv[call->argc - 1]))
		reply_ok(call);
}

static void log_denial(const struct call *call, const struct user *user, struct denial denial)
{
	denials_add(call, denial.reason,
		    denial.argument ? call->argv[denial.argument] : span_of(call->command->name),
		    user->name);
}

static NOINLINE void refuse(struct call *call, const struct user *user, struct denial denial)
{
	static const char *const lost[] = {
		[DENIED_COMMAND] = "execute the command or subcommand",
		[DENIED_KEY] = "touch the specified keys",
		[DENIED_CHANNEL] = "access one of the channels used as arguments",
	};
	bool in_script = call->flags & CALL_IN_SCRIPT;
	struct buffer text = { 0 };

	buffer_printf(&text, in_script ? "ERR ACL failure in script: " : "NOPERM ");
	if (!in_script && call->flags & CALL_IN_TRANSACTION)
		buffer_printf(
			&text,
			"ACLs rules changed between the moment the transaction was accumulated "
			"and the EXEC call. This command is no longer allowed for the following "
			"reason: no permission to %s",
			lost[denial.reason]);
	else
		denial_describe(denial, user, call, false, &text);
	log_denial(call, user, denial);
	reply_error_span(call, buffer_span(&text));
	buffer_free(&text);
}

enum verdict login_admit(struct call *call)
{
	struct session *session = call->session;
	struct user *user = session->state[FEATURE_ACL];

	if (UNLIKELY(session->flags & SESSION_NEEDS_AUTH)) {
		if (is_open_to_all(acl_of(call->node))) {
			assign(session, user, false);
		} else if (!(call->command->flags & CMD_NO_AUTH)) {
			reply_error(call, "NOAUTH Authentication required.");
			return VERDICT_REFUSED;
		}
	}

	struct denial denial = rights_check(&user->rights, call);

	if (LIKELY(denial.reason == DENIED_NOTHING))
		return VERDICT_GO;
	refuse(call, user, denial);
	return VERDICT_REFUSED;
}

void login_reset(struct session *session, bool closing)
{
	const struct acl *acl = acl_of(session->worker->node);

	if (!closing && !session->replay)
		assign(session, acl->default_user, !is_open_to_all(acl));
}

static void log_in_by_certificate(struct session *session, struct span name)
{
	struct node *node = session->worker->node;
	struct user *user = users_find(&acl_of(node)->users, name);

	if (user && user->rights.enabled)
		assign(session, user, false);
	else
		denials_add(&(struct call){ .session = session,
					    .node = node,
					    .now_ms = (int64_t)(clock_unix_ns() / NS_PER_MS) },
			    DENIED_CERTIFICATE, SPAN(""), name);
}

void login_opened(struct session *session)
{
	const struct acl *acl = acl_of(session->worker->node);
	const struct stream *stream = session->stream;
	const char *certified = stream->secure ? stream->ops->certified_user(stream) : NULL;

	login_reset(session, false);
	if (certified)
		log_in_by_certificate(session, span_of(certified));
	if (!acl->protected_mode || !acl->default_user->rights.no_password || stream->loopback)
		return;
	encode_line(
		session_outbox(session), '-',
		SPAN("DENIED Redis is running in protected mode: with no password set, it serves "
		     "only clients on its own host. Set 'requirepass', or on a trusted network "
		     "'protected-mode no'."));
	counter_add(&session->worker->counters.rejected_connections, 1);
	session_wrote(session);
	session_close(session);
}

/* A woken command runs with no session, so it is checked here instead. */
static void review_wait(struct call *call, struct session *session, const struct user *user)
{
	struct waiter *waiter = session->state[FEATURE_BLOCKING];
	struct call blocked = { .argv = waiter->argv,
				.argc = waiter->argc,
				.command = waiter->command,
				.session = session,
				.node = call->node,
				.now_ms = call->now_ms };
	struct denial denial = rights_check(&user->rights, &blocked);
	struct buffer text = { 0 };

	if (denial.reason == DENIED_NOTHING)
		return;
	buffer_printf(&text, "NOPERM ");
	denial_describe(denial, user, &blocked, false, &text);
	if (waiter_interrupt(call->worker, waiter, text.data))
		log_denial(&blocked, user, denial);
	buffer_free(&text);
}

struct subscription_check {
	const struct rights *rights;
	enum topic_kind kind;
	bool lost;
};

static void check_subscription(void *context, struct span name)
{
	struct subscription_check *check = context;

	check->lost |= !rights_allow_channel(check->rights, name, check->kind == TOPIC_PATTERN);
}

static bool has_lost_channel(const struct session *session, const struct user *user)
{
	struct subscription_check check = { &user->rights };

	for (check.kind = TOPIC_CHANNEL; check.kind <= TOPIC_SHARD; check.kind++)
		pubsub_visit_subscriptions(session, check.kind, check_subscription, &check);
	return check.lost;
}

static void review(struct call *call, struct session *session, const struct buffer *users)
{
	struct user *nobody = &acl_of(call->node)->nobody;
	struct user *user = users_find(users, session_user(session)->name);

	assign(session, user ? user : nobody, session->flags & SESSION_NEEDS_AUTH);
	if (user && user->rights.unrestricted)
		return;
	if (!user || has_lost_channel(session, user)) {
		if (session == call->session)
			session_close(session);
		else
			session_abort(session);
	} else if (session->state[FEATURE_BLOCKING]) {
		review_wait(call, session, user);
	}
}

void login_review(struct call *call, const struct buffer *users)
{
	struct session *session;

	for (unsigned lcore = 0; lcore < call->node->worker_count; lcore++)
		TAILQ_FOREACH(session, &call->node->workers[lcore]->sessions, link)
			if (session_user(session))
				review(call, session, users);
}

const struct command login_commands[] = {
	{ "auth", auth_command, .arity = -2,
	  .flags = CMD_ACL | CMD_FAST | CMD_NO_AUTH | CMD_ALLOW_BUSY, .categories = ACL_CONNECTION,
	  .syntax = "[username] password", .summary = "Logs the connection in.",
	  .group = "connection" },
	{ 0 },
};
