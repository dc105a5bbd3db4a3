#include "types/stream/xstream.h"

struct xstream_producers *xstream_producers(struct xstream *stream)
{
	object_set_traits(&stream->object, TRAIT_IDEMPOTENCY, true);
	if (!stream->producers)
		stream->producers = mem_zalloc(sizeof(*stream->producers));
	return stream->producers;
}

const struct xstream_receipt *xstream_receipt_find(const struct xstream *stream,
						   struct span producer, struct span message)
{
	const struct xstream_producer *found =
		stream->producers ? xstream_named(&stream->producers->by_name, producer) : NULL;

	return found ? xstream_named(&found->receipts, message) : NULL;
}

static struct xstream_id rank(const struct xstream_receipt *receipt)
{
	return (struct xstream_id){ receipt->id.ms, receipt->turn };
}

static size_t receipt_size(const struct xstream_receipt *receipt)
{
	return sizeof(*receipt) + receipt->name.len + sizeof(struct idmap_slot);
}

static void free_producer(void *item)
{
	table_clear(&((struct xstream_producer *)item)->receipts, mem_free);
	mem_free(item);
}

static void drop(struct xstream *stream, struct xstream_receipt *receipt)
{
	struct xstream_producer *producer = receipt->producer;

	stream->bytes -= receipt_size(receipt);
	idmap_remove(&stream->producers->by_age, rank(receipt));
	TAILQ_REMOVE(&producer->oldest_first, receipt, link);
	xstream_named_remove(&producer->receipts, receipt);
	mem_free(receipt);
	if (producer->receipts.count)
		return;
	stream->bytes -= sizeof(*producer) + producer->name.len;
	xstream_named_remove(&stream->producers->by_name, producer);
	free_producer(producer);
}

void xstream_receipt_add(struct xstream *stream, struct span producer, struct span message,
			 struct xstream_id id)
{
	struct xstream_producers *all = xstream_producers(stream);
	const struct xstream_receipt *old = xstream_receipt_find(stream, producer, message);

	if (old)
		drop(stream, (struct xstream_receipt *)old);

	struct xstream_producer *owner = xstream_named(&all->by_name, producer);

	if (!owner) {
		owner = xstream_named_add(&all->by_name, producer, sizeof(*owner));
		TAILQ_INIT(&owner->oldest_first);
		stream->bytes += sizeof(*owner) + producer.len;
	}

	struct xstream_receipt *receipt =
		xstream_named_add(&owner->receipts, message, sizeof(*receipt));

	receipt->id = id;
	receipt->producer = owner;
	receipt->turn = all->turns++;
	TAILQ_INSERT_TAIL(&owner->oldest_first, receipt, link);
	idmap_insert(&all->by_age, rank(receipt), receipt);
	stream->bytes += receipt_size(receipt);
	all->added++;
	if (owner->receipts.count > stream->window.receipts)
		drop(stream, TAILQ_FIRST(&owner->oldest_first));
}

static struct xstream_receipt *oldest(const struct xstream *stream)
{
	return stream->producers ? idmap_from(&stream->producers->by_age, XSTREAM_ID_MIN) : NULL;
}

int64_t xstream_receipts_due_ms(const struct xstream *stream)
{
	const struct xstream_receipt *receipt = oldest(stream);

	if (!receipt)
		return EXPIRY_NONE;
	return (int64_t)MIN(receipt->id.ms, INT64_MAX / 2) +
	       (int64_t)stream->window.seconds * MS_PER_S;
}

size_t xstream_receipts_expire(struct xstream *stream, int64_t now_ms, size_t most)
{
	size_t count = 0;

	for (; count < most && oldest(stream) && xstream_receipts_due_ms(stream) <= now_ms; count++)
		drop(stream, oldest(stream));
	return count;
}

void xstream_producers_copy(struct xstream *to, const struct xstream *from)
{
	const struct xstream_producer *producer;
	const struct xstream_receipt *receipt;

	if (!from->producers)
		return;
	XSTREAM_FOR_EACH(producer, &from->producers->by_name)
		TAILQ_FOREACH(receipt, &producer->oldest_first, link)
			xstream_receipt_add(to, producer->name, receipt->name, receipt->id);
	xstream_producers(to)->added = from->producers->added;
	to->producers->duplicates = from->producers->duplicates;
}

void xstream_producers_free(struct xstream *stream)
{
	if (!stream->producers)
		return;
	idmap_clear(&stream->producers->by_age, NULL);
	table_clear(&stream->producers->by_name, free_producer);
	mem_free(stream->producers);
}
