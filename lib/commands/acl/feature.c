/* Who may use the node: one user, with `requirepass` as its password, and protected mode. */
#include "commands/acl/auth.h"
#include "commands/commands.h"

struct auth {
	char *password; /* empty for none */
	bool protected_mode;
};

static const struct auth *auth_of(const struct node *node)
{
	return node->state[FEATURE_ACL];
}

static void set_needs_auth(struct session *session, bool needs)
{
	session->flags = (session->flags & ~SESSION_NEEDS_AUTH) | (needs ? SESSION_NEEDS_AUTH : 0);
	session_listen(session, FEATURE_ACL, needs);
}

/* The time that this takes does not depend on how much of the guess is right. */
static bool password_matches(struct span password, struct span guess)
{
	size_t difference = password.len ^ guess.len;

	for (size_t i = 0; i < guess.len; i++)
		difference |= (uint8_t)(guess.data[i] ^ password.data[i % password.len]);
	return !difference;
}

bool auth_user_exists(UNUSED const struct node *node, struct span user)
{
	return span_equal(user, SPAN(DEFAULT_USER));
}

bool auth_log_in(struct call *call, struct span user, struct span password)
{
	struct span required = span_of(auth_of(call->node)->password);

	if (!auth_user_exists(call->node, user) ||
	    (required.len && !password_matches(required, password))) {
		reply_error(call, "WRONGPASS invalid username-password pair or user is disabled.");
		return false;
	}
	set_needs_auth(call->session, false);
	return true;
}

static void auth_command(struct call *call)
{
	struct span user = call->argc == 3 ? call->argv[1] : SPAN(DEFAULT_USER);

	call->flags |= CALL_SECRET;
	if (call->argc > 3)
		reply_error(call, ERROR_SYNTAX);
	else if (call->argc == 2 && !*auth_of(call->node)->password)
		reply_error(call, "ERR AUTH <password> called without any password configured for "
				  "the default user. Are you sure your configuration is correct?");
	else if (auth_log_in(call, user, call->argv[call->argc - 1]))
		reply_ok(call);
}

static enum verdict admit(struct call *call)
{
	if (!(call->session->flags & SESSION_NEEDS_AUTH) || (call->command->flags & CMD_NO_AUTH))
		return VERDICT_GO;
	if (!*auth_of(call->node)->password) {
		set_needs_auth(call->session, false);
		return VERDICT_GO;
	}
	reply_error(call, "NOAUTH Authentication required.");
	return VERDICT_REFUSED;
}

static void log_out(struct session *session, bool closing)
{
	if (!closing)
		set_needs_auth(session, *auth_of(session->worker->node)->password);
}

static void opened(struct session *session)
{
	const struct auth *auth = auth_of(session->worker->node);

	log_out(session, false);
	if (!auth->protected_mode || *auth->password || session->stream->loopback)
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

static const struct command commands[] = {
	{ "auth", auth_command, .arity = -2,
	  .flags =
		  CMD_NO_SCRIPT | CMD_LOADING | CMD_STALE | CMD_FAST | CMD_NO_AUTH | CMD_ALLOW_BUSY,
	  .categories = ACL_CONNECTION, .syntax = "[username] password",
	  .summary = "Logs the connection in." },
	{ 0 },
};

#define SETTINGS_OWNER struct auth
static const struct setting settings[] = {
	SETTING_TEXT("requirepass", password, .flags = SETTING_SECRET,
		     .help = "The password that clients must give to AUTH"),
	SETTING_BOOL("protected-mode", protected_mode, .initial = true,
		     .help = "While there is no password, serve only clients on this host; none on "
			     "a DPDK port counts as one"),
	{ 0 },
};

const struct feature acl_feature = {
	.group = "connection",
	.commands = COMMAND_TABLES(commands),
	.settings = settings,
	.state_size = sizeof(struct auth),
	.opened = opened,
	.reset = log_out,
	.admit = admit,
};
