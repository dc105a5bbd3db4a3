#include "cluster/lossless/ledger.h"

enum line_kind {
	LINE_CLEAR = 1,
	LINE_OWNED, /* `number` slots from this one on; `state` is whether they are */
	LINE_DEAL,  /* `state` is its flags, and `number` its partner */
	LINE_CLOSE,
	LINE_TRANSFER, /* a key of `number` bytes follows; `state` is an enum transfer_state */
};

enum transfer_state {
	TRANSFER_NONE,
	TRANSFER_SENT,
	TRANSFER_DOUBTED,
};

/* One change, as it is logged. */
struct line {
	uint8_t kind, state;
	uint16_t slot;
	uint64_t number;
} __attribute__((packed));

struct transfer {
	enum transfer_state state;
	size_t len;
	char key[];
};

static struct span key_of(const void *item)
{
	const struct transfer *transfer = item;

	return (struct span){ transfer->key, transfer->len };
}

static struct transfer *find_transfer(const struct deal *deal, struct span key)
{
	return deal ? table_find(&deal->transfers, hash_bytes(key), key, key_of) : NULL;
}

static void set_transfer(struct deal *deal, struct span key, enum transfer_state state)
{
	struct transfer *transfer = find_transfer(deal, key);

	if (transfer) {
		table_remove(&deal->transfers, hash_bytes(key), transfer, key_of);
		mem_free(transfer);
	}
	if (state == TRANSFER_NONE)
		return;
	transfer = mem_alloc(sizeof(*transfer) + key.len);
	*transfer = (struct transfer){ state, key.len };
	span_copy(transfer->key, key);
	table_insert(&deal->transfers, hash_bytes(key), transfer, state == TRANSFER_DOUBTED,
		     key_of);
}

static void set_deal(struct ledger *ledger, struct line line)
{
	struct deal *deal = ledger->deal_of[line.slot];

	if (!deal) {
		deal = ledger->deal_of[line.slot] = mem_zalloc(sizeof(*deal));
		deal->slot = line.slot;
		LIST_INSERT_HEAD(&ledger->deals, deal, link);
	}
	if (deal->flags != line.state)
		deal->question = 0;
	deal->flags = line.state;
	deal->partner = line.number;
}

static void drop_deal(struct ledger *ledger, struct deal *deal)
{
	ledger->deal_of[deal->slot] = NULL;
	LIST_REMOVE(deal, link);
	table_clear(&deal->transfers, mem_free);
	mem_free(deal);
}

static void drop_all(struct ledger *ledger)
{
	for (struct deal *deal = LIST_FIRST(&ledger->deals), *next; deal; deal = next) {
		next = LIST_NEXT(deal, link);
		drop_deal(ledger, deal);
	}
	memset(ledger->owned, 0, sizeof(ledger->owned));
}

/* A replica that is yet to be briefed may hear of keys in a deal that it does not know. */
static void apply(struct ledger *ledger, struct line line, struct span key)
{
	struct deal *deal = ledger->deal_of[line.slot];

	if (line.kind == LINE_CLEAR)
		drop_all(ledger);
	else if (line.kind == LINE_DEAL)
		set_deal(ledger, line);
	else if (line.kind == LINE_CLOSE && deal)
		drop_deal(ledger, deal);
	else if (line.kind == LINE_TRANSFER && deal)
		set_transfer(deal, key, line.state);
	for (unsigned i = 0; line.kind == LINE_OWNED && i < line.number; i++)
		slot_map_set(ledger->owned, line.slot + i, line.state);
}

static bool take_line(struct span *bytes, struct line *line, struct span *key)
{
	if (bytes->len < sizeof(*line))
		return false;
	memcpy(line, bytes->data, sizeof(*line));
	*bytes = span_skip(*bytes, sizeof(*line));
	*key = (struct span){ bytes->data, line->kind == LINE_TRANSFER ? line->number : 0 };
	if (!line->kind || line->kind > LINE_TRANSFER || line->slot >= SLOT_COUNT ||
	    key->len > bytes->len ||
	    (line->kind == LINE_OWNED && line->number > SLOT_COUNT - (unsigned)line->slot))
		return false;
	*bytes = span_skip(*bytes, key->len);
	return true;
}

static bool apply_all(struct ledger *ledger, struct span entries)
{
	struct line line;
	struct span key;

	while (entries.len) {
		if (!take_line(&entries, &line, &key))
			return false;
		apply(ledger, line, key);
	}
	return true;
}

int ledger_replay(struct ledger *ledger, struct span entries)
{
	pthread_mutex_lock(&ledger->mutex);

	bool is_good = apply_all(ledger, entries);

	pthread_mutex_unlock(&ledger->mutex);
	return is_good ? entries.len && entries.data[0] == LINE_CLEAR : -EPROTO;
}

static void put_line(struct buffer *out, struct line line)
{
	buffer_append(out, (struct span){ (const char *)&line, sizeof(line) });
}

static void put_transfer(struct buffer *out, unsigned slot, struct span key,
			 enum transfer_state state)
{
	put_line(out, (struct line){ LINE_TRANSFER, state, slot, key.len });
	buffer_append(out, key);
}

/* A line for each run of slots that `now` has and `before` lacks, or the reverse. */
static void put_owned(struct buffer *out, const uint8_t *before, const uint8_t *now)
{
	for (unsigned slot = 0, end; slot < SLOT_COUNT; slot = MAX(end, slot + 1)) {
		bool owned = slot_map_has(now, slot);

		for (end = slot; end < SLOT_COUNT && slot_map_has(now, end) == owned &&
				 slot_map_has(before, end) != owned;)
			end++;
		if (end > slot)
			put_line(out, (struct line){ LINE_OWNED, owned, slot, end - slot });
	}
}

/* Logged under the mutex, so that no change can get ahead of a briefing that lacks it. */
static void commit(struct ledger *ledger, void *context, struct buffer *entries)
{
	pthread_mutex_lock(&ledger->mutex);
	apply_all(ledger, buffer_span(entries));
	ledger->log(context, buffer_span(entries));
	pthread_mutex_unlock(&ledger->mutex);
	buffer_free(entries);
}

static void commit_transfer(struct ledger *ledger, void *context, unsigned slot, struct span key,
			    enum transfer_state state)
{
	struct buffer entries = { 0 };

	put_transfer(&entries, slot, key, state);
	commit(ledger, context, &entries);
}

void ledger_init(struct ledger *ledger, ledger_log_fn *log)
{
	pthread_mutex_init(&ledger->mutex, NULL);
	ledger->log = log;
}

void ledger_free(struct ledger *ledger)
{
	drop_all(ledger);
	buffer_free(&ledger->unlogged);
}

void ledger_brief(struct ledger *ledger, void *context)
{
	static const uint8_t none[SLOT_MAP_BYTES];
	struct buffer entries = { 0 };
	const struct deal *deal;

	pthread_mutex_lock(&ledger->mutex);
	put_line(&entries, (struct line){ LINE_CLEAR });
	put_owned(&entries, none, ledger->owned);
	LIST_FOREACH(deal, &ledger->deals, link) {
		struct table_iterator transfers = table_iterate(&deal->transfers);

		put_line(&entries,
			 (struct line){ LINE_DEAL, deal->flags, deal->slot, deal->partner });
		for (const struct transfer *transfer; (transfer = table_next(&transfers));)
			put_transfer(&entries, deal->slot, key_of(transfer), transfer->state);
	}
	ledger->log(context, buffer_span(&entries));
	pthread_mutex_unlock(&ledger->mutex);
	buffer_free(&entries);
}

static void change(struct ledger *ledger, struct line line)
{
	put_line(&ledger->unlogged, line);
	apply(ledger, line, SPAN(""));
}

void ledger_clear(struct ledger *ledger)
{
	change(ledger, (struct line){ LINE_CLEAR });
}

void ledger_set_owned(struct ledger *ledger, const uint8_t *slots)
{
	if (memcmp(ledger->owned, slots, sizeof(ledger->owned)) == 0)
		return;
	put_owned(&ledger->unlogged, ledger->owned, slots);
	memcpy(ledger->owned, slots, sizeof(ledger->owned));
}

void ledger_set_deal(struct ledger *ledger, unsigned slot, unsigned flags, uint64_t partner)
{
	const struct deal *deal = ledger->deal_of[slot];

	if (!deal || deal->flags != flags || deal->partner != partner)
		change(ledger, (struct line){ LINE_DEAL, flags, slot, partner });
}

void ledger_close_deal(struct ledger *ledger, unsigned slot)
{
	if (ledger->deal_of[slot])
		change(ledger, (struct line){ LINE_CLOSE, .slot = slot });
}

void ledger_commit(struct ledger *ledger, void *context)
{
	if (ledger->unlogged.len)
		ledger->log(context, buffer_span(&ledger->unlogged));
	buffer_free(&ledger->unlogged);
}

bool ledger_doubts(struct ledger *ledger, void *context, unsigned slot, struct span key,
		   bool is_present)
{
	const struct transfer *transfer = find_transfer(ledger->deal_of[slot], key);

	if (!transfer || transfer->state == TRANSFER_DOUBTED)
		return transfer;
	if (is_present)
		commit_transfer(ledger, context, slot, key, TRANSFER_DOUBTED);
	return is_present;
}

static void commit_flags(struct ledger *ledger, void *context, const struct deal *deal,
			 unsigned flags)
{
	struct buffer entries = { 0 };

	if (flags == deal->flags)
		return;
	put_line(&entries, (struct line){ LINE_DEAL, flags, deal->slot, deal->partner });
	commit(ledger, context, &entries);
}

/* While keys go to a slot's owner nobody writes them, so a copy that is left over does no harm. */
void ledger_sending(struct ledger *ledger, void *context, unsigned slot, struct span key)
{
	const struct deal *deal = ledger->deal_of[slot];

	if (deal && !slot_map_has(ledger->owned, slot))
		commit_flags(ledger, context, deal, deal->flags | DEAL_RETURNING);
	else if (deal && deal->flags & DEAL_MIGRATING && !find_transfer(deal, key))
		commit_transfer(ledger, context, slot, key, TRANSFER_SENT);
}

void ledger_resolve(struct ledger *ledger, void *context, unsigned slot, struct span key,
		    bool has_arrived)
{
	const struct transfer *transfer = find_transfer(ledger->deal_of[slot], key);
	enum transfer_state state = has_arrived ? TRANSFER_SENT : TRANSFER_NONE;

	if (transfer && transfer->state != state)
		commit_transfer(ledger, context, slot, key, state);
}

bool ledger_takes(struct ledger *ledger, void *context, unsigned slot, struct span key,
		  bool is_present)
{
	if (ledger_doubts(ledger, context, slot, key, is_present))
		return false;
	/* If it was once sent from here, its being here again says nothing about that. */
	ledger_resolve(ledger, context, slot, key, false);
	return true;
}

void ledger_visit_doubts(const struct ledger *ledger, unsigned slot,
			 void (*visit)(void *context, struct span key), void *context)
{
	const struct deal *deal = ledger->deal_of[slot];

	if (!deal || !deal->transfers.marked)
		return;

	struct table_iterator transfers = table_iterate(&deal->transfers);

	for (const struct transfer *transfer; (transfer = table_next(&transfers));)
		if (transfer->state == TRANSFER_DOUBTED)
			visit(context, key_of(transfer));
}

void ledger_fence(struct ledger *ledger, unsigned slot, uint64_t now, uint64_t connection)
{
	ledger->fences[slot].since = now;
	ledger->fences[slot].but_for = connection;
}

bool ledger_is_fenced(const struct ledger *ledger, unsigned slot, uint64_t opened,
		      uint64_t connection)
{
	return opened < ledger->promoted ||
	       (opened < ledger->fences[slot].since && connection != ledger->fences[slot].but_for);
}
