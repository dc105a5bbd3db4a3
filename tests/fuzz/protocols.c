/* RESP, and the request for metrics. */
#include "fuzz.h"
#include "metrics/http.h"
#include "resp/resp.h"

#define ARGUMENTS_MAX 8

struct parsed {
	enum resp_status status;
	struct resp_request request;
	struct span argv[ARGUMENTS_MAX];
};

/* Lets the bytes arrive `step` at a time. */
static struct parsed parse(const struct resp_path *path, struct span input, size_t step)
{
	const struct resp_limits limits = { MIB, .unauthenticated = input.len % 2 };
	struct resp_progress progress = { 0 };
	struct parsed parsed = { RESP_INCOMPLETE };

	for (size_t len = 0; parsed.status == RESP_INCOMPLETE && len < input.len;) {
		len = MIN(len + step, input.len);
		parsed.status = path->parse((struct span){ input.data, len }, &limits, &progress,
					    parsed.argv, ARGUMENTS_MAX, &parsed.request);
	}
	return parsed;
}

static void expect_same(struct parsed parsed, const struct parsed *expected)
{
	ASSERT(parsed.status == expected->status);
	if (parsed.status != RESP_COMPLETE)
		return;
	ASSERT(parsed.request.len == expected->request.len);
	ASSERT(parsed.request.argc == expected->request.argc);
	for (uint32_t i = 0; i < parsed.request.argc; i++)
		ASSERT(span_equal(parsed.argv[i], expected->argv[i]));
}

/* Neither the SIMD path nor the way in which the bytes arrive may change the result. */
static void read_request(struct span input)
{
	char *padded = mem_zalloc(input.len + RESP_OVERREAD_BYTES);
	struct span request = { padded, input.len };

	span_copy(padded, input);

	struct parsed expected = parse(resp_paths()[0], request, request.len);

	for (const struct resp_path *const *path = resp_paths(); *path; path++) {
		expect_same(parse(*path, request, request.len), &expected);
		expect_same(parse(*path, request, 1 + request.len / 16), &expected);
	}
	mem_free(padded);
}

static void prepare_resp(void)
{
	fuzz_word(SPAN("\r\n"));
	fuzz_seed(SPAN("*3\r\n$3\r\nSET\r\n$1\r\na\r\n$12\r\nhello, world\r\n"));
	fuzz_seed(SPAN("SET 'a b' \"\\x41\\n\"\r\n"));
	fuzz_seed(
		SPAN("%1\r\n+a\r\n~2\r\n:-1\r\n,1.5\r\n_\r\n#t\r\n=5\r\ntxt:a\r\n$-1\r\n-ERR\r\n"));
}

static void run_resp(struct span input)
{
	struct resp_element element;
	uint32_t count;

	read_request(input);
	mem_free(resp_split_line(input, &count));
	for (ssize_t len; (len = resp_read_element(input, &element)) > 0;) {
		ASSERT((size_t)len <= input.len);
		input = span_skip(input, len);
	}
}

static void prepare_http(void)
{
	fuzz_seed(SPAN("GET /metrics?a=1 HTTP/1.1\r\nHost: localhost\r\n\r\n"));
	fuzz_seed(SPAN("HEAD /metrics HTTP/1.0\n\n"));
}

static void run_http(struct span input)
{
	enum http_status status = http_judge(input);
	struct outbox out = { 0 };

	if (status != HTTP_INCOMPLETE)
		http_respond(&out, input, status, SPAN("page"));
	outbox_free(&out);
}

const struct fuzz_target resp_target = { "resp", prepare_resp, run_resp };
const struct fuzz_target http_target = { "http", prepare_http, run_http };
