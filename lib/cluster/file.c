/* nodes.conf on disk. */
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "cluster/state.h"
#include "persist/disk/file.h"

#define LOCK_PERMISSIONS 0600

/* Absolute, since CONFIG SET can change the working folder. */
static char *choose_path(const struct cluster *cluster)
{
	struct buffer path = { 0 };

	if (cluster->settings.config_file[0] != '/') {
		config_get(cluster->node->config, SPAN("dir"), &path);
		buffer_printf(&path, "/");
	}
	buffer_printf(&path, "%s", cluster->settings.config_file);
	return path.data;
}

/* A save replaces nodes.conf, and would leave a lock on it behind. */
static int lock(struct cluster *cluster, struct buffer *error)
{
	struct buffer path = { 0 };
	int result = 0;

	buffer_printf(&path, "%s.lock", cluster->path);
	cluster->lock_fd = open(path.data, O_WRONLY | O_CREAT | O_CLOEXEC, LOCK_PERMISSIONS);
	if (cluster->lock_fd < 0)
		result =
			config_refuse(error,
				      "Cannot make %s: %s. Set `dir` or `cluster-config-file` to a "
				      "place where the node may write.",
				      path.data, strerror(errno));
	else if (flock(cluster->lock_fd, LOCK_EX | LOCK_NB))
		result = config_refuse(error,
				       "Another node is using %s. Give each its own `dir` or "
				       "`cluster-config-file`.",
				       cluster->path);
	buffer_free(&path);
	return result;
}

static int load(struct cluster *cluster, struct buffer *error)
{
	struct buffer text = { 0 }, fault = { 0 };
	int result = config_text_load(cluster->path, &text);

	if (result == -ENOENT)
		result = 0;
	if (result)
		config_refuse(error, "Cannot read %s: %s.", cluster->path, strerror(-result));
	else if (text.len && topology_load(cluster->topology, buffer_span(&text), &fault))
		result = config_refuse(
			error, "Cannot use %s: %s. Repair it, or remove it to start as a new node.",
			cluster->path, fault.data);
	buffer_free(&text);
	buffer_free(&fault);
	return result;
}

int cluster_file_open(struct cluster *cluster, struct buffer *error)
{
	cluster->path = choose_path(cluster);
	if (lock(cluster, error) || load(cluster, error))
		return -EINVAL;
	cluster_apply_settings(cluster->node);

	int result = cluster_file_save(cluster);

	if (result)
		return config_refuse(error, "Cannot save %s: %s.", cluster->path,
				     strerror(-result));
	logger_print(LOGGER_NOTICE, "This node's cluster id is %s",
		     cluster->topology->myself->node.id);
	return 0;
}

static int replace_in(int folder, const char *name, struct span text, bool lasting)
{
	struct buffer temporary = { 0 };
	struct draft draft;

	buffer_printf(&temporary, "%s.tmp", name);

	int result = draft_open(&draft, folder, temporary.data);

	if (!result)
		result = draft_append(&draft, text);
	if (!result)
		result = draft_sync(&draft);
	if (!result)
		result = draft_place(&draft, name);
	if (!result && lasting)
		result = file_sync(folder);
	draft_discard(&draft);
	buffer_free(&temporary);
	return result;
}

/* A power cut leaves a whole file. Unless the save is `lasting`, that may be the one before. */
static int replace(const char *path, struct span text, bool lasting)
{
	const char *name = strrchr(path, '/') + 1;
	char *folder_path = mem_strdup((struct span){ path, name - path });
	int folder = folder_open(folder_path);
	int result = folder < 0 ? folder : replace_in(folder, name, text, lasting);

	if (folder >= 0)
		close(folder);
	mem_free(folder_path);
	return result;
}

static int write_out(struct cluster *cluster, struct span text, uint64_t written, bool lasting)
{
	int result = replace(cluster->path, text, lasting);
	struct topology *topology = cluster_lock(cluster->node);

	if (result) {
		topology->unsaved = true;
		topology->unsynced |= lasting;
		cluster_unlock_quietly(cluster->node);
	} else {
		topology_saved(topology, written);
		cluster_unlock(cluster->node);
	}
	if (result && result != cluster->save_error)
		logger_print(LOGGER_WARNING,
			     "Cannot save %s: %s. This node casts no vote until it can.",
			     cluster->path, strerror(-result));
	return cluster->save_error = result;
}

int cluster_file_save(struct cluster *cluster)
{
	struct buffer text = { 0 };

	pthread_mutex_lock(&cluster->file_mutex);

	struct topology *topology = cluster_lock(cluster->node);
	bool lasting = topology->unsynced;
	uint64_t written = topology->unsaved ? topology_write(topology, &text) : 0;

	cluster_unlock_quietly(cluster->node);

	int result = text.len ? write_out(cluster, buffer_span(&text), written, lasting) : 0;

	pthread_mutex_unlock(&cluster->file_mutex);
	buffer_free(&text);
	return result;
}

void cluster_file_close(struct cluster *cluster)
{
	if (cluster->lock_fd >= 0)
		close(cluster->lock_fd);
	mem_free(cluster->path);
}
