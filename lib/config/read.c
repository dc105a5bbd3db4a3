/* Settings from files and from the command line. */
#include <ctype.h>
#include <glob.h>
#include <stdlib.h>

#include "config/entry.h"
#include "config/text.h"
#include "resp/resp.h"

#define INCLUDE_DEPTH_MAX 16
#define COMMENT_MISPLACED "a comment needs a line of its own"

/* Where a directive came from. */
struct source {
	struct config *config;
	const char *name;
	unsigned line;	/* 0 on the command line */
	unsigned depth; /* how many includes led here */
	struct buffer *error;
};

static int read_file(const struct source *parent, const char *path);

/* Starts an error with the place and the directive. Never the value: it may be a password. */
static void blame(const struct source *source, struct span directive)
{
	if (source->line)
		buffer_printf(source->error, "%s:%u: ", source->name, source->line);
	else if (source->name)
		buffer_printf(source->error, "%s: ", source->name);
	if (directive.data) {
		config_append_word(source->error, directive);
		buffer_printf(source->error, ": ");
	}
}

static int fail(const struct source *source, struct span directive, struct span reason)
{
	blame(source, directive);
	return config_refuse(source->error, "%.*s", SPAN_ARGS(reason, KIB));
}

/* Only a guess at why a line was refused: a value may begin with the same mark. */
static bool has_comment(const struct span *words, uint32_t count)
{
	for (uint32_t i = 2; i < count; i++)
		if (words[i].data[0] == '#')
			return true;
	return false;
}

static int read_include(const struct source *source, const struct span *words, uint32_t count)
{
	struct source parent = *source;
	glob_t found;
	int status = 0;

	if (count != 2)
		return fail(source, words[0],
			    has_comment(words, count) ? SPAN(COMMENT_MISPLACED)
						      : SPAN("wrong number of arguments"));
	if (++parent.depth > INCLUDE_DEPTH_MAX)
		return fail(source, words[0],
			    SPAN("nested too deeply; does a file include itself?"));
	if (!strpbrk(words[1].data, "*?["))
		return read_file(&parent, words[1].data);
	if (glob(words[1].data, 0, NULL, &found) == 0)
		for (size_t i = 0; !status && i < found.gl_pathc; i++)
			status = read_file(&parent, found.gl_pathv[i]);
	globfree(&found);
	return status;
}

/* In "requirepass=secret" the value is part of the first word, and must not be shown. */
static int fail_unknown(const struct source *source, struct span word)
{
	struct span name = { word.data, 0 };

	while (isalnum((unsigned char)word.data[name.len]) || word.data[name.len] == '-')
		name.len++;
	if (name.len < word.len && word.data[name.len] != '_' &&
	    config_entry_find(source->config, name))
		return fail(source, name, SPAN("put a plain space between the name and its value"));
	return fail(source, word, SPAN("no such setting"));
}

static int read_directive(const struct source *source, const struct span *words, uint32_t count)
{
	if (span_is(words[0], "include"))
		return read_include(source, words, count);

	struct config_entry *entry = config_entry_find(source->config, words[0]);
	struct buffer reason = { 0 };

	if (!entry)
		return fail_unknown(source, words[0]);
	entry->included |= source->depth > 0;

	int status = config_entry_read(entry, words + 1, count - 1, &reason);

	if (status)
		fail(source, words[0],
		     has_comment(words, count) ? SPAN(COMMENT_MISPLACED) : buffer_span(&reason));
	buffer_free(&reason);
	return status;
}

static int read_line(const struct source *source, struct config_line line)
{
	const struct span nothing = { 0 };
	const char *fault = config_line_fault(line);
	uint32_t count;

	if (fault)
		return fail(source, nothing, span_of(fault));

	struct span *words = resp_split_line(line.content, &count);

	if (!words)
		return fail(source, nothing, SPAN("unbalanced quotes"));
	int status = count ? read_directive(source, words, count) : 0;

	mem_free(words);
	return status;
}

static int read_file(const struct source *parent, const char *path)
{
	struct source source = *parent;
	struct buffer text = { 0 };
	struct config_line line;
	int status = config_text_load(path, &text);

	source.name = path ? path : "standard input";
	source.line = 0;
	if (status) {
		blame(parent, (struct span){ 0 });
		buffer_printf(parent->error, "cannot read %s: %s", source.name, strerror(-status));
	}
	for (struct span rest = buffer_span(&text); !status && config_text_next(&rest, &line);) {
		source.line++;
		status = read_line(&source, line);
	}
	buffer_free(&text);
	return status;
}

int config_read_file(struct config *config, const char *path, struct buffer *error)
{
	const struct source top = { .config = config, .error = error };

	if (strcmp(path, "-") == 0)
		return read_file(&top, NULL);

	/* Resolved first: `dir` moves the process, and a rewrite must not replace a link. */
	char *absolute = realpath(path, NULL);

	if (absolute) {
		mem_free(config->path);
		config->path = mem_strdup(span_of(absolute));
		free(absolute);
	}
	return read_file(&top, path);
}

static bool is_flag(const char *argument)
{
	return strncmp(argument, "--", 2) == 0;
}

/* Turns the first flag and its values into a file's line. Returns how many arguments it took. */
static int flag_to_line(int count, char *const *arguments, struct buffer *line)
{
	const char *name = arguments[0] + 2;
	/* The first value may look like a flag. But "--port 1" is whole, and so are a bare --save
	 * and --sentinel. */
	bool whole = strchr(name, ' ') || span_is(span_of(name), "save") ||
		     span_is(span_of(name), "sentinel");
	int taken = 1;

	buffer_append(line, span_of(name));
	for (; taken < count && (!is_flag(arguments[taken]) || (taken == 1 && !whole)); taken++) {
		buffer_append(line, SPAN(" "));
		buffer_append_quoted(line, span_of(arguments[taken]));
	}
	if (taken == 1 && span_is(span_of(name), "save"))
		buffer_append(line, SPAN(" \"\""));
	return taken;
}

static int read_flags(const struct source *source, int count, char *const *arguments)
{
	struct buffer line = { 0 };
	int status = 0;

	for (int i = 0; !status && i < count;) {
		if (!is_flag(arguments[i]) || !arguments[i][2]) {
			status = fail(source, span_of(arguments[i]), SPAN("expected --name value"));
			break;
		}
		line.len = 0;
		i += flag_to_line(count - i, arguments + i, &line);
		status = read_line(source,
				   (struct config_line){ buffer_span(&line), buffer_span(&line) });
	}
	buffer_free(&line);
	return status;
}

int config_read_arguments(struct config *config, int count, char *const *arguments,
			  struct buffer *error)
{
	const struct source source = { .config = config, .name = "command line", .error = error };
	bool from_input = false;
	int first = 0, status = 0;

	if (count > 0 && arguments[0][0] != '-')
		status = config_read_file(config, arguments[first++], error);
	if (first < count && strcmp(arguments[first], "-") == 0) {
		from_input = true;
		first++;
	} else if (first < count && strcmp(arguments[count - 1], "-") == 0) {
		from_input = true;
		count--;
	}
	if (!status && from_input)
		status = config_read_file(config, "-", error);
	return status ? status : read_flags(&source, count - first, arguments + first);
}
