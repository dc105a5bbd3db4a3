/* Serves the agent's port. */
#include <ctype.h>

#include "sentinel/client.h"

#define REQUEST_BYTES_MAX MIB
#define UNSENT_BYTES_MAX (32 * MIB)
/* A client that has not logged in gets this much less of both. */
#define STRANGER_DIVISOR 32
#define ARGUMENTS_ON_STACK 16

static const struct agent_command *const tables[] = { login_rows,	 listing_rows, about_rows,
						      subscription_rows, inspect_rows, control_rows,
						      configure_rows };

void clients_build_commands(struct agent *agent)
{
	struct command_table *table = &agent->commands;

	for (size_t i = 0; i < COUNT_OF(tables); i++)
		for (const struct agent_command *command = tables[i]; command->row.name; command++)
			command_table_add(table, (struct command[]){ command->row, { 0 } },
					  "sentinel");
	command_table_build(table);
	agent->handlers = mem_zalloc(table->count * sizeof(*agent->handlers));
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		for (const struct agent_command *command = tables[i]; command->row.name; command++)
			agent->handlers[command_named(table, span_of(command->row.name))->id] =
				command;
}

static size_t allowance(const struct client *client, size_t bytes)
{
	return client->user ? bytes : bytes / STRANGER_DIVISOR;
}

static bool is_overflowing(const struct client *client)
{
	return outbox_len(&client->stream->out) > allowance(client, UNSENT_BYTES_MAX) ||
	       outbox_is_spoiled(&client->stream->out);
}

void client_close(struct client *client)
{
	client->closing = true;
	client->agent->clients_need_step = true;
}

void client_flush(struct client *client)
{
	stream_send(client->stream);
	if (is_overflowing(client))
		client_close(client);
}

static void refuse_unknown(struct client *client)
{
	const struct span *argv = client->argv;
	const struct command *parent = command_named(&client->agent->commands, argv[0]);
	struct buffer text = { 0 };

	if (parent && parent->subcommand_count) {
		for (const char *c = parent->name; *c; c++)
			buffer_printf(&text, "%c", toupper(*c));
		put_error(client, "ERR unknown subcommand '%.*s'. Try %s HELP.",
			  SPAN_ARGS(argv[1], SHOWN_BYTES_MAX), text.data);
	} else {
		buffer_printf(&text, "%s", client->argc > 1 ? ", with args beginning with: " : "");
		for (uint32_t i = 1; i < client->argc && text.len < SHOWN_BYTES_MAX; i++)
			buffer_printf(&text, "'%.*s' ", SPAN_ARGS(argv[i], SHOWN_BYTES_MAX));
		put_error(client, "ERR unknown command '%.*s'%s",
			  SPAN_ARGS(argv[0], SHOWN_BYTES_MAX), text.data);
	}
	buffer_free(&text);
}

/* In RESP2, a subscriber could not tell most replies from messages. */
static bool is_barred_by_subscription(const struct client *client)
{
	const char *name = client->command->name;

	return client->protocol == 2 && (client->channels.len || client->patterns.len) &&
	       !strstr(name, "subscribe") && strcmp(name, "ping") != 0 && strcmp(name, "quit") != 0;
}

static void execute(struct client *client, const struct span *argv, uint32_t argc)
{
	const struct agent *agent = client->agent;
	const struct command *command = command_find(&agent->commands, argv, argc);

	client->argv = argv;
	client->argc = argc;
	client->command = command;
	client->active_ms = agent->now_ms;
	/* A web page can make a browser send an HTTP request, with commands in its body. */
	if (!command && (span_is(argv[0], "post") || span_is(argv[0], "host:")))
		client_close(client);
	else if (!command)
		refuse_unknown(client);
	else if (!command_takes(command, argc))
		put_error(client, "ERR wrong number of arguments for '%s' command", command->name);
	else if (!login_permits(client))
		return;
	else if (is_barred_by_subscription(client))
		put_error(client,
			  "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / "
			  "QUIT / RESET are allowed in this context",
			  command->name);
	else
		agent->handlers[command->id]->run(client);
}

static void refuse_input(struct client *client, const char *reason)
{
	put_error(client, "ERR Protocol error: %s", reason);
	client_close(client);
}

/* Returns whether another request may follow. */
static bool serve_request(struct client *client)
{
	resp_parser *parse = resp_paths()[0]->parse;
	const struct resp_limits limits = { .bulk_bytes_max = REQUEST_BYTES_MAX };
	struct input *input = &client->input;
	struct span few[ARGUMENTS_ON_STACK], *many = NULL;
	struct resp_request request;
	enum resp_status status =
		parse(input->unread, &limits, &input->progress, few, COUNT_OF(few), &request);

	if (status == RESP_NO_ROOM) {
		many = mem_alloc(request.argc * sizeof(*many));
		status = parse(input->unread, &limits, &input->progress, many, request.argc,
			       &request);
	} else if (status == RESP_INLINE) {
		many = resp_split_line((struct span){ input->unread.data, request.len },
				       &request.argc);
		if (!many)
			refuse_input(client, "unbalanced quotes in request");
	}
	if (status == RESP_MALFORMED)
		refuse_input(client, request.error);

	bool whole = status != RESP_INCOMPLETE && !client->closing;

	if (whole && request.argc)
		execute(client, many ? many : few, request.argc);
	if (whole && !client->waiting)
		input_consume(input, request.len);
	mem_free(many);
	return whole && !client->waiting;
}

static void serve(struct client *client)
{
	client->waiting = false;
	while (client->input.unread.len && !client->closing && serve_request(client))
		client_flush(client);
	client->agent->clients_need_step |= client->waiting;
	if (client->input.unread.len > allowance(client, REQUEST_BYTES_MAX) && !client->closing)
		refuse_input(client, "the request is too long for a sentinel");
	if (input_keep(&client->input) || (client->hung_up && !client->waiting))
		client_close(client);
	client_flush(client);
}

static void opened(struct stream *stream)
{
	struct agent *agent = stream->owner;
	struct client *client = mem_alloc(sizeof(*client));

	*client = (struct client){ .agent = agent,
				   .stream = stream,
				   .id = ++agent->last_client_id,
				   .opened_ms = agent->now_ms,
				   .active_ms = agent->now_ms,
				   .protocol = 2 };
	stream->owner = client;
	TAILQ_INSERT_TAIL(&agent->clients, client, entry);
	if (++agent->client_count > agent->clients_max)
		put_error(client, "ERR max number of clients reached");
	else if (login_welcome(client))
		return;
	client_flush(client);
	client_close(client);
}

static void received(struct stream *stream, struct span bytes)
{
	struct client *client = stream->owner;

	if (client->closing || input_add(&client->input, bytes))
		client_close(client);
	else
		serve(client);
}

static void ended(struct stream *stream, int error)
{
	struct client *client = stream->owner;

	client->hung_up = true;
	if (error || !client->waiting)
		client_close(client);
}

const struct stream_handler sentinel_handler = { opened, received, ended };

static void destroy(struct client *client)
{
	struct stream *stream = client->stream;

	TAILQ_REMOVE(&client->agent->clients, client, entry);
	client->agent->client_count--;
	if (is_overflowing(client))
		stream->ops->abort(stream);
	else
		stream->ops->close(stream);
	input_free(&client->input);
	terms_free(&client->channels);
	terms_free(&client->patterns);
	for (int label = 0; label < LABEL_COUNT; label++)
		mem_free(client->labels[label]);
	mem_free(client->user);
	mem_free(client);
}

void clients_step(struct agent *agent)
{
	if (!agent->clients_need_step)
		return;
	agent->clients_need_step = false;
	for (struct client *client = TAILQ_FIRST(&agent->clients), *next; client; client = next) {
		next = TAILQ_NEXT(client, entry);
		if (client->waiting && !client->closing)
			serve(client);
		if (client->closing)
			destroy(client);
	}
}

void clients_free(struct agent *agent)
{
	struct client *client;

	TAILQ_FOREACH(client, &agent->clients, entry)
		client_close(client);
	clients_step(agent);
}
