/* Reading the kernel's files. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/internal.h"

/* Declares `path` from the enclosing function's `host`, `format` and what follows it. */
#define TAKE_PATH(path)                                   \
	va_list arguments;                                \
	va_start(arguments, format);                      \
	struct text path = join(host, format, arguments); \
	va_end(arguments)

static struct text join(const struct host *host, const char *format, va_list arguments)
{
	struct buffer whole = { 0 };
	struct text path;

	buffer_printf(&whole, "%s", host->root);
	buffer_vprintf(&whole, format, arguments);
	snprintf(path.chars, sizeof(path.chars), "%s", whole.data);
	buffer_free(&whole);
	return path;
}

static struct text first_line(const char *path)
{
	FILE *file = fopen(path, "re");
	struct text line = { "" };

	if (!file)
		return line;
	if (fgets(line.chars, sizeof(line.chars), file))
		line.chars[strcspn(line.chars, "\n")] = '\0';
	fclose(file);
	return line;
}

static glob_t matches(const char *pattern)
{
	glob_t found = { 0 };

	glob(pattern, GLOB_BRACE, NULL, &found);
	return found;
}

struct text tree_path(const struct host *host, const char *format, ...)
{
	TAKE_PATH(path);
	return path;
}

struct text tree_line(const struct host *host, const char *format, ...)
{
	TAKE_PATH(path);
	return first_line(path.chars);
}

struct text tree_link(const struct host *host, const char *format, ...)
{
	TAKE_PATH(path);
	struct text target = { "" }, name = { "" };

	if (readlink(path.chars, target.chars, sizeof(target.chars) - 1) > 0)
		snprintf(name.chars, sizeof(name.chars), "%s", basename(target.chars));
	return name;
}

long tree_number(const struct host *host, const char *format, ...)
{
	TAKE_PATH(path);
	struct text line = first_line(path.chars);

	return *line.chars ? strtol(line.chars, NULL, 0) : -1;
}

glob_t tree_glob(const struct host *host, const char *format, ...)
{
	TAKE_PATH(pattern);
	return matches(pattern.chars);
}

size_t tree_count(const struct host *host, const char *format, ...)
{
	TAKE_PATH(pattern);
	glob_t found = matches(pattern.chars);
	size_t count = found.gl_pathc;

	globfree(&found);
	return count;
}
