#include "sentinel/link.h"
#include "session/encode.h"

#define ANSWER_BYTES_MAX MIB

/* Returns the bytes of one whole reply, 0 if it is incomplete, or -EPROTO. */
static ssize_t read_answer(struct span input, struct answer *answer)
{
	size_t taken = 0;

	*answer = (struct answer){ 0 };
	for (size_t index = 0, total = 1; index < total; index++) {
		struct resp_element element;
		ssize_t len = resp_read_element(span_skip(input, taken), &element);

		if (len <= 0)
			return len;
		if (element.type == '*')
			total += MIN((size_t)element.number, ANSWER_BYTES_MAX);
		if (index < ANSWER_ELEMENTS_MAX)
			answer->elements[index] = element;
		taken += len;
	}
	return (ssize_t)taken;
}

static void deliver(struct link *link, const struct answer *answer)
{
	answer_fn *receiver = link->pushed;

	if (link->pending_count) {
		receiver = link->pending[link->first_pending];
		link->first_pending = (link->first_pending + 1) % LINK_PENDING_MAX;
		link->pending_count--;
	}
	if (receiver)
		receiver(link->owner, answer);
}

static void ended(struct stream *stream, UNUSED int error)
{
	struct link *link = stream->owner;

	link_close(link);
	link->changed(link->owner, link);
}

static void received(struct stream *stream, struct span bytes)
{
	struct link *link = stream->owner;
	struct answer answer;
	ssize_t len = input_add(&link->input, bytes);

	while (len >= 0 && link->open && (len = read_answer(link->input.unread, &answer)) > 0) {
		input_consume(&link->input, len);
		deliver(link, &answer);
	}
	if (link->open &&
	    (len < 0 || link->input.unread.len > ANSWER_BYTES_MAX || input_keep(&link->input)))
		ended(stream, -EPROTO);
}

static void opened(struct stream *stream)
{
	struct link *link = stream->owner;

	link->open = true;
	link->changed(link->owner, link);
}

void link_dial(struct link *link, struct driver *driver, const struct address *address, bool secure)
{
	static const struct stream_handler handler = { opened, received, ended };

	link_free(link);
	link->stream = driver_connect(driver, address, secure, &handler, link);
}

/* The input stays, since an answer that points into it may be in use. */
void link_close(struct link *link)
{
	if (link->stream)
		link->stream->ops->abort(link->stream);
	link->stream = NULL;
	link->open = false;
	link->pending_count = 0;
}

void link_free(struct link *link)
{
	link_close(link);
	input_free(&link->input);
}

bool link_send(struct link *link, answer_fn *answered, const struct span *words, size_t count)
{
	if (!link->open || link->pending_count == LINK_PENDING_MAX)
		return false;
	link->pending[(link->first_pending + link->pending_count++) % LINK_PENDING_MAX] = answered;
	encode_header(&link->stream->out, '*', count);
	for (size_t i = 0; i < count; i++)
		encode_bulk(&link->stream->out, words[i]);
	stream_send(link->stream);
	return true;
}
