/*
 * The request parser. Bulk strings are skipped by their length, so only header lines and inline
 * requests are searched. The paths differ in one primitive: which bytes of a block match.
 */
#include <immintrin.h>
#include <stdio.h>

#include "resp/resp.h"

#define LINE_BYTES_MAX (64 * KIB)
#define UNAUTHENTICATED_ARGUMENTS_MAX 10
#define UNAUTHENTICATED_BULK_BYTES_MAX (16 * KIB)
/* As in Redis, a terminator takes two bytes, and only a header's CR is looked at. */
#define TERMINATOR_BYTES 2

struct scanner {
	/* The offset of the first `byte` in the block, or at least `block_bytes` if none. */
	size_t (*find)(const char *block, char byte);
	size_t block_bytes;
};

/* A header line, such as "*3" or "$16". */
struct header {
	int64_t number;
	size_t end; /* past its terminator */
};

enum header_status {
	HEADER_READ,
	HEADER_INCOMPLETE,
	HEADER_TOO_LONG,
	HEADER_WRONG_TYPE,
	HEADER_NOT_A_NUMBER,
};

static __attribute__((cold)) enum resp_status refuse(struct resp_request *request, const char *why)
{
	snprintf(request->error, sizeof(request->error), "%s", why);
	return RESP_MALFORMED;
}

static __attribute__((cold)) enum resp_status refuse_type(struct resp_request *request, char type)
{
	/* The reply is one line, and the message a C string. */
	snprintf(request->error, sizeof(request->error), "expected '$', got '%c'",
		 type == '\r' || type == '\n' || type == '\0' ? ' ' : type);
	return RESP_MALFORMED;
}

static enum resp_status suspend(struct resp_progress *progress, size_t checked, size_t needed,
				uint32_t arguments_left)
{
	*progress = (struct resp_progress){ checked, needed, arguments_left };
	return RESP_INCOMPLETE;
}

/* The offset of the `last` byte of the line at `start`, or SIZE_MAX if none is within its limit. */
static ALWAYS_INLINE size_t find_line_end(struct scanner scanner, struct span input, size_t start,
					  const struct resp_progress *progress, char last)
{
	size_t end = MIN(input.len, start + LINE_BYTES_MAX + 1);
	/* The previous attempt searched this far, though its last byte may have been a lone CR. */
	size_t searched = MAX(progress->needed, TERMINATOR_BYTES) - TERMINATOR_BYTES;

	for (size_t at = MAX(start, searched); at < end; at += scanner.block_bytes) {
		size_t offset = scanner.find(input.data + at, last);

		if (offset < scanner.block_bytes)
			return at + offset < end ? at + offset : SIZE_MAX;
	}
	return SIZE_MAX;
}

/*
 * Nearly every header has up to three digits. Branching on how many, where a search would compute
 * it, lets the CPU run ahead to the next argument.
 */
static ALWAYS_INLINE bool read_short_header(struct span input, size_t at, char type,
					    struct header *header)
{
	const uint8_t *line = (const uint8_t *)input.data + at;

	if (UNLIKELY(at + sizeof("$999\r\n") - 1 > input.len || line[0] != (uint8_t)type))
		return false;

	unsigned first = line[1] - '0', second = line[2] - '0', third = line[3] - '0';

	if (line[2] == '\r') {
		*header = (struct header){ first, at + 4 };
		return LIKELY(first <= 9);
	}
	if (UNLIKELY(first - 1 > 8 || second > 9))
		return false;
	if (LIKELY(line[3] == '\r')) {
		*header = (struct header){ first * 10 + second, at + 5 };
		return true;
	}
	*header = (struct header){ first * 100 + second * 10 + third, at + 6 };
	return third <= 9 && line[4] == '\r';
}

static ALWAYS_INLINE enum header_status read_header(struct scanner scanner, struct span input,
						    size_t at, const struct resp_progress *progress,
						    char type, struct header *header)
{
	if (LIKELY(read_short_header(input, at, type, header)))
		return HEADER_READ;

	size_t end = find_line_end(scanner, input, at, progress, '\r');
	int64_t number;

	if (end == SIZE_MAX)
		return input.len - at > LINE_BYTES_MAX ? HEADER_TOO_LONG : HEADER_INCOMPLETE;
	if (end + TERMINATOR_BYTES > input.len)
		return HEADER_INCOMPLETE;
	if (input.data[at] != type)
		return HEADER_WRONG_TYPE;
	if (!integer_parse((struct span){ input.data + at + 1, end - at - 1 }, &number))
		return HEADER_NOT_A_NUMBER;
	*header = (struct header){ number, end + TERMINATOR_BYTES };
	return HEADER_READ;
}

/* Steps over `left` bulk strings from `at`, and notes them in `argv` unless that is NULL. */
static ALWAYS_INLINE enum resp_status read_arguments(struct scanner scanner, struct span input,
						     const struct resp_limits *limits,
						     struct resp_progress *progress, size_t at,
						     uint32_t left, struct span *argv,
						     struct resp_request *request)
{
	size_t bytes_max = UNLIKELY(limits->unauthenticated)
				   ? MIN(limits->bulk_bytes_max, UNAUTHENTICATED_BULK_BYTES_MAX)
				   : limits->bulk_bytes_max;

	for (; left; left--) {
		struct header bulk;

		switch (read_header(scanner, input, at, progress, '$', &bulk)) {
		case HEADER_READ:
			break;
		case HEADER_INCOMPLETE:
			return suspend(progress, at, input.len + 1, left);
		case HEADER_TOO_LONG:
			return refuse(request, "too big bulk count string");
		case HEADER_WRONG_TYPE:
			return refuse_type(request, input.data[at]);
		case HEADER_NOT_A_NUMBER:
			return refuse(request, "invalid bulk length");
		}

		size_t len = bulk.number;

		if (UNLIKELY(bulk.number < 0 || len > bytes_max))
			return refuse(request, bulk.number < 0 || len > limits->bulk_bytes_max
						       ? "invalid bulk length"
						       : "unauthenticated bulk length");
		at = bulk.end + len + TERMINATOR_BYTES;
		if (UNLIKELY(at > input.len))
			return suspend(progress, at, at, left - 1);
		if (argv)
			*argv++ = (struct span){ input.data + bulk.end, len };
	}
	request->len = at;
	return RESP_COMPLETE;
}

static ALWAYS_INLINE enum resp_status read_inline(struct scanner scanner, struct span input,
						  struct resp_progress *progress,
						  struct resp_request *request)
{
	size_t end = find_line_end(scanner, input, 0, progress, '\n');

	if (end == SIZE_MAX)
		return input.len > LINE_BYTES_MAX ? refuse(request, "too big inline request")
						  : suspend(progress, 0, input.len + 1, 0);
	*progress = (struct resp_progress){ 0 };
	request->len = end + 1;
	request->argc = 0;
	return end == 0 || (end == 1 && input.data[0] == '\r') ? RESP_COMPLETE : RESP_INLINE;
}

static ALWAYS_INLINE enum resp_status parse(struct scanner scanner, struct span input,
					    const struct resp_limits *limits,
					    struct resp_progress *progress, struct span *argv,
					    uint32_t room, struct resp_request *request)
{
	enum resp_status status;
	struct header count;

	if (UNLIKELY(input.len < progress->needed))
		return RESP_INCOMPLETE;
	if (UNLIKELY(input.data[0] != '*'))
		return read_inline(scanner, input, progress, request);
	/* A request that came in pieces is checked to its end, then read once from its start. */
	if (UNLIKELY(progress->checked)) {
		status = read_arguments(scanner, input, limits, progress, progress->checked,
					progress->arguments_left, NULL, request);
		if (status != RESP_COMPLETE)
			return status;
		*progress = (struct resp_progress){ 0 };
	}

	enum header_status found = read_header(scanner, input, 0, progress, '*', &count);

	if (found == HEADER_INCOMPLETE)
		return suspend(progress, 0, input.len + 1, 0);
	if (found == HEADER_TOO_LONG)
		return refuse(request, "too big mbulk count string");
	if (found != HEADER_READ || count.number > INT32_MAX)
		return refuse(request, "invalid multibulk length");
	if (UNLIKELY(limits->unauthenticated) && count.number > UNAUTHENTICATED_ARGUMENTS_MAX)
		return refuse(request, "unauthenticated multibulk length");

	uint32_t argc = MAX(count.number, 0);

	progress->needed = 0;
	request->argc = argc;
	if (LIKELY(argc <= room))
		return read_arguments(scanner, input, limits, progress, count.end, argc, argv,
				      request);
	status = read_arguments(scanner, input, limits, progress, count.end, argc, NULL, request);
	return status == RESP_COMPLETE ? RESP_NO_ROOM : status;
}

#define TARGET_avx512 __attribute__((target("avx512bw,bmi")))
#define TARGET_avx2 __attribute__((target("avx2,bmi")))
#define TARGET_sse42 __attribute__((target("sse4.2")))
#define TARGET_portable

static inline TARGET_avx512 size_t find_avx512(const char *block, char byte)
{
	return _tzcnt_u64(
		_mm512_cmpeq_epi8_mask(_mm512_loadu_si512(block), _mm512_set1_epi8(byte)));
}

static inline TARGET_avx2 size_t find_avx2(const char *block, char byte)
{
	__m256i bytes = _mm256_loadu_si256((const __m256i_u *)block);

	return _tzcnt_u32(_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(byte))));
}

static inline TARGET_sse42 size_t find_sse42(const char *block, char byte)
{
	__m128i bytes = _mm_loadu_si128((const __m128i_u *)block);

	return __builtin_ctz(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte))) |
			     1U << sizeof(bytes));
}

/* A borrow can mark a byte wrongly, but only above the first true match. */
static inline size_t find_portable(const char *block, char byte)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	uint64_t difference = load_u64(block) ^ ones * (uint8_t)byte;
	uint64_t matches = (difference - ones) & ~difference & ones << 7;

	return matches ? (size_t)__builtin_ctzll(matches) / 8 : sizeof(matches);
}

#define DEFINE_PATH(path, name, block_bytes)                                              \
	static TARGET_##path __attribute__((flatten)) enum resp_status parse_##path(      \
		struct span input, const struct resp_limits *limits,                      \
		struct resp_progress *progress, struct span *argv, uint32_t room,         \
		struct resp_request *request)                                             \
	{                                                                                 \
		return parse((struct scanner){ find_##path, block_bytes }, input, limits, \
			     progress, argv, room, request);                              \
	}                                                                                 \
	static const struct resp_path path = { name, parse_##path }

DEFINE_PATH(avx512, "avx512", 64);
DEFINE_PATH(avx2, "avx2", 32);
DEFINE_PATH(sse42, "sse4.2", 16);
DEFINE_PATH(portable, "portable", 8);

const struct resp_path *const *resp_paths(void)
{
	static const struct resp_path *const paths[] = { &avx512, &avx2, &sse42, &portable, NULL };

	if (!__builtin_cpu_supports("sse4.2"))
		return paths + 3;
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi"))
		return paths + 2;
	return __builtin_cpu_supports("avx512bw") ? paths : paths + 1;
}
