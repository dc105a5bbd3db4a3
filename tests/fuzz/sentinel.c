/* The agent: its clients' commands, and the replies and hellos of nodes and other agents. */
#include "failover/message.h"
#include "sentinel/agent.h"
#include "subject.h"

#define STATE_FILE "sentinel.conf"
#define ID "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define HELLO "192.0.2.7,26379," ID ",5,a,192.0.2.2,6379,4"
#define POLLS_PER_PIECE 3
#define STATUSES_PER_SEED 8

/* A piece's options choose a pipe. The client sends inline requests, and the others anything. */
enum {
	CLIENT_PIPE,
	COMMANDS_PIPE,
	HELLOS_PIPE,
	IS_BULK = PIPES_MAX,
	ENDS = 2 * PIPES_MAX
};

static struct span unsent;
static unsigned polls;

/* These run programs, look up names or end the process. */
static bool is_withheld(struct span word)
{
	return span_is(word, "notification-script") || span_is(word, "client-reconfig-script") ||
	       span_is(word, "resolve-hostnames") || span_is(word, "simulate-failure");
}

static void send_request(struct pipe *client, struct span line)
{
	uint32_t argc = 0, sound = 0;
	struct span *argv = resp_split_line(line, &argc);

	while (argv && sound < argc && !is_withheld(argv[sound]))
		sound++;
	fuzz_append_request(&client->input, argv, sound);
	mem_free(argv);
}

static void send_piece(struct pipes *pipes, struct piece piece)
{
	struct pipe *pipe = &pipes->all[piece.options % PIPES_MAX];

	pipe->hanging_up = piece.options & ENDS;
	if (pipe == &pipes->all[CLIENT_PIPE]) {
		send_request(pipe, piece.bytes);
		return;
	}
	if (piece.options & IS_BULK)
		buffer_printf(&pipe->input, "$%zu\r\n", piece.bytes.len);
	buffer_append(&pipe->input, piece.bytes);
	if (piece.options & IS_BULK)
		buffer_append(&pipe->input, SPAN("\r\n"));
}

/* On the agent's thread. */
static void feed(struct pipes *pipes)
{
	struct agent *agent = pipes->driver.owner;
	struct piece piece;

	FOR_EACH_GROUP(group, agent) {
		group->due_ms = 0;
		FOR_EACH_INSTANCE(instance, group)
			instance->polled_ms = 0;
	}
	if (polls++ == 0)
		pipes_accept(pipes, &sentinel_handler);
	if (polls % POLLS_PER_PIECE)
		return;
	if (piece_next(&unsent, &piece))
		send_piece(pipes, piece);
	else
		node_stop(agent->node);
}

static void run_agent(struct span input)
{
	char *const arguments[] = { STATE_FILE, "--sentinel" };
	struct engine *engine = engine_create();
	struct node *node = engine_node(engine);
	struct pipes pipes;
	struct network network = { .drivers = { &pipes.driver } };
	struct buffer error = { 0 };

	pipes_init(&pipes);
	pipes.polling = feed;
	unsent = input;
	polls = 0;
	sentinel_set_defaults(node, COUNT_OF(arguments), arguments);
	if (config_read_arguments(node->config, COUNT_OF(arguments), arguments, &error) ||
	    sentinel_start(node, &(struct sentinel_host){ &network, 26379 }, &error))
		panic("the agent does not start: %s", error.data);
	engine_join(engine);
	engine_destroy(engine);
	pipes_clear(&pipes);
}

static void seed_with_client(const char *request)
{
	struct buffer seed = { 0 };

	piece_append(&seed, COMMANDS_PIPE, SPAN("-ERR\r\n+OK\r\n"));
	piece_append(&seed, COMMANDS_PIPE | IS_BULK,
		     SPAN("run_id:" ID "\r\nrole:master\r\nmaster_host:192.0.2.2\r\n"
			  "slave0:ip=192.0.2.2,port=6379,state=online,offset=1,lag=0\r\n"));
	piece_append(&seed, COMMANDS_PIPE, SPAN("+PONG\r\n:1\r\n"));
	piece_append(&seed, CLIENT_PIPE, span_of(request));
	piece_append(&seed, HELLOS_PIPE,
		     SPAN("+OK\r\n:1\r\n*3\r\n$7\r\nmessage\r\n+" HELLO_CHANNEL "\r\n"));
	piece_append(&seed, HELLOS_PIPE | IS_BULK, SPAN(HELLO));
	fuzz_seed_buffer(&seed);
}

/* The first answer on a link is to a poll, and so are some of the later ones. */
static void seed_with_status(uint64_t flags, uint64_t standing_epoch)
{
	const struct party node = { seat_of("192.0.2.1:6379"), 7 };
	const struct group_record record = { { 1, 2 },
					     node,
					     2,
					     { 2, { node, { 8, 9 } } },
					     { 1, { { seat_of("192.0.2.1:26379"), 5 } } } };
	struct buffer status = { 0 }, seed = { 0 };

	message_write(&status, MESSAGE_STATUS,
		      &(struct status){ node.id, flags, 100, 1, standing_epoch, .data_epoch = 1 },
		      &record);
	for (int i = 0; i < STATUSES_PER_SEED; i++)
		piece_append(&seed, COMMANDS_PIPE | IS_BULK, buffer_span(&status));
	fuzz_seed_buffer(&seed);
	buffer_free(&status);
}

static void prepare(void)
{
	static const char *const requests[] = {
		"SENTINEL MASTERS",
		"SENTINEL REPLICAS a",
		"SENTINEL SENTINELS a",
		"SENTINEL RESET *",
		"SENTINEL FAILOVER a",
		"SENTINEL REMOVE a",
		"SENTINEL MONITOR b 192.0.2.3 1 1",
		"SENTINEL SET a down-after-milliseconds 1 auth-pass b rename-command info c",
		"SENTINEL CONFIG SET announce-ip b",
		"SENTINEL INFO-CACHE a",
		"SENTINEL CKQUORUM a",
		("SENTINEL IS-MASTER-DOWN-BY-ADDR 192.0.2.1 6379 9 " ID),
		"PSUBSCRIBE *",
		"INFO",
		("PUBLISH " HELLO_CHANNEL " " HELLO),
		"HELLO 3 SETNAME a",
		"CLIENT LIST",
		"CLIENT KILL TYPE normal",
		"CLIENT SETINFO LIB-NAME a",
		"CLIENT SETNAME a",
		"AUTH a b",
		"ROLE",
		"COMMAND INFO a",
		"UNSUBSCRIBE a",
		"SENTINEL MASTER a",
		"SENTINEL GET-MASTER-ADDR-BY-NAME a",
		"SENTINEL CONFIG GET *",
		"SENTINEL DEBUG ping-period 1",
		"SENTINEL LOSSLESS",
	};

	for (size_t i = 0; i < COUNT_OF(requests); i++)
		seed_with_client(requests[i]);
	seed_with_status(STATUS_READY | STATUS_HAS_DATA | STATUS_PRIMARY | STATUS_SERVING, 0);
	seed_with_status(STATUS_READY | STATUS_HAS_DATA | STATUS_COPY, 2);
}

/* Whatever it has been told, it must start again from what it has saved. */
static void run(struct span input)
{
	fuzz_write_file(STATE_FILE, SPAN("sentinel monitor a 192.0.2.1 6379 1\n"));
	run_agent(input);
	run_agent(SPAN(""));
}

const struct fuzz_target sentinel_target = { "sentinel", prepare, run };
