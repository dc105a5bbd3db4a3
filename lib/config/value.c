/* One setting's value, to and from text. The refusals are worded as Redis's. */
#include <ctype.h>
#include <inttypes.h>

#include "config/entry.h"
#include "resp/resp.h"

int config_refuse(struct buffer *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(error, format, arguments);
	va_end(arguments);
	return -EINVAL;
}

void config_append_word(struct buffer *out, struct span word)
{
	bool plain = word.len > 0;

	for (size_t i = 0; plain && i < word.len; i++)
		plain = word.data[i] > ' ' && word.data[i] <= '~' && !strchr("\"'", word.data[i]);
	if (plain)
		buffer_append(out, word);
	else
		buffer_append_quoted(out, word);
}

bool config_parse_bytes(struct span text, int64_t *bytes)
{
	static const struct {
		const char *name;
		int64_t bytes;
	} units[] = { { "", 1 },	{ "b", 1 },    { "k", 1000 },	    { "kb", KIB },
		      { "m", 1000000 }, { "mb", MIB }, { "g", 1000000000 }, { "gb", GIB } };
	int64_t number = 0;
	size_t digits = 0;

	for (; digits < text.len && isdigit((unsigned char)text.data[digits]); digits++)
		if (__builtin_mul_overflow(number, 10, &number) ||
		    __builtin_add_overflow(number, text.data[digits] - '0', &number))
			return false;
	for (size_t i = 0; digits && i < COUNT_OF(units); i++)
		if (span_is(span_skip(text, digits), units[i].name))
			return !__builtin_mul_overflow(number, units[i].bytes, bytes);
	return false;
}

static int parse_bool(bool *field, struct span text, struct buffer *error)
{
	if (!span_is(text, "yes") && !span_is(text, "no"))
		return config_refuse(error, "argument must be 'yes' or 'no'");
	*field = span_is(text, "yes");
	return 0;
}

static int parse_number(const struct setting *row, int64_t *field, struct span text,
			struct buffer *error)
{
	int64_t number;

	if (row->kind == SETTING_KIND_BYTES) {
		if (!config_parse_bytes(text, &number))
			return config_refuse(error, "argument must be a memory value");
	} else if (!integer_parse(text, &number)) {
		return config_refuse(error, "argument couldn't be parsed into an integer");
	}
	if (number < row->min || number > setting_max(row))
		return config_refuse(
			error, "argument must be between %" PRId64 " and %" PRId64 " inclusive",
			row->min, setting_max(row));
	*field = number;
	return 0;
}

static int parse_choice(const struct setting *row, int *field, struct span text,
			struct buffer *error)
{
	for (int i = 0; row->choices[i]; i++) {
		if (text.len == strlen(row->choices[i]) &&
		    strncasecmp(text.data, row->choices[i], text.len) == 0) {
			*field = i;
			return 0;
		}
	}
	buffer_printf(error, "argument(s) must be one of the following: ");
	for (int i = 0; row->choices[i]; i++)
		buffer_printf(error, "%s%s", i ? ", " : "", row->choices[i]);
	return -EINVAL;
}

static int parse_text(char **field, struct span text, struct buffer *error)
{
	if (memchr(text.data, '\0', text.len))
		return config_refuse(error, "argument must not contain a zero byte");
	char *copy = mem_strdup(text);

	mem_free(*field);
	*field = copy;
	return 0;
}

static int parse_custom(const struct setting *row, void *field, struct span text,
			struct buffer *error)
{
	char *copy = NULL;
	int status = 0;

	if (row->flags & SETTING_BINARY)
		copy = mem_strdup(text);
	else
		status = parse_text(&copy, text, error);
	if (status)
		return status;
	if (row->flags & SETTING_ONE_WORD) {
		status = row->parse(field, &(struct span){ copy, text.len }, 1, error);
	} else {
		uint32_t count;
		struct span *words = resp_split_line(text, &count);

		status = words ? row->parse(field, words, count, error)
			       : config_refuse(error, "unbalanced quotes");
		mem_free(words);
	}
	mem_free(copy);
	return status;
}

static int parse_value(const struct setting *row, void *field, struct span text,
		       struct buffer *error)
{
	switch (row->kind) {
	case SETTING_KIND_BOOL:
		return parse_bool(field, text, error);
	case SETTING_KIND_INT:
	case SETTING_KIND_BYTES:
		return parse_number(row, field, text, error);
	case SETTING_KIND_ENUM:
		return parse_choice(row, field, text, error);
	case SETTING_KIND_TEXT:
		return parse_text(field, text, error);
	default:
		return parse_custom(row, field, text, error);
	}
}

void config_entry_reset(struct config_entry *entry)
{
	const struct setting *row = entry->row;
	struct span text = span_of(row->initial_text ? row->initial_text : "");
	struct buffer error = { 0 };

	switch (row->kind) {
	case SETTING_KIND_BOOL:
		*(bool *)entry->field = row->initial;
		break;
	case SETTING_KIND_INT:
	case SETTING_KIND_BYTES:
		*(int64_t *)entry->field = row->initial;
		break;
	case SETTING_KIND_ENUM:
		*(int *)entry->field = (int)row->initial;
		break;
	case SETTING_KIND_TEXT:
	case SETTING_KIND_CUSTOM:
		if (parse_value(row, entry->field, text, &error))
			panic("the initial value of %s: %s", row->name, error.data);
		break;
	case SETTING_KIND_REPEATED:
		break;
	}
}

static int check_fixed(struct config_entry *entry, struct buffer *error)
{
	if (!(entry->row->flags & SETTING_FIXED) || config_entry_equals(entry, &entry->initial))
		return 0;
	config_entry_reset(entry);
	buffer_printf(error, "Shrike supports only '%s ", entry->row->name);
	config_append_word(error, buffer_span(&entry->initial));
	return config_refuse(error, "'");
}

int config_entry_parse(struct config_entry *entry, struct span value, struct buffer *error)
{
	int status = parse_value(entry->row, entry->field, value, error);

	return status ? status : check_fixed(entry, error);
}

int config_entry_read(struct config_entry *entry, const struct span *words, uint32_t count,
		      struct buffer *error)
{
	const struct setting *row = entry->row;

	if (row->kind == SETTING_KIND_REPEATED || (count > 1 && setting_takes_many_words(row))) {
		int status = row->parse(entry->field, words, count, error);

		return status ? status : check_fixed(entry, error);
	}
	if (count != 1)
		return config_refuse(error, "wrong number of arguments");
	return config_entry_parse(entry, words[0], error);
}

void config_entry_format(const struct config_entry *entry, struct buffer *out)
{
	const void *field = entry->field;

	switch (entry->row->kind) {
	case SETTING_KIND_BOOL:
		buffer_append(out, *(const bool *)field ? SPAN("yes") : SPAN("no"));
		break;
	case SETTING_KIND_INT:
	case SETTING_KIND_BYTES:
		buffer_printf(out, "%" PRId64, *(const int64_t *)field);
		break;
	case SETTING_KIND_ENUM:
		buffer_append(out, span_of(entry->row->choices[*(const int *)field]));
		break;
	case SETTING_KIND_TEXT:
		buffer_append(out, span_of(*(char *const *)field));
		break;
	case SETTING_KIND_CUSTOM:
	case SETTING_KIND_REPEATED:
		if (entry->row->format)
			entry->row->format(field, out);
		break;
	}
}

bool config_entry_equals(const struct config_entry *entry, const struct buffer *formatted)
{
	struct buffer value = { 0 };

	config_entry_format(entry, &value);
	bool equal = span_equal(buffer_span(&value), buffer_span(formatted));

	buffer_free(&value);
	return equal;
}

void config_entry_release(struct config_entry *entry)
{
	if (entry->row->kind == SETTING_KIND_TEXT) {
		mem_free(*(char **)entry->field);
		*(char **)entry->field = NULL;
	} else if (entry->row->release) {
		entry->row->release(entry->field);
	}
}
