/* MIGRATE's request. */
#include <unistd.h>

#include "persist/migrate/state.h"

#define WAIT_STEP_US 100
#define KEY_ARGUMENT 3
#define FIRST_OPTION 6
#define DEFAULT_TIMEOUT_MS 1000
#define KEY_FLAGS (KEY_RW | KEY_ACCESS | KEY_DELETE)

struct options {
	bool copy, replace, malformed;
	uint32_t login, login_count; /* the arguments for AUTH */
	uint32_t listed;	     /* the argument after KEYS, or 0 */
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

static bool check_request(struct call *call, const struct options *options, int64_t *db,
			  int64_t *timeout_ms)
{
	if (options->malformed) {
		reply_error(call, ERROR_SYNTAX);
		return false;
	}
	if (options->listed && call->argv[KEY_ARGUMENT].len) {
		reply_error(call,
			    "ERR When using MIGRATE KEYS option, the key argument must be set "
			    "to the empty string");
		return false;
	}
	return argument_integer(call, 5, timeout_ms) && argument_integer(call, 4, db);
}

/* With those of the keys that exist. */
static struct migration *create(struct call *call, const struct options *options)
{
	uint32_t first = options->listed ? options->listed : KEY_ARGUMENT;
	uint32_t end = options->listed ? call->argc : KEY_ARGUMENT + 1;
	struct migration *migration =
		mem_alloc(sizeof(*migration) + (end - first) * sizeof(struct cargo));
	struct span *argv = mem_alloc(arguments_size(call->argv, call->argc));

	arguments_copy(argv, call->argv, call->argc);
	*migration = (struct migration){
		.arguments = argv,
		.destination = { argv[1], argv[2], argv + options->login, options->login_count },
		.db = call->db,
		.copy = options->copy,
		.replace = options->replace,
		.witness = options->copy ? NULL : transit_of(call->node)->witness,
	};
	for (uint32_t i = first; i < end; i++) {
		bool is_present = call_read(call, i, TYPE_ANY);
		bool in_doubt =
			migration->witness && migration->witness->doubts(call, argv[i], is_present);

		if (is_present || in_doubt)
			migration->cargo[migration->count++] =
				(struct cargo){ argv[i], slot_of(argv[i]), .in_doubt = in_doubt };
	}
	return migration;
}

/* A transaction or script cannot be put aside halfway. It holds the keys' slots. */
static void migrate_in_place(struct call *call, struct migration *migration)
{
	for (enum progress progress; (progress = migration_exchange(call, migration));) {
		if (call->node->stopping) {
			migration_fail(migration, "IOERR the node is shutting down");
			break;
		}
		if (progress == PROGRESS_WAITING)
			usleep(WAIT_STEP_US);
		call_keep_alive(call);
	}
	while (!migration_delete(call, migration))
		call_keep_alive(call);
	migration_reply(call, migration);
	migration_free(migration);
}

static void migrate(struct call *call)
{
	struct options options = read_options(call->argv, call->argc);
	int64_t db, timeout_ms;

	call->flags |= CALL_SECRET;
	if (!check_request(call, &options, &db, &timeout_ms) ||
	    (!call->outer && !call_take_node(call, CMD_WHOLE_NODE)))
		return;

	struct migration *migration = create(call, &options);

	if (!migration->count) {
		reply_status(call, "NOKEY");
		migration_free(migration);
		return;
	}
	timeout_ms = timeout_ms > 0 ? MIN(timeout_ms, INT32_MAX) : DEFAULT_TIMEOUT_MS;
	migration->timeout_ns = timeout_ms * NS_PER_MS;
	migration->target_db = db;
	migration->target = target_acquire(&transit_worker_of(call->worker)->targets, call->worker,
					   &migration->destination);
	migration->may_redial = migration->target->state == TARGET_OPEN;
	if (call->outer)
		migrate_in_place(call, migration);
	else
		transit_begin(call, migration);
}

const struct command migrate_commands[] = {
	{ "migrate", migrate, .arity = -6, .flags = CMD_WRITE,
	  .categories = ACL_KEYSPACE | ACL_DANGEROUS,
	  .keys = { KEY_AT(KEY_ARGUMENT, KEY_FLAGS),
		    KEY_AFTER("KEYS", -2, -1, 0, KEY_FLAGS | KEY_INCOMPLETE) },
	  .find_keys = find_keys,
	  .syntax = "host port key destination-db timeout [COPY] [REPLACE] "
		    "[AUTH password | AUTH2 username password] [KEYS key [key ...]]",
	  .summary = "Moves keys to another server, while requests for their slots wait.",
	  .tips = "nondeterministic_output" },
	{ 0 },
};
