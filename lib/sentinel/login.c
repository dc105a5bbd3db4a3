/* Who a client of the agent is, and what it may do. */
#include "sentinel/client.h"

static const struct user *user_named(const struct client *client, struct span name)
{
	return users_find(&client->agent->access->users, name);
}

static bool needs_no_password(const struct client *client)
{
	const struct rights *rights = &user_named(client, SPAN(DEFAULT_USER))->rights;

	return rights->no_password && rights->enabled;
}

static void replace_text(char **field, struct span text)
{
	mem_free(*field);
	*field = mem_strdup(text);
}

bool login_welcome(struct client *client)
{
	if (!needs_no_password(client))
		return true;
	if (client->agent->access->protected_mode && !client->stream->loopback) {
		put_error(client, "DENIED Redis is running in protected mode: the agent has no "
				  "password, and so serves only its own host. Set 'requirepass'.");
		return false;
	}
	replace_text(&client->user, SPAN(DEFAULT_USER));
	return true;
}

static bool is_open_to_all(const struct client *client, const struct command *command)
{
	return client->agent->access->open_discovery &&
	       client->agent->handlers[command->id]->discovery;
}

/*
 * A node's users have rules for the node's commands, not the agent's. Those who may change the
 * node's role may also vote and configure.
 */
static bool user_may_run(const struct client *client, const struct user *user)
{
	const struct agent *agent = client->agent;
	const struct span role_change[] = { SPAN("replicaof"), SPAN("no"), SPAN("one") };
	struct call call = { .command = client->command,
			     .argv = client->argv,
			     .argc = client->argc };

	if (!agent->alone) {
		if (agent->handlers[client->command->id]->discovery || user->rights.unrestricted)
			return true;
		call = (struct call){ .command =
					      command_named(&agent->node->commands, role_change[0]),
				      .argv = role_change,
				      .argc = COUNT_OF(role_change) };
	}
	return call.command && rights_check(&user->rights, &call).reason == DENIED_NOTHING;
}

bool login_permits(struct client *client)
{
	const struct command *command = client->command;
	const struct user *user = client->user ? user_named(client, span_of(client->user)) : NULL;

	if (command->flags & CMD_NO_AUTH || is_open_to_all(client, command) ||
	    (user && user_may_run(client, user)))
		return true;
	if (user)
		put_error(client, "NOPERM User %s has no permissions to run the '%s' command",
			  client->user, command->name);
	else
		put_error(client, "NOAUTH Authentication required.");
	return false;
}

static bool log_in(struct client *client, struct span name, struct span password)
{
	const struct user *user = user_named(client, name);

	if (!user || !user->rights.enabled || !rights_accept(&user->rights, password)) {
		put_error(client, "WRONGPASS invalid username-password pair or user is disabled.");
		return false;
	}
	replace_text(&client->user, name);
	return true;
}

static void auth(struct client *client)
{
	const struct span *argv = client->argv;

	if (client->argc > 3)
		put_error(client, "ERR syntax error");
	else if (client->argc == 2 && needs_no_password(client))
		put_error(client,
			  "ERR AUTH <password> called without any password configured for the "
			  "default user. Are you sure your configuration is correct?");
	else if (log_in(client, client->argc == 3 ? argv[1] : SPAN(DEFAULT_USER),
			argv[client->argc - 1]))
		put_status(client, "OK");
}

static bool set_label(struct client *client, enum client_label label, struct span text)
{
	static const char *const names[LABEL_COUNT] = { "Client names", "lib-name", "lib-ver" };

	for (size_t i = 0; i < text.len; i++) {
		if (text.data[i] <= ' ' || text.data[i] > '~') {
			put_error(client,
				  "ERR %s cannot contain spaces, newlines or special characters.",
				  names[label]);
			return false;
		}
	}
	replace_text(&client->labels[label], text);
	return true;
}

static bool read_hello_options(struct client *client)
{
	const struct span *argv = client->argv, *name = NULL;

	for (uint32_t i = 2; i < client->argc; i++) {
		if (span_is(argv[i], "auth") && i + 2 < client->argc) {
			if (!log_in(client, argv[i + 1], argv[i + 2]))
				return false;
			i += 2;
		} else if (span_is(argv[i], "setname") && i + 1 < client->argc) {
			name = &argv[++i];
		} else {
			put_error(client, "ERR Syntax error in HELLO option '%.*s'",
				  SPAN_ARGS(argv[i], SHOWN_BYTES_MAX));
			return false;
		}
	}
	if (!client->user && !is_open_to_all(client, client->command)) {
		put_error(client,
			  "NOAUTH HELLO must be called with the client already authenticated, "
			  "or with AUTH <user> <pass>");
		return false;
	}
	return !name || set_label(client, LABEL_NAME, *name);
}

static void hello(struct client *client)
{
	int64_t protocol = client->protocol;

	if (client->argc > 1 && !integer_parse(client->argv[1], &protocol)) {
		put_error(client, "ERR Protocol version is not an integer or out of range");
		return;
	}
	if (protocol != 2 && protocol != 3) {
		put_error(client, "NOPROTO unsupported protocol version");
		return;
	}
	if (!read_hello_options(client))
		return;
	client->protocol = protocol;
	put_map(client, 6);
	put_pair(client, "server", "redis");
	put_pair(client, "version", REDIS_VERSION);
	put_text(client, "proto");
	put_integer(client, protocol);
	put_text(client, "id");
	put_integer(client, client->id);
	put_pair(client, "mode", "sentinel");
	put_text(client, "modules");
	put_array(client, 0);
}

static void quit(struct client *client)
{
	put_status(client, "OK");
	client_close(client);
}

static void set_name(struct client *client)
{
	if (set_label(client, LABEL_NAME, client->argv[2]))
		put_status(client, "OK");
}

static void set_info(struct client *client)
{
	bool library = span_is(client->argv[2], "lib-name");

	if (!library && !span_is(client->argv[2], "lib-ver"))
		put_error(client, "ERR Unrecognized option '%.*s'",
			  SPAN_ARGS(client->argv[2], SHOWN_BYTES_MAX));
	else if (set_label(client, library ? LABEL_LIBRARY : LABEL_VERSION, client->argv[3]))
		put_status(client, "OK");
}

static void get_name(struct client *client)
{
	if (*client_label(client, LABEL_NAME))
		put_text(client, client_label(client, LABEL_NAME));
	else
		put_null(client, '$');
}

static void own_id(struct client *client)
{
	put_integer(client, client->id);
}

static void who_am_i(struct client *client)
{
	put_text(client, client_user(client));
}

#define BEFORE_LOGIN .flags = CMD_NO_AUTH | CMD_FAST, .categories = ACL_CONNECTION

const struct agent_command login_rows[] = {
	AGENT_COMMAND("auth", auth, -2, DISCOVERY, BEFORE_LOGIN),
	AGENT_COMMAND("hello", hello, -1, DISCOVERY, BEFORE_LOGIN),
	AGENT_COMMAND("quit", quit, -1, DISCOVERY, BEFORE_LOGIN),
	AGENT_COMMAND("acl", NULL, -2, DISCOVERY),
	AGENT_COMMAND("acl|help", answer_help, 2, DISCOVERY, .summary = "Lists these."),
	AGENT_COMMAND("acl|whoami", who_am_i, 2, DISCOVERY,
		      .summary = "Names this connection's user."),
	AGENT_COMMAND("client", NULL, -2, DISCOVERY),
	AGENT_COMMAND("client|help", answer_help, 2, DISCOVERY, CONNECTION("Lists these.")),
	AGENT_COMMAND("client|setname", set_name, 3, DISCOVERY, .syntax = "name",
		      CONNECTION("Names this connection.")),
	AGENT_COMMAND("client|getname", get_name, 2, DISCOVERY, CONNECTION("Gives that name.")),
	AGENT_COMMAND("client|setinfo", set_info, 4, DISCOVERY,
		      .syntax = "<LIB-NAME | LIB-VER> text",
		      CONNECTION("Records which library this connection uses.")),
	AGENT_COMMAND("client|id", own_id, 2, DISCOVERY,
		      CONNECTION("Gives this connection's number.")),
	{ .run = NULL },
};
