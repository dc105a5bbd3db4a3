#include "script/flags.h"

#include "resp/resp.h"

#define SHEBANG_BYTES_MAX (64 * KIB)

const char *const script_flag_names[SCRIPT_FLAG_NAME_COUNT] = {
	"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys",
};

unsigned script_flag_named(struct span name)
{
	for (unsigned i = 0; i < SCRIPT_FLAG_NAME_COUNT; i++)
		if (span_is(name, script_flag_names[i]))
			return 1U << i;
	return 0;
}

bool name_is_valid(struct span name)
{
	for (size_t i = 0; i < name.len; i++) {
		char c = ascii_lower(name.data[i]);

		if (c != '_' && (c < 'a' || c > 'z') && (c < '0' || c > '9'))
			return false;
	}
	return name.len > 0;
}

static bool has_shebang(struct span source)
{
	return source.len >= 2 && source.data[0] == '#' && source.data[1] == '!';
}

/* Its length is the whole text's if the separator is absent. */
static struct span before(struct span text, char separator)
{
	const char *end = memchr(text.data, separator, text.len);

	return (struct span){ text.data, end ? (size_t)(end - text.data) : text.len };
}

struct span shebang_skip(struct span source)
{
	return has_shebang(source) ? span_skip(source, before(source, '\n').len) : source;
}

static bool refuse(struct buffer *error, const char *message, struct span subject)
{
	buffer_printf(error, "%s%.*s", message, SPAN_ARGS(subject, QUOTED_BYTES_MAX));
	return false;
}

/* NULL if the line is too long or its quotes do not balance. */
static struct span *split_first_line(struct span source, uint32_t *count)
{
	struct span line = before(source, '\n');

	return line.len <= SHEBANG_BYTES_MAX ? resp_split_line(line, count) : NULL;
}

static bool read_flag_list(struct span list, unsigned *flags, struct buffer *error)
{
	for (bool more = list.len > 0; more;) {
		struct span name = before(list, ',');
		unsigned flag = script_flag_named(name);

		if (!flag || !span_equal(name, span_of(script_flag_names[__builtin_ctz(flag)])))
			return refuse(error, "ERR Unexpected flag in script shebang: ", name);
		*flags |= flag;
		more = name.len < list.len;
		list = span_skip(list, name.len + more);
	}
	return true;
}

static bool read_script_words(const struct span *words, uint32_t count, unsigned *flags,
			      struct buffer *error)
{
	const struct span option = SPAN("flags=");

	if (!span_equal(words[0], SPAN("#!lua")))
		return refuse(error, "ERR Unexpected engine in script shebang: ", words[0]);
	for (uint32_t i = 1; i < count; i++) {
		if (strncmp(words[i].data, option.data, option.len) != 0)
			return refuse(error, "ERR Unknown lua shebang option: ", words[i]);
		if (!read_flag_list(span_skip(words[i], option.len), flags, error))
			return false;
	}
	return true;
}

bool shebang_read_script(struct span source, unsigned *flags, struct buffer *error)
{
	*flags = has_shebang(source) ? 0 : SCRIPT_UNDECLARED;
	if (*flags)
		return true;
	if (!shebang_skip(source).len)
		return refuse(error, "ERR Invalid script shebang", SPAN(""));

	uint32_t count;
	struct span *words = split_first_line(source, &count);
	bool valid = words ? read_script_words(words, count, flags, error)
			   : refuse(error, "ERR Invalid engine in script shebang", SPAN(""));

	mem_free(words);
	return valid;
}

static bool read_library_words(const struct span *words, uint32_t count, struct buffer *name,
			       struct buffer *error)
{
	const struct span option = SPAN("name=");
	struct span engine = span_skip(words[0], 2), given = { 0 };

	for (uint32_t i = 1; i < count; i++) {
		if (strncasecmp(words[i].data, option.data, option.len) != 0)
			return refuse(error, "ERR Invalid metadata value given: ", words[i]);
		if (given.data)
			return refuse(error,
				      "ERR Invalid metadata value, name argument was given "
				      "multiple times",
				      SPAN(""));
		given = span_skip(words[i], option.len);
	}
	if (!given.data)
		return refuse(error, "ERR Library name was not given", SPAN(""));
	if (!name_is_valid(given))
		return refuse(error, ERROR_BAD_NAME, SPAN(""));
	if (!span_is(engine, "lua")) {
		buffer_printf(error, "ERR Engine '%.*s' not found",
			      SPAN_ARGS(engine, QUOTED_BYTES_MAX));
		return false;
	}
	buffer_append(name, given);
	return true;
}

bool shebang_read_library(struct span source, struct buffer *name, struct buffer *error)
{
	if (!has_shebang(source))
		return refuse(error, "ERR Missing library metadata", SPAN(""));

	uint32_t count;
	struct span *words = shebang_skip(source).len ? split_first_line(source, &count) : NULL;
	bool valid = words ? read_library_words(words, count, name, error)
			   : refuse(error, "ERR Invalid library metadata", SPAN(""));

	mem_free(words);
	return valid;
}
