#include "metrics/http.h"

static const struct outcome {
	enum http_status status;
	const char *reason, *body;
} outcomes[] = {
	{ HTTP_OK, "OK" },
	{ HTTP_BAD_REQUEST, "Bad Request", "This is `metrics-port`, which speaks HTTP.\n" },
	{ HTTP_FORBIDDEN, "Forbidden",
	  "Protected mode: with no password set, only this host is served. Set 'requirepass', or "
	  "on a trusted network 'protected-mode no'.\n" },
	{ HTTP_NOT_FOUND, "Not Found", "The metrics are at /metrics.\n" },
	{ HTTP_BAD_METHOD, "Method Not Allowed", "Use GET.\n" },
	{ HTTP_TOO_LARGE, "Request Header Fields Too Large", "The request is over 8 KiB.\n" },
};

/* Takes what comes before the mark off the text, with the mark; everything if there is none. */
static struct span take_until(struct span *text, char mark)
{
	const char *found = memchr(text->data, mark, text->len);
	struct span part = { text->data, found ? (size_t)(found - text->data) : text->len };

	*text = span_skip(*text, part.len + (found != NULL));
	return part;
}

static bool contains(struct span text, const char *wanted)
{
	return memmem(text.data, text.len, wanted, strlen(wanted));
}

enum http_status http_judge(struct span request)
{
	struct span rest = request, line = take_until(&rest, '\n');
	struct span method = take_until(&line, ' '), target = take_until(&line, ' ');

	if (contains(request, "\n") && !span_equal(take_until(&line, '.'), SPAN("HTTP/1")))
		return HTTP_BAD_REQUEST;
	if (!contains(request, "\n\r\n") && !contains(request, "\n\n"))
		return request.len < HTTP_REQUEST_BYTES_MAX ? HTTP_INCOMPLETE : HTTP_TOO_LARGE;
	if (!span_equal(method, SPAN("GET")) && !span_equal(method, SPAN("HEAD")))
		return HTTP_BAD_METHOD;
	return span_equal(take_until(&target, '?'), SPAN("/metrics")) ? HTTP_OK : HTTP_NOT_FOUND;
}

void http_respond(struct outbox *out, struct span request, enum http_status status,
		  struct span page)
{
	const struct outcome *outcome = outcomes;
	struct buffer head = { 0 };

	while (outcome->status != status)
		outcome++;

	struct span body = outcome->body ? span_of(outcome->body) : page;

	buffer_printf(&head,
		      "HTTP/1.1 %d %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
		      "Content-Length: %zu\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
		      status, outcome->reason, body.len);
	outbox_append(out, buffer_span(&head));
	if (!span_equal(take_until(&request, ' '), SPAN("HEAD")))
		outbox_append(out, body);
	buffer_free(&head);
}
