/* The agent's own clients, and how their commands are declared and answered. */
#pragma once

#include "sentinel/agent.h"
#include "session/encode.h"

enum client_label {
	LABEL_NAME,
	LABEL_LIBRARY,
	LABEL_VERSION,
	LABEL_COUNT
};

struct client {
	TAILQ_ENTRY(client) entry;
	struct agent *agent;
	struct stream *stream;
	struct input input;
	int64_t id, opened_ms, active_ms;
	unsigned protocol;
	char *user; /* NULL until it has logged in */
	char *labels[LABEL_COUNT];
	struct buffer channels, patterns; /* terms */
	bool waiting; /* set by a handler, with no reply: the request is offered again */
	bool hung_up, closing;

	const struct command *command; /* the latest */
	const struct span *argv;
	uint32_t argc;
};

static inline const char *client_label(const struct client *client, enum client_label label)
{
	return client->labels[label] ? client->labels[label] : "";
}

static inline const char *client_user(const struct client *client)
{
	return client->user ? client->user : DEFAULT_USER;
}

struct agent_command {
	struct command row;
	void (*run)(struct client *client);
	bool discovery; /* an embedded agent may answer it without a password */
};

#define AGENT_COMMAND(command_name, handler, command_arity, is_discovery, ...)              \
	{                                                                                   \
		{ .name = (command_name), .arity = (command_arity), __VA_ARGS__ }, handler, \
			is_discovery                                                        \
	}
#define SUBCOMMAND(name, handler, arity, is_discovery, arguments, text)                   \
	AGENT_COMMAND("sentinel|" name, handler, arity, is_discovery, .flags = CMD_ADMIN, \
		      .syntax = (arguments), .summary = (text))
#define CONNECTION(text) .categories = ACL_CONNECTION, .summary = (text)
#define DISCOVERY true
#define PRIVILEGED false

/* Each ends with a zeroed row. */
extern const struct agent_command login_rows[], listing_rows[], about_rows[], subscription_rows[],
	inspect_rows[], control_rows[], configure_rows[];

/* about.c */
void about_give_status(const struct agent *agent);

/* client.c */
void clients_build_commands(struct agent *agent);
/* Offers waiting requests again, and frees the clients that are closing. */
void clients_step(struct agent *agent);
void clients_free(struct agent *agent);
/* After appending to its outbox. */
void client_flush(struct client *client);
void client_close(struct client *client);

/* login.c */
/* False, with the reply written, if protected mode turns the new client away. */
bool login_welcome(struct client *client);
/* False, with the reply written, if the client may not run its request. */
bool login_permits(struct client *client);

/* subscriptions.c */
void subscriptions_publish(struct agent *agent, struct span channel, struct span payload);
size_t terms_count(const struct buffer *terms);

/* about.c */
void answer_help(struct client *client);

/* inspect.c */
/* The group that argument 2 names; or NULL, with the reply written. */
struct group *client_group(struct client *client);

/* control.c */
/* Saves the state, and replies OK or why it could not. */
void client_save(struct client *client);

/* put.c: replies. */
void put_status(struct client *client, const char *text);
void put_error(struct client *client, const char *format, ...) PRINTF_LIKE(2);
void put_integer(struct client *client, int64_t value);
void put_bulk(struct client *client, struct span bytes);
void put_text(struct client *client, const char *text);
/* `resp2_type` is '$' or '*'. */
void put_null(struct client *client, char resp2_type);
void put_array(struct client *client, size_t count);
void put_map(struct client *client, size_t pairs);
void put_push(struct client *client, size_t count);
void put_pair(struct client *client, const char *name, const char *value);
/* The number goes as text, as it does from redis-sentinel. */
void put_number_pair(struct client *client, const char *name, int64_t value);
/* Sends the text as a verbatim string, and frees it. */
void put_page(struct client *client, struct buffer *text);

/* A map or an array whose length is known only at its end. */
struct open_list {
	struct outbox_gap gap;
	size_t count;
};

struct open_list put_open_list(struct client *client);
void put_close_map(struct client *client, struct open_list list);
void put_close_array(struct client *client, struct open_list list);
