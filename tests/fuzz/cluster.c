/* The cluster bus, with the guard's letters; nodes.conf; and the ledger of slots in transit. */
#include <arpa/inet.h>

#include "cluster/lossless/state.h"
#include "fuzz.h"

#define OWN_ID "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define REPLICA_ID "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
#define OTHER_ID "cccccccccccccccccccccccccccccccccccccccc"
#define STRANGER_ID "dddddddddddddddddddddddddddddddddddddddd"

enum piece_option {
	FROM_REPLICA = 1,
	ON_OWN_LINK = 2, /* the one that this node has dialled */
	IS_RAW = 4,	 /* otherwise its length is corrected */
	IS_LETTER = 8,	 /* a type and a body, which get a good seal */
	WAIT_SHIFT = 4,	 /* the other bits are ticks to wait */
};

static const char saved[] = OWN_ID
	" 192.0.2.1:6379@16379,a.example,tls-port=1,nodename=a,shard-id=" OWN_ID
	" myself,master - 0 0 3 connected 0-99 101 [7->-" OTHER_ID "] [200-<-" OTHER_ID
	"]\n" REPLICA_ID " 2001:db8::2:6379@16379,,shard-id=" OWN_ID " slave " OWN_ID
	" 0 0 3 connected\n" OTHER_ID " 192.0.2.3:6379@16379 master - 0 0 5 connected 102-300\n"
	"vars currentEpoch 9 lastVoteEpoch 8\n";

static struct {
	struct topology *topology;
	struct member *member;
	struct guard *guard;
	struct seal peer_seal;
	bool is_storing;
} host;

/* NULL if the text is refused. */
static struct topology *load(struct span text, struct buffer *error)
{
	const struct topology_options options = { .timeout_ms = 2000, .validity_factor = 10 };
	struct topology *topology = topology_create(&options, (struct random){ 1 }, 1000000);

	if (topology_load(topology, text, error) == 0)
		return topology;
	ASSERT(error->len);
	topology_destroy(topology);
	return NULL;
}

static void expect_to_load_as_saved(struct topology *topology)
{
	struct buffer text = { 0 }, error = { 0 };

	topology_write(topology, &text);

	struct topology *again = load(buffer_span(&text), &error);

	if (!again)
		panic("a saved nodes.conf is refused: %s\n%s", error.data, text.data);
	topology_destroy(again);
	buffer_free(&text);
}

static void prepare_nodes(void)
{
	fuzz_seed(span_of(saved));
}

static void run_nodes(struct span input)
{
	struct buffer error = { 0 };
	struct topology *topology = load(input, &error);

	buffer_free(&error);
	if (!topology)
		return;
	topology_step(topology);
	expect_to_load_as_saved(topology);
	topology_destroy(topology);
}

static void ignore(UNUSED void *context)
{
}

static void ignore_notice(UNUSED void *context, UNUSED const char *text)
{
}

static void ignore_note(UNUSED void *context, UNUSED struct span note)
{
}

static uint64_t no_position(UNUSED void *context)
{
	return 0;
}

static bool has_keys(UNUSED void *context, unsigned slot)
{
	return slot % 2;
}

static uint64_t read_clock(UNUSED void *context)
{
	return host.topology->now_ms;
}

static struct member *enter(void *context, uint64_t *now_ms)
{
	*now_ms = read_clock(context);
	return host.member;
}

static void store(UNUSED void *context, UNUSED struct span votes)
{
	host.is_storing = true;
}

static void finish_round(void)
{
	struct topology *topology = host.topology;

	member_tick(host.member, &(struct member_facts){ .is_primary = true, .timeout_ms = 250 },
		    topology->now_ms);
	topology_step(topology);
	guard_attend(host.guard, NULL);
	if (host.is_storing) {
		host.is_storing = false;
		guard_stored(host.guard);
	}
	for (struct bus_link *link; (link = topology_next_link(topology));) {
		outbox_consume(&link->out, outbox_end(&link->out));
		if (link->state == BUS_LINK_DROPPED) {
			topology_free_link(topology, link);
		} else if (link->state == BUS_LINK_WANTED) {
			link->state = BUS_LINK_CONNECTING;
			topology_connected(topology, link);
		}
	}
}

static void start_host(void)
{
	static const struct member_ops member_ops = { ignore, ignore, no_position, ignore_notice };
	static const struct guard_host guard_ops = {
		enter, ignore, store, ignore, has_keys, no_position, read_clock, ignore_note
	};

	host.topology = load(span_of(saved), &(struct buffer){ 0 });
	host.member = member_create(&member_ops, NULL, 1, 0, guard_expects_voters(host.topology));
	host.guard = guard_create(host.topology, &guard_ops, NULL, 1, SPAN(""));
	host.peer_seal = (struct seal){ .boot = 1 };
	host.is_storing = false;
	finish_round();
}

static void stop_host(void)
{
	guard_destroy(host.guard);
	member_destroy(host.member);
	topology_destroy(host.topology);
}

static void encode(struct bus_message message, const char *sender, struct buffer *out)
{
	static const uint8_t slots[SLOT_MAP_BYTES] = { 5 };

	message.header.slots = message.subject_slots = slots;
	message.header.is_shrike = message.header.reads_extensions = true;
	message.header.port = message.header.bus_port = 6379;
	message.header.flags = *message.header.primary ? CLUSTER_REPLICA : CLUSTER_PRIMARY;
	span_copy(message.header.sender, span_of(sender));
	bus_encode(&message, out);
}

static void encode_letter(struct span text, const char *sender, struct buffer *out)
{
	struct letter letter = { sender, OWN_ID, text.data[0], span_skip(text, 1) };
	struct seal_peer heard = { host.guard->seal.boot, host.topology->now_ms };
	struct buffer sealed = { 0 };

	seal_write(&host.peer_seal, &heard, &letter, host.topology->now_ms, &sealed);
	encode((struct bus_message){ .header = { .type = BUS_MODULE, .is_brief = true },
				     .module_id = GUARD_MODULE_ID,
				     .module_type = letter.type,
				     .payload = buffer_span(&sealed) },
	       sender, out);
	buffer_free(&sealed);
}

static void deliver(struct piece piece)
{
	const char *sender = piece.options & FROM_REPLICA ? REPLICA_ID : OTHER_ID;
	const struct cluster_peer *peer = topology_find(host.topology, span_of(sender));
	struct bus_link *link = !peer			      ? NULL
				: piece.options & ON_OWN_LINK ? peer->link
							      : peer->inbound_link;
	struct buffer message = { 0 };

	if (piece.options & IS_LETTER && piece.bytes.len)
		encode_letter(piece.bytes, sender, &message);
	else
		buffer_append(&message, piece.bytes);
	if (!(piece.options & IS_RAW) && message.len >= BUS_PREFIX_BYTES)
		store_u32(message.data + BUS_PREFIX_BYTES - sizeof(uint32_t), htonl(message.len));

	/* An exact copy, so that reading past it is reported. */
	char *bytes = mem_alloc(MAX(message.len, 1));

	span_copy(bytes, buffer_span(&message));
	topology_receive(host.topology,
			 link ? link : topology_accept(host.topology, "192.0.2.1", "192.0.2.3"),
			 (struct span){ bytes, message.len });
	mem_free(bytes);
	buffer_free(&message);
}

static void seed_piece(uint8_t options, struct buffer *bytes)
{
	struct buffer seed = { 0 };

	piece_append(&seed, options, buffer_span(bytes));
	fuzz_seed_buffer(&seed);
	buffer_free(bytes);
}

static void seed_messages(void)
{
	struct buffer rumours = { 0 }, extensions = { 0 }, bytes = { 0 };

	bus_append_rumour(&rumours, &(struct bus_rumour){ REPLICA_ID, "192.0.2.2", .bus_port = 7 });
	bus_append_rumour(&rumours, &(struct bus_rumour){ STRANGER_ID, "192.0.2.4", .port = 6,
							  .bus_port = 7 });
	bus_append_extension(&extensions, (struct bus_extension){ EXTENSION_HOSTNAME, SPAN("a") });
	bus_append_extension(&extensions,
			     (struct bus_extension){ EXTENSION_SHARD_ID, SPAN(OTHER_ID) });
	bus_append_extension(&extensions,
			     (struct bus_extension){ EXTENSION_FORGOTTEN, SPAN(REPLICA_ID), 9 });
	for (unsigned type = 0; type < BUS_TYPE_COUNT; type++) {
		uint8_t options = type == BUS_PONG ? ON_OWN_LINK : 0;
		struct bus_message message = { .header = { type, 10, 10 },
					       .rumour_count = 2,
					       .extension_count = 3,
					       .rumours = buffer_span(&rumours),
					       .extensions = buffer_span(&extensions),
					       .subject = REPLICA_ID };

		encode(message, type == BUS_MEET ? STRANGER_ID : OTHER_ID, &bytes);
		seed_piece(options, &bytes);
		span_copy(message.header.primary, SPAN(OTHER_ID));
		encode(message, REPLICA_ID, &bytes);
		seed_piece(options | FROM_REPLICA, &bytes);
	}
	buffer_free(&rumours);
	buffer_free(&extensions);
}

static void seed_letters(void)
{
	struct heading heading = { guard_group(host.topology) };
	struct buffer letter = { 0 };

	for (int type = LETTER_CLOCK; type <= LETTER_STATEMENT; type++) {
		size_t zeros = type == LETTER_QUESTION	  ? sizeof(struct question)
			       : type == LETTER_STATEMENT ? sizeof(struct statement)
							  : 0;

		buffer_printf(&letter, "%c", type);
		memset(buffer_extend(&letter, zeros), 0, zeros);
		if (type == LETTER_STATUS || type == LETTER_POLL)
			buffer_append(&letter, (struct span){ (char *)&heading, sizeof(heading) });
		if (type == LETTER_STATUS)
			member_report(host.member, &letter);
		if (type == LETTER_POLL)
			message_write(&letter, MESSAGE_POLL, &(struct poll){ 0 },
				      member_record(host.member));
		seed_piece(IS_LETTER | (type == LETTER_STATUS ? FROM_REPLICA : 0), &letter);
	}
}

static void prepare_bus(void)
{
	fuzz_word(SPAN(OWN_ID));
	fuzz_word(SPAN(REPLICA_ID));
	fuzz_word(SPAN(OTHER_ID));
	start_host();
	seed_messages();
	seed_letters();
	stop_host();
}

static void run_bus(struct span input)
{
	start_host();
	for (struct piece piece; piece_next(&input, &piece);) {
		deliver(piece);
		host.topology->now_ms += (int64_t)(piece.options >> WAIT_SHIFT) * TOPOLOGY_TICK_MS;
		finish_round();
	}
	expect_to_load_as_saved(host.topology);
	stop_host();
}

static void keep_entries(void *buffer, struct span entries)
{
	buffer_append(buffer, entries);
}

static struct ledger *create_ledger(void)
{
	struct ledger *ledger = mem_zalloc(sizeof(*ledger));

	ledger_init(ledger, keep_entries);
	return ledger;
}

static void destroy_ledger(struct ledger *ledger)
{
	ledger_free(ledger);
	mem_free(ledger);
}

static void prepare_ledger(void)
{
	struct ledger *ledger = create_ledger();
	struct buffer seed = { 0 };

	ledger_set_owned(ledger, (uint8_t[SLOT_MAP_BYTES]){ 7, 0, 9 });
	ledger_set_deal(ledger, 1, 1, 2);
	ledger_commit(ledger, &seed);
	ledger_sending(ledger, &seed, 1, SPAN("a"));
	ledger_resolve(ledger, &seed, 1, SPAN("a"), true);
	fuzz_seed_buffer(&seed);
	ledger_brief(ledger, &seed);
	fuzz_seed_buffer(&seed);
	destroy_ledger(ledger);
}

/* Whatever a replica has taken from its primary, it can pass on to its own replicas. */
static void run_ledger(struct span input)
{
	struct ledger *ledger = create_ledger();
	struct buffer briefing = { 0 };

	ledger_replay(ledger, input);
	ledger_brief(ledger, &briefing);
	ASSERT(ledger_replay(ledger, buffer_span(&briefing)) >= 0);
	buffer_free(&briefing);
	destroy_ledger(ledger);
}

const struct fuzz_target ledger_target = { "ledger", prepare_ledger, run_ledger };
const struct fuzz_target nodes_target = { "nodes", prepare_nodes, run_nodes };
const struct fuzz_target bus_target = { "bus", prepare_bus, run_bus };
