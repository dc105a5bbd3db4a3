#include <inttypes.h>

#include "checker.h"

#define EXCERPT_BYTES 160
#define MESSAGE_MEMBERS 3

void reply_rules_init(struct reply_rules *rules, size_t value_bytes, bool require_hits)
{
	*rules = (struct reply_rules){ .value_bytes = value_bytes,
				       .require_hits = require_hits,
				       .message_members = MESSAGE_MEMBERS };
	buffer_printf(&rules->value_header, "$%zu\r\n", value_bytes);
	value_append_filler(&rules->value_tail, value_bytes);
	buffer_append(&rules->value_tail, SPAN("\r\n"));
}

void reply_rules_free(struct reply_rules *rules)
{
	buffer_free(&rules->value_header);
	buffer_free(&rules->value_tail);
}

void checker_init(struct checker *checker, uint32_t depth, const struct reply_rules *rules,
		  struct results *results)
{
	uint32_t capacity = 1;

	while (capacity < depth)
		capacity *= 2;
	*checker = (struct checker){ .rules = rules,
				     .results = results,
				     .ring = mem_alloc(capacity * sizeof(struct pending)),
				     .mask = capacity - 1 };
}

void checker_free(struct checker *checker)
{
	mem_free(checker->ring);
	buffer_free(&checker->carry);
}

static const struct pending *oldest(const struct checker *checker)
{
	return &checker->ring[checker->head & checker->mask];
}

static NOINLINE ssize_t reject(struct buffer *error, const char *reason, struct span input)
{
	buffer_printf(error, "%s: ", reason);
	buffer_append_quoted(error, (struct span){ input.data, MIN(input.len, EXCERPT_BYTES) });
	return -EPROTO;
}

static ALWAYS_INLINE void finish_operation(struct checker *checker, uint64_t now_ns)
{
	const struct pending *pending = oldest(checker);
	struct results *results = checker->results;
	uint64_t latency_ns = now_ns - pending->start_ns;

	checker->head++;
	if (!pending->measured)
		return;
	counter_add(&results->operations, 1);
	counter_add(&results->requests, pending->operation->command_count);
	histogram_add(&results->latency_ns, latency_ns, 1);
	results->latency_sum_ns += latency_ns;
	results->latency_max_ns = MAX(results->latency_max_ns, latency_ns);
	results->last_reply_ns = now_ns;
}

/* For four to eight bytes, as two words that may overlap. */
static bool short_equal(const char *a, const char *b, size_t len)
{
	return load_u32(a) == load_u32(b) && load_u32(a + len - 4) == load_u32(b + len - 4);
}

static size_t value_start_len(const struct reply_rules *rules)
{
	return rules->value_header.len + MIN(rules->value_bytes, STAMP_BYTES);
}

/* Whether the input starts with the header and the stamp of the key's own value. */
static ALWAYS_INLINE bool starts_value(const struct reply_rules *rules, struct span input,
				       uint64_t key)
{
	struct span header = { rules->value_header.data, rules->value_header.len };
	uint64_t stamp = value_stamp(key);

	if (input.len < value_start_len(rules))
		return false;

	const char *value = input.data + header.len;
	bool header_right = header.len <= 8 ? short_equal(input.data, header.data, header.len)
					    : memcmp(input.data, header.data, header.len) == 0;

	return header_right &&
	       (rules->value_bytes >= STAMP_BYTES ? load_u64(value) == stamp
						  : memcmp(value, &stamp, rules->value_bytes) == 0);
}

static NOINLINE ssize_t reject_value(const struct checker *checker, struct span input,
				     struct buffer *error)
{
	buffer_printf(error, "GET of key number %" PRIu64 " ", oldest(checker)->key);
	return reject(error, "did not return its value", input);
}

/* Compares a value as it arrives, since gathering a long one would cost as much again. */
static ALWAYS_INLINE ssize_t take_value_tail(struct checker *checker, struct span input,
					     uint64_t now_ns, struct buffer *error)
{
	const struct buffer *tail = &checker->rules->value_tail;
	size_t len = MIN(input.len, checker->tail_left);

	if (memcmp(input.data, tail->data + tail->len - checker->tail_left, len) != 0)
		return reject_value(checker, input, error);
	checker->tail_left -= len;
	if (!checker->tail_left)
		finish_operation(checker, now_ns);
	return (ssize_t)len;
}

/* Takes what it can of a reply that is known in advance. Returns the bytes taken, or -EPROTO. */
static ALWAYS_INLINE ssize_t take_expected(struct checker *checker, struct span input,
					   uint64_t now_ns, struct buffer *error)
{
	const struct reply_rules *rules = checker->rules;
	const struct pending *pending = oldest(checker);
	enum expectation expectation = pending->operation->expectation;

	if (UNLIKELY(checker->tail_left))
		return take_value_tail(checker, input, now_ns, error);
	if (expectation == EXPECT_VALUE && starts_value(rules, input, pending->key)) {
		size_t start_len = value_start_len(rules);

		checker->tail_left = rules->value_tail.len;

		ssize_t len = take_value_tail(checker, span_skip(input, start_len), now_ns, error);

		return len < 0 ? len : len + (ssize_t)start_len;
	}
	if (expectation != EXPECT_OK || input.len < 5 || !short_equal(input.data, "+OK\r\n", 5))
		return 0;
	finish_operation(checker, now_ns);
	return 5;
}

/* Judges the first element of a reply that take_expected() did not take. */
static ssize_t check_reply(struct checker *checker, const struct resp_element *element,
			   struct span bytes, struct buffer *error)
{
	if (!checker_pending(checker))
		return reject(error, "a reply that no request asked for", bytes);

	const struct pending *pending = oldest(checker);
	enum expectation expectation = pending->operation->expectation;

	if (expectation == EXPECT_OK)
		return reject(error, "SET did not answer OK", bytes);
	if (expectation == EXPECT_VALUE && !element->null)
		return reject_value(checker, bytes, error);
	if (element->null && checker->rules->require_hits) {
		buffer_printf(error, "key number %" PRIu64 " ", pending->key);
		return reject(error, "got a null, with --require-hits", bytes);
	}
	counter_add(&checker->results->misses, element->null && pending->measured);
	return 0;
}

uint64_t checker_members_of(const struct resp_element *element)
{
	uint64_t count = element->null ? 0 : (uint64_t)element->number;

	switch (element->type) {
	case '*':
	case '~':
	case '>':
		return count;
	case '%':
		return 2 * count;
	case '|':
		return 2 * count + 1;
	default:
		return 0;
	}
}

static void finish_reply(struct checker *checker, uint64_t now_ns)
{
	if (checker->in_message) {
		counter_add(&checker->results->messages, 1);
	} else if (++checker->replies_seen == oldest(checker)->operation->command_count) {
		checker->replies_seen = 0;
		finish_operation(checker, now_ns);
	}
}

/* Returns the bytes taken, 0 if the element is cut short, or -EPROTO. */
static ssize_t take_element(struct checker *checker, struct span input, uint64_t now_ns,
			    struct buffer *error)
{
	struct resp_element element;
	ssize_t len = resp_read_element(input, &element);

	if (len <= 0)
		return len ? reject(error, "a reply that is not RESP", input) : 0;
	if (element.type == '-' || element.type == '!')
		return reject(error, "an error reply", element.text);

	uint64_t members = checker_members_of(&element);

	if (checker->members_left) {
		checker->members_left--;
	} else {
		checker->in_message =
			checker->subscribed && members == checker->rules->message_members;
		if (!checker->in_message &&
		    check_reply(checker, &element, (struct span){ input.data, len }, error) < 0)
			return -EPROTO;
	}
	checker->members_left += members;
	if (!checker->members_left)
		finish_reply(checker, now_ns);
	return len;
}

/* Passes over an aggregate's strings of under 100 bytes, but never its last member. */
static size_t skip_short_members(struct checker *checker, struct span input)
{
	const char *at = input.data, *end = at + input.len;
	uint64_t left = checker->members_left;

	for (; left > 1 && end - at >= (ptrdiff_t)sizeof("$0\r\n\r\n") && at[0] == '$'; left--) {
		unsigned first = (unsigned)(at[1] - '0'), second = (unsigned)(at[2] - '0');
		bool two_digits = second < 10 && first > 0;
		const char *text = at + 4 + two_digits;
		ptrdiff_t len = two_digits ? 10 * first + second : first;

		if (first > 9 || end - text < len + 2 || memcmp(text - 2, "\r\n", 2) != 0 ||
		    memcmp(text + len, "\r\n", 2) != 0)
			break;
		at = text + len + 2;
	}
	checker->members_left = left;
	return at - input.data;
}

/* Returns how many bytes were whole elements, or -EPROTO. */
static ssize_t take_elements(struct checker *checker, struct span input, uint64_t now_ns,
			     struct buffer *error)
{
	struct span rest = input;

	while (rest.len) {
		ssize_t len =
			checker_pending(checker) ? take_expected(checker, rest, now_ns, error) : 0;

		if (len == 0)
			len = take_element(checker, rest, now_ns, error);
		if (len < 0)
			return len;
		if (len == 0)
			break;
		rest = span_skip(rest, len);
		if (checker->members_left > 1)
			rest = span_skip(rest, skip_short_members(checker, rest));
	}
	return (ssize_t)(input.len - rest.len);
}

int checker_receive(struct checker *checker, struct span bytes, uint64_t now_ns,
		    struct buffer *error)
{
	struct buffer *carry = &checker->carry;
	bool carrying = carry->len > 0;

	if (carrying)
		buffer_append(carry, bytes);

	ssize_t taken =
		take_elements(checker, carrying ? buffer_span(carry) : bytes, now_ns, error);

	if (taken < 0)
		return (int)taken;
	if (carrying && taken)
		buffer_drop(carry, taken);
	else if (!carrying && (size_t)taken < bytes.len)
		buffer_append(carry, span_skip(bytes, taken));
	if (carry->len && !checker_pending(checker) && !checker->subscribed)
		return (int)reject(error, "bytes that no request asked for", buffer_span(carry));
	return 0;
}
