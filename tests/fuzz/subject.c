#include "subject.h"

#include <sched.h>
#include <stdlib.h>

#include "persist/disk/state.h"
#include "store/hashing.h"

#define IDLE_TURNS 2

/* Small limits, so that short inputs reach the large forms of values and cannot make huge ones. */
#define COMMON_SETTINGS                                                                     \
	"save \"\"\nappendfsync no\nrdbchecksum no\nproto-max-bulk-len 1mb\nvoter-wait 0\n" \
	"client-output-buffer-limit normal 4mb 0 0\nnotify-keyspace-events KEA\n"           \
	"list-max-listpack-size 4\nset-max-listpack-entries 4\nset-max-intset-entries 4\n"  \
	"hash-max-listpack-entries 4\nzset-max-listpack-entries 4\nstream-node-max-entries 3\n"

struct subject subject;

static const char *const withheld[] = {
	"acl|deluser", "acl|load",     "acl|save",	 "acl|setuser",	  "bgrewriteaof",
	"bgsave",      "client|pause", "config|rewrite", "config|set",	  "debug",
	"eval",	       "eval_ro",      "failover",	 "function|load", "function|restore",
	"migrate",     "psync",	       "replicaof",	 "save",	  "script|load",
	"shutdown",    "slaveof",      "sync",
};
static void (*withheld_handlers[COUNT_OF(withheld)])(struct call *call);
static bool is_own_call;

const char subject_filling[] =
	"SET string text EX 1000\nSET number 10\nRPUSH list a 1 b 2 c -70000\nSADD set a b c d e\n"
	"SADD integers 1 2 70000\nHSET hash a 1 b 2\nHSETEX timed EX 1000 FIELDS 2 a 1 b 2\n"
	"ZADD zset 1 a 2 b 3 c 4.5 d inf e\nGEOADD geo 1 1 a 2 2 b\nPFADD hll a b c\n"
	"XADD stream 1-1 a 1\nXADD stream 2-1 a 2\nXADD stream 2-2 b 3 c 4\nXADD stream 3-1 a 5\n"
	"XGROUP CREATE stream a 0\nXREADGROUP GROUP a a COUNT 2 STREAMS stream >\n"
	"XDEL stream 2-1\nXADD receipts IDMP a a * a 1\nSETRANGE long 200 a\n";

static const char use_keys[] =
	"local uses = {'OBJECT ENCODING K', 'MEMORY USAGE K', 'GET K', 'BITCOUNT K', 'PFCOUNT K',"
	" 'LRANGE K 0 -1', 'SMEMBERS K', 'HGETALL K', 'HRANDFIELD K -3', 'ZRANGE K 0 -1 "
	"WITHSCORES',"
	" 'XINFO STREAM K FULL', 'XINFO GROUPS K', 'XRANGE K - +', 'XREVRANGE K + -',"
	" 'XPENDING K a - + 9', 'COPY K copy REPLACE', 'PFADD K x', 'APPEND K x',"
	" 'LINSERT K AFTER a x', 'RPOP K 2', 'SADD K x', 'SPOP K 2', 'HSET K x 1', 'HDEL K a',"
	" 'HPERSIST K FIELDS 1 b', 'ZADD K 2 x', 'ZPOPMIN K 2', 'XADD K * a 1',"
	" 'XREADGROUP GROUP a b STREAMS K >', 'XAUTOCLAIM K a b 0 0', 'XACK K a 1-1',"
	" 'XDEL K 1-1', 'XTRIM K MAXLEN 1', 'XGROUP DELCONSUMER K a a'}\n"
	"local function check(key)\n"
	"  local payload = redis.call('DUMP', key)\n"
	"  local err = payload and redis.pcall('RESTORE', 'copy', 0, payload, 'REPLACE').err\n"
	"  assert(not err or err:find('^READONLY'), err)\n"
	"end\n"
	"for _, key in ipairs(redis.call('SCAN', 0, 'COUNT', 16)[2]) do\n"
	"  check(key)\n"
	"  for _, use in ipairs(uses) do\n"
	"    local words = {}\n"
	"    for word in use:gmatch('%S+') do words[#words + 1] = word == 'K' and key or word end\n"
	"    redis.pcall(unpack(words))\n"
	"  end\n"
	"  check(key)\n"
	"end\n"
	"return 1";

static void run_withheld(struct call *call)
{
	for (size_t i = 0; is_own_call && i < COUNT_OF(withheld); i++) {
		if (strcmp(call->command->name, withheld[i]) == 0) {
			withheld_handlers[i](call);
			return;
		}
	}
	reply_error(call, "ERR withheld from the fuzzer");
}

static void withhold_commands(struct command_table *table)
{
	for (size_t i = 0; i < COUNT_OF(withheld); i++) {
		const struct command *command = command_named(table, span_of(withheld[i]));

		ASSERT(command && command->handler);
		withheld_handlers[i] = command->handler;
		table->commands[command->id].handler = run_withheld;
	}
}

static void read_settings(const char *settings)
{
	struct buffer text = { 0 }, error = { 0 };

	buffer_printf(&text, COMMON_SETTINGS "%s", settings);
	fuzz_write_file("subject.conf", buffer_span(&text));
	buffer_free(&text);
	if (config_read_file(subject.node->config, "subject.conf", &error))
		panic("%s", error.data);
}

bool subject_start(const char *settings)
{
	struct driver *driver = &subject.pipes.driver;
	struct buffer error = { 0 };

	subject.engine = engine_create();
	subject.node = engine_node(subject.engine);
	hashing_setup(1);
	pipes_init(&subject.pipes);
	withhold_commands(&subject.node->commands);
	read_settings(settings);
	if (node_start(subject.node, &(struct lcores){ .count = 1 }, &error)) {
		buffer_free(&error);
		return false;
	}
	subject.node->workers[0]->random = (struct random){ 1 };
	worker_set_drivers(subject.node->workers[0], &driver, 1, true);
	while (persist_of(subject.node)->starting && !subject.node->stopping) {
		subject_turn();
		sched_yield();
	}
	return !subject.node->stopping;
}

void subject_stop(void)
{
	engine_destroy(subject.engine);
	pipes_clear(&subject.pipes);
	subject.own = NULL;
	fuzz_empty_folder();
}

void subject_start_for_good(const char *settings)
{
	ASSERT(subject_start(settings));
	/* LeakSanitizer cannot follow the store's packed pointers, so the keys must go first. */
	ASSERT(atexit(subject_stop) == 0);
}

void subject_turn(void)
{
	for (unsigned idle = 0; idle < IDLE_TURNS;)
		idle = worker_iterate(subject.node->workers[0]) ? 0 : idle + 1;
}

void subject_hang_up(void)
{
	for (unsigned i = 0; i < PIPES_MAX; i++)
		subject.pipes.all[i].hanging_up = true;
	do
		subject_turn();
	while (!TAILQ_EMPTY(&subject.node->workers[0]->sessions));
	pipes_clear(&subject.pipes);
	subject.own = NULL;
}

static struct pipe *own_pipe(void)
{
	if (!subject.own)
		subject.own = pipes_accept(&subject.pipes, &session_handler);
	subject.own->output.len = 0;
	return subject.own;
}

struct span subject_call(const struct span *argv, size_t argc)
{
	struct pipe *pipe = own_pipe();

	fuzz_append_request(&pipe->input, argv, argc);
	is_own_call = true;
	while (pipe->output.len == 0 && !pipe->closed)
		subject_turn();
	is_own_call = false;
	return buffer_span(&pipe->output);
}

void subject_fill(void)
{
	buffer_append(&own_pipe()->input, span_of(subject_filling));
	while (subject.own->output.len == 0)
		subject_turn();

	struct span replies = buffer_span(&subject.own->output);

	if (!memmem(replies.data, replies.len, ":201\r\n", 6) ||
	    memmem(replies.data, replies.len, "\n-ERR", 5))
		panic("the keys were not made: %.*s", SPAN_ARGS(replies, KIB));
}

void subject_use_keys(void)
{
	struct span reply = SUBJECT_CALL(SPAN("EVAL"), span_of(use_keys), SPAN("0"));

	if (reply.len && !span_equal(reply, SPAN(":1\r\n")))
		panic("%.*s", SPAN_ARGS(reply, KIB));
}
