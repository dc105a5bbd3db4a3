/* Files that people edit: loading, saving, and their lines, whichever editor wrote them. */
#include <ctype.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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

static int fill(int fd, const char *model, struct span text)
{
	struct stat old;

	/* Only root may give a file away; anyone else's new file is rightly their own. */
	if (stat(model, &old) == 0 &&
	    ((fchown(fd, old.st_uid, old.st_gid) && errno != EPERM) || fchmod(fd, old.st_mode)))
		return -errno;
	while (text.len) {
		ssize_t count = write(fd, text.data, text.len);

		if (count < 0)
			return -errno;
		text = span_skip(text, count);
	}
	return fsync(fd) ? -errno : 0;
}

static int sync_folder(const char *folder)
{
	int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	int status = fsync(fd) ? -errno : 0;

	close(fd);
	return status;
}

int config_text_save(const char *path, struct span text)
{
	struct buffer temporary = { 0 };

	buffer_printf(&temporary, "%s.XXXXXX", path);
	int fd = mkostemp(temporary.data, O_CLOEXEC);
	int status = fd < 0 ? -errno : fill(fd, path, text);

	if (!status && rename(temporary.data, path))
		status = -errno;
	if (fd >= 0) {
		close(fd);
		if (status)
			unlink(temporary.data);
	}
	if (!status)
		status = sync_folder(dirname(temporary.data));
	buffer_free(&temporary);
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
