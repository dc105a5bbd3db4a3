/* MIGRATE: RESTORE on another server, and delete each key here once that server has confirmed it.
 */
#include "commands/key/key.h"
#include "persist/image/state.h"
#include "persist/image/target.h"

#define KEY_ARGUMENT 3
#define FIRST_OPTION 6
#define DEFAULT_TIMEOUT_MS 1000
#define KEY_FLAGS (KEY_RW | KEY_ACCESS | KEY_DELETE)

struct options {
	bool copy, replace, malformed;
	uint32_t login, login_count; /* the arguments for AUTH */
	uint32_t listed;	     /* the argument after KEYS, or 0 */
};

struct migration {
	struct call *call;
	struct options options;
	uint32_t *present, count; /* the arguments whose keys exist */
	struct target target;
};

static struct options read_options(const struct span *argv, uint32_t argc)
{
	struct options options = { 0 };

	for (uint32_t i = FIRST_OPTION; i < argc && !options.listed; i++) {
		uint32_t words = span_is(argv[i], "auth") + 2 * span_is(argv[i], "auth2");

		if (words && i + words < argc) {
			options.login = i + 1;
			options.login_count = words;
			i += words;
		} else if (span_is(argv[i], "keys")) {
			options.listed = i + 1;
		} else if (span_is(argv[i], "copy")) {
			options.copy = true;
		} else if (span_is(argv[i], "replace")) {
			options.replace = true;
		} else {
			options.malformed = true;
		}
	}
	return options;
}

static void find_keys(const struct span *argv, uint32_t argc, key_visit_fn *visit, void *context)
{
	uint32_t listed = read_options(argv, argc).listed;

	if (!listed || listed == argc)
		visit(context, KEY_ARGUMENT, KEY_FLAGS);
	else if (!argv[KEY_ARGUMENT].len)
		for (uint32_t i = listed; i < argc; i++)
			visit(context, i, KEY_FLAGS);
}

static bool read_request(struct migration *migration)
{
	struct call *call = migration->call;
	int64_t db, timeout_ms;

	if (migration->options.malformed) {
		reply_error(call, ERROR_SYNTAX);
	} else if (migration->options.listed && call->argv[KEY_ARGUMENT].len) {
		reply_error(call,
			    "ERR When using MIGRATE KEYS option, the key argument must be set "
			    "to the empty string");
	} else if (argument_integer(call, 5, &timeout_ms) && argument_integer(call, 4, &db)) {
		migration->target.timeout_ms = timeout_ms > 0 ? timeout_ms : DEFAULT_TIMEOUT_MS;
	}
	return !call_failed(call);
}

static void find_present(struct migration *migration)
{
	struct call *call = migration->call;
	uint32_t listed = migration->options.listed;
	uint32_t end = listed ? call->argc : KEY_ARGUMENT + 1;

	migration->present = mem_alloc(end * sizeof(*migration->present));
	for (uint32_t i = listed ? listed : KEY_ARGUMENT; i < end; i++)
		if (call_read(call, i, TYPE_ANY))
			migration->present[migration->count++] = i;
}

/* Returns the next reply's type, or 0 if none came. Only the first failure becomes our reply. */
static char take_reply(struct migration *migration)
{
	struct call *call = migration->call;
	struct resp_element reply;
	bool came = target_reply(&migration->target, &reply);

	if (!came && !call_failed(call))
		reply_error(call, "IOERR error or timeout reading to target instance");
	else if (came && reply.type == '-' && !call_failed(call))
		reply_error(call, "ERR Target instance replied with error: %.*s",
			    SPAN_ARGS(reply.text, KIB));
	return came ? reply.type : '\0';
}

/* Before any key is sent, which could otherwise land in the wrong database. */
static bool enter_database(struct migration *migration)
{
	const struct call *call = migration->call;
	const struct options *options = &migration->options;
	struct span login[3] = { SPAN("AUTH") };

	memcpy(login + 1, call->argv + options->login, options->login_count * sizeof(*login));
	if (options->login)
		target_queue(&migration->target, login, 1 + options->login_count);
	target_queue(&migration->target, (struct span[]){ SPAN("SELECT"), call->argv[4] }, 2);
	return (!options->login || take_reply(migration) == '+') && take_reply(migration) == '+';
}

static void queue_restore(struct migration *migration, uint32_t argument)
{
	struct call *call = migration->call;
	struct buffer payload = { 0 };
	char text[INTEGER_TEXT_MAX];
	struct key key;

	call_open_named(call, &key, call->db, call->argv[argument], OPEN_NO_TOUCH | OPEN_QUIET);
	image_dump(call->node, key.entry, &payload);

	int64_t ttl_ms = key.entry->expires ? MAX(entry_expiry_ms(key.entry) - call->now_ms, 1) : 0;
	const struct span argv[] = { SPAN("RESTORE"), key.name, integer_text(text, ttl_ms),
				     buffer_span(&payload), SPAN("REPLACE") };

	target_queue(&migration->target, argv, COUNT_OF(argv) - !migration->options.replace);
	buffer_free(&payload);
	call_keep_alive(call);
}

static void delete_moved(struct call *call, struct span name)
{
	struct key key;

	call_open_named(call, &key, call->db, name, OPEN_WRITE);
	if (key.entry)
		call_delete(call, &key);
}

static void move_keys(struct migration *migration)
{
	struct call *call = migration->call;
	char outcome = '+';

	for (uint32_t i = 0; i < migration->count; i++)
		queue_restore(migration, migration->present[i]);
	for (uint32_t i = 0; outcome && i < migration->count; i++) {
		outcome = take_reply(migration);
		if (outcome == '+' && !migration->options.copy)
			delete_moved(call, call->argv[migration->present[i]]);
	}
	if (!call_failed(call))
		reply_ok(call);
}

static void migrate(struct call *call)
{
	struct migration migration = { call, read_options(call->argv, call->argc),
				       .target = { call, .fd = -1 } };

	call->flags |= CALL_SECRET;
	if (!read_request(&migration))
		return;
	find_present(&migration);
	if (!migration.count)
		encode_line(call->out, '+', SPAN("NOKEY"));
	else if (!target_connect(&migration.target, call->argv[1], call->argv[2]))
		reply_error(call, "IOERR error or timeout writing to target instance");
	else if (enter_database(&migration))
		move_keys(&migration);
	target_close(&migration.target);
	mem_free(migration.present);
}

const struct command migrate_commands[] = {
	{ "migrate", migrate, .arity = -6, .flags = CMD_WRITE,
	  .categories = ACL_KEYSPACE | ACL_DANGEROUS,
	  .keys = { KEY_AT(KEY_ARGUMENT, KEY_FLAGS),
		    KEY_AFTER("KEYS", -2, -1, 0, KEY_FLAGS | KEY_INCOMPLETE) },
	  .find_keys = find_keys,
	  .syntax = "host port key destination-db timeout [COPY] [REPLACE] "
		    "[AUTH password | AUTH2 username password] [KEYS key [key ...]]",
	  .summary =
		  "Moves keys to another server, while their slots and this lcore's clients wait.",
	  .tips = "nondeterministic_output" },
	{ 0 },
};
