#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/config.h"
#include "persist/disk/file.h"

/* Bytes go to the disk in steps of this size, so that the last fsync has little left to do. */
#define WRITEBACK_BYTES MIB
/* The names of the append-only files add a number and two suffixes. */
#define NAME_BYTES_MAX (NAME_MAX - 40)

int file_append(int fd, uint64_t *len, struct span bytes)
{
	uint64_t end = *len;

	while (bytes.len) {
		ssize_t count = pwrite(fd, bytes.data, bytes.len, (off_t)end);

		if (count < 0)
			return -errno;
		bytes = span_skip(bytes, count);
		end += count;
	}

	uint64_t from = *len - *len % WRITEBACK_BYTES, to = end - end % WRITEBACK_BYTES;

	if (to > from)
		sync_file_range(fd, (off_t)from, (off_t)(to - from), SYNC_FILE_RANGE_WRITE);
	*len = end;
	return 0;
}

int file_sync(int fd)
{
	return fsync(fd) ? -errno : 0;
}

ssize_t file_read(int fd, uint64_t offset, size_t most, struct buffer *bytes)
{
	if (buffer_try_reserve(bytes, most))
		return -ENOMEM;

	ssize_t count = pread(fd, bytes->data + bytes->len, most, (off_t)offset);

	if (count < 0)
		return -errno;
	bytes->len += count;
	return count;
}

int64_t file_length(int folder, const char *name)
{
	struct stat facts;

	return fstatat(folder, name, &facts, 0) ? -errno : facts.st_size;
}

int folder_open(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int draft_open(struct draft *draft, int folder, const char *temporary_name)
{
	*draft = (struct draft){ .folder = folder };
	snprintf(draft->name, sizeof(draft->name), "%s", temporary_name);
	draft->fd = openat(folder, draft->name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	return draft->fd < 0 ? -errno : 0;
}

int draft_append(struct draft *draft, struct span bytes)
{
	return file_append(draft->fd, &draft->len, bytes);
}

int draft_sync(const struct draft *draft)
{
	return file_sync(draft->fd);
}

int draft_place(struct draft *draft, const char *name)
{
	if (renameat(draft->folder, draft->name, draft->folder, name))
		return -errno;
	close(draft->fd);
	draft->fd = -1;
	return 0;
}

void draft_discard(struct draft *draft)
{
	if (draft->fd < 0)
		return;
	unlinkat(draft->folder, draft->name, 0);
	close(draft->fd);
	draft->fd = -1;
}

int file_name_parse(void *field, const char *setting, struct span name, struct buffer *error)
{
	if (name.len == 0)
		return config_refuse(error, "%s can't be empty", setting);
	if (strpbrk(name.data, "/\\") || span_is(name, ".") || span_is(name, ".."))
		return config_refuse(error, "%s can't be a path, just a %s", setting,
				     strstr(setting, "dirname") ? "dirname" : "filename");
	if (name.len > NAME_BYTES_MAX)
		return config_refuse(error, "%s can't be longer than %d bytes", setting,
				     NAME_BYTES_MAX);
	*span_copy(field, name) = '\0';
	return 0;
}

void file_name_format(const void *field, struct buffer *out)
{
	buffer_append(out, span_of(field));
}
