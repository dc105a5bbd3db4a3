/* CLIENT INFO, LIST and KILL on the agent's port. */
#include "sentinel/client.h"

/* A zeroed field passes every client. */
struct filter {
	const struct span *ids;
	uint32_t id_count;
	const struct span *peer, *local, *user, *type;
	int64_t age_min_s;
	const struct client *spared;
};

static bool is_subscriber(const struct client *client)
{
	return client->channels.len || client->patterns.len;
}

static void describe(const struct client *client, struct buffer *text)
{
	int64_t now_ms = client->agent->now_ms;
	char peer[ADDRESS_TEXT_MAX], local[ADDRESS_TEXT_MAX];

	buffer_printf(
		text,
		"id=%" PRId64 " addr=%s laddr=%s fd=%d name=%s age=%" PRId64 " idle=%" PRId64
		" flags=%s db=0 sub=%zu psub=%zu cmd=%s user=%s resp=%u lib-name=%s lib-ver=%s\n",
		client->id, address_format(&client->stream->peer, peer),
		address_format(&client->stream->local, local), client->stream->fd,
		client_label(client, LABEL_NAME), (now_ms - client->opened_ms) / MS_PER_S,
		(now_ms - client->active_ms) / MS_PER_S, is_subscriber(client) ? "P" : "N",
		terms_count(&client->channels), terms_count(&client->patterns),
		client->command ? client->command->name : "NULL", client_user(client),
		client->protocol, client_label(client, LABEL_LIBRARY),
		client_label(client, LABEL_VERSION));
}

static void own_info(struct client *client)
{
	struct buffer text = { 0 };

	describe(client, &text);
	put_page(client, &text);
}

static bool has_id(const struct filter *filter, const struct client *client)
{
	int64_t id;

	for (uint32_t i = 0; i < filter->id_count; i++)
		if (integer_parse(filter->ids[i], &id) && id == client->id)
			return true;
	return !filter->id_count;
}

static bool is_or_any(const struct span *wanted, const char *text)
{
	return !wanted || span_is(*wanted, text);
}

static bool passes(const struct filter *filter, const struct client *client)
{
	char address[ADDRESS_TEXT_MAX];

	return !client->closing && client != filter->spared && has_id(filter, client) &&
	       is_or_any(filter->peer, address_format(&client->stream->peer, address)) &&
	       is_or_any(filter->local, address_format(&client->stream->local, address)) &&
	       is_or_any(filter->type, is_subscriber(client) ? "pubsub" : "normal") &&
	       (!filter->user || span_equal(*filter->user, span_of(client_user(client)))) &&
	       (client->agent->now_ms - client->opened_ms) / MS_PER_S >= filter->age_min_s;
}

/* Each of these returns false with the reply written. */

static bool refuse(struct client *client, const char *reason)
{
	put_error(client, "ERR %s", reason);
	return false;
}

static bool read_type(struct client *client, struct filter *filter, const struct span *type)
{
	static const char *const names[] = { "normal", "pubsub", "master", "replica", "slave" };

	filter->type = type;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (span_is(*type, names[i]))
			return true;
	put_error(client, "ERR Unknown client type '%.*s'", SPAN_ARGS(*type, SHOWN_BYTES_MAX));
	return false;
}

static bool read_user(struct client *client, struct filter *filter, const struct span *name)
{
	filter->user = name;
	if (users_find(&client->agent->access->users, *name))
		return true;
	put_error(client, "ERR No such user '%.*s'", SPAN_ARGS(*name, SHOWN_BYTES_MAX));
	return false;
}

static bool read_age(struct client *client, struct filter *filter, struct span age)
{
	if (!integer_parse(age, &filter->age_min_s))
		return refuse(client, "maxage is not an integer or out of range");
	return filter->age_min_s > 0 || refuse(client, "maxage should be greater than 0");
}

static bool read_kill_pair(struct client *client, struct filter *filter, const struct span *pair)
{
	const struct span *value = pair + 1;
	int64_t id;

	if (span_is(*pair, "type"))
		return read_type(client, filter, value);
	if (span_is(*pair, "user"))
		return read_user(client, filter, value);
	if (span_is(*pair, "maxage"))
		return read_age(client, filter, *value);
	if (span_is(*pair, "id")) {
		filter->ids = value;
		filter->id_count = 1;
		return (integer_parse(*value, &id) && id > 0) ||
		       refuse(client, "client-id should be greater than 0");
	}
	if (span_is(*pair, "addr"))
		filter->peer = value;
	else if (span_is(*pair, "laddr"))
		filter->local = value;
	else if (span_is(*pair, "skipme") && (span_is(*value, "yes") || span_is(*value, "no")))
		filter->spared = span_is(*value, "yes") ? client : NULL;
	else
		return refuse(client, "syntax error");
	return true;
}

static bool read_kill_filter(struct client *client, struct filter *filter)
{
	filter->spared = client;
	for (uint32_t i = 2; i < client->argc; i += 2) {
		if (i + 1 == client->argc)
			return refuse(client, "syntax error");
		if (!read_kill_pair(client, filter, client->argv + i))
			return false;
	}
	return true;
}

static bool read_list_filter(struct client *client, struct filter *filter)
{
	int64_t id;

	if (client->argc == 2)
		return true;
	if (client->argc == 4 && span_is(client->argv[2], "type"))
		return read_type(client, filter, client->argv + 3);
	if (client->argc < 4 || !span_is(client->argv[2], "id"))
		return refuse(client, "syntax error");
	filter->ids = client->argv + 3;
	filter->id_count = client->argc - 3;
	for (uint32_t i = 0; i < filter->id_count; i++)
		if (!integer_parse(filter->ids[i], &id))
			return refuse(client, "Invalid client ID");
	return true;
}

static void list_clients(struct client *client)
{
	struct filter filter = { 0 };
	struct buffer text = { 0 };
	const struct client *other;

	if (!read_list_filter(client, &filter))
		return;
	TAILQ_FOREACH(other, &client->agent->clients, entry)
		if (passes(&filter, other))
			describe(other, &text);
	put_page(client, &text);
}

static void kill_clients(struct client *client)
{
	bool by_address = client->argc == 3;
	struct filter filter = { .peer = by_address ? client->argv + 2 : NULL };
	struct client *other;
	int64_t count = 0;

	if (!by_address && !read_kill_filter(client, &filter))
		return;
	TAILQ_FOREACH(other, &client->agent->clients, entry) {
		if (passes(&filter, other)) {
			client_close(other);
			count++;
		}
	}
	if (!by_address)
		put_integer(client, count);
	else if (count)
		put_status(client, "OK");
	else
		refuse(client, "No such client");
}

const struct agent_command listing_rows[] = {
	AGENT_COMMAND("client|info", own_info, 2, DISCOVERY,
		      CONNECTION("Describes this connection.")),
	AGENT_COMMAND("client|list", list_clients, -2, PRIVILEGED, .flags = CMD_ADMIN,
		      .syntax = "[TYPE <NORMAL | PUBSUB> | ID id [id ...]]",
		      CONNECTION("Describes the connections that match.")),
	AGENT_COMMAND("client|kill", kill_clients, -3, PRIVILEGED, .flags = CMD_ADMIN,
		      .syntax = "<ip:port | [ID id] [ADDR ip:port] [LADDR ip:port] [USER name] "
				"[TYPE <NORMAL | PUBSUB>] [MAXAGE seconds] [SKIPME <YES | NO>]>",
		      CONNECTION("Closes the connections that match.")),
	{ .run = NULL },
};
