/* A config file as lines, whichever editor saved it. */
#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

#include "config/entry.h"
#include "config/text.h"

#define FILE_BYTES_MAX (64 * MIB)
#define READ_BYTES (16 * KIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int read_all(int fd, struct buffer *text)
{
	while (text->len <= FILE_BYTES_MAX) {
		ssize_t count = read(fd, buffer_reserve(text, READ_BYTES), READ_BYTES);

		if (count <= 0)
			return count ? -errno : 0;
		text->len += count;
	}
	return -EFBIG;
}

int config_text_load(const char *path, struct buffer *text)
{
	if (!path)
		return read_all(STDIN_FILENO, text);

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	int status = read_all(fd, text);

	close(fd);
	return status;
}

static struct span content_of(struct span line)
{
	const struct span mark = SPAN(BYTE_ORDER_MARK);

	if (line.len >= mark.len && memcmp(line.data, mark.data, mark.len) == 0)
		line = span_skip(line, mark.len);
	while (line.len && isspace((unsigned char)line.data[0]))
		line = span_skip(line, 1);
	while (line.len && isspace((unsigned char)line.data[line.len - 1]))
		line.len--;
	if (line.len && line.data[0] == '#')
		line.len = 0;
	return line;
}

bool config_text_next(struct span *text, struct config_line *line)
{
	size_t len = 0;

	while (len < text->len && text->data[len] != '\n' && text->data[len] != '\r')
		len++;
	if (len < text->len && text->data[len] == '\r')
		len++;
	if (len < text->len && text->data[len] == '\n')
		len++;
	line->whole = (struct span){ text->data, len };
	line->content = content_of(line->whole);
	*text = span_skip(*text, len);
	return len > 0;
}

const char *config_line_fault(struct config_line line)
{
	return memchr(line.whole.data, '\0', line.whole.len)
		       ? "a zero byte; if the file is UTF-16, save it as UTF-8"
		       : NULL;
}
