/* Loading an image from a file. */
#include <fcntl.h>
#include <stdio.h>

#include "persist/disk/state.h"
#include "persist/image/image.h"

#define READ_BYTES (256 * KIB)

/* Replicas that resume still have the keys that have expired, and must be told to delete them. */
static void read_aux(void *owner, struct span name, struct span value)
{
	struct loaded_image *image = owner;

	history_read_aux(&image->place, name, value);
	if (image->place.id[0])
		image_load_keep_expired(image->load);
}

static void end_load(void *owner, int result, const char *error)
{
	struct loaded_image *image = owner;

	image->result = result;
	if (result)
		snprintf(image->error, sizeof(image->error), "%s", error);
	image->ended = true;
}

/* Returns the bytes that the load took, or a negative errno. */
static int64_t push_file(struct node *node, struct image_load *load, int fd)
{
	enum image_progress progress = IMAGE_PARTIAL;
	struct buffer bytes = { 0 };
	int64_t taken = 0;
	ssize_t count = 0;

	posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
	while (progress == IMAGE_PARTIAL && !node->stopping &&
	       (count = file_read(fd, taken, READ_BYTES, &bytes)) > 0) {
		struct span rest = buffer_span(&bytes);

		progress = image_load_push(load, &rest);
		taken += count - (ssize_t)rest.len;
		bytes.len = 0;
		image_load_wait(load);
	}
	buffer_free(&bytes);
	return count < 0 ? count : taken;
}

int64_t persist_load_image(struct node *node, int fd, bool keep_expired, struct buffer *error)
{
	static const struct image_load_ops ops = { .aux = read_aux, .end = end_load };
	struct loaded_image *image = &persist_of(node)->image;
	struct image_load_options options = { &ops, image, keep_expired };

	image->ended = false;
	image->place = (struct history_mark){ 0 };

	struct image_load *load = image->load = image_load_start(node, &options);
	int64_t taken = push_file(node, load, fd);

	image_load_close(load, taken < 0);
	while (!image->ended)
		if (!task_pause(node))
			return -ECANCELED;
	if (taken < 0 || image->result)
		buffer_printf(error, "%s", taken < 0 ? strerror((int)-taken) : image->error);
	return taken < 0 || !image->result ? taken : image->result;
}
