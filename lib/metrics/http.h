/* As much of HTTP/1.1 (RFC 9112) as a scraper needs: one GET or HEAD on a connection. */
#pragma once

#include "stream/outbox.h"

#define HTTP_REQUEST_BYTES_MAX (8 * KIB)

enum http_status {
	HTTP_INCOMPLETE = 0,
	HTTP_OK = 200,
	HTTP_BAD_REQUEST = 400,
	HTTP_FORBIDDEN = 403,
	HTTP_NOT_FOUND = 404,
	HTTP_BAD_METHOD = 405,
	HTTP_TOO_LARGE = 431,
};

/* Judges all that has arrived on a connection. HTTP_OK means a request for the metrics. */
enum http_status http_judge(struct span request);

/* `page` is the body with HTTP_OK. The other statuses explain themselves. */
void http_respond(struct outbox *out, struct span request, enum http_status status,
		  struct span page);
