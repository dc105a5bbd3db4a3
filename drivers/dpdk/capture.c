#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dpdk/capture.h"
#include "dpdk/eal.h"
#include "dpdk/mtu.h"
#include "dpdk/pool.h"
#include "dpdk/refuse.h"

#define SUFFIX ".pcapng"
#define POOL_BYTES (8 * MIB)
#define MAILSLOT_SIZE 4096
#define BURST_MAX 64
#define TRAILER_BYTES 64
/* Of the two words of an Enhanced Packet Block's time, in nanoseconds, the high one first. */
#define BLOCK_TIME_OFFSET 12

/* One capture, as its writer sees it. */
struct recording {
	struct capture *capture;
	uint32_t number;
	int fd;
	char *path;
	rte_pcapng_t *file;
	uint64_t bytes, bytes_max, packets;
	const char *ending; /* why it stopped by itself, or NULL */
};

/* rte_pcapng's own clock is not safe on several threads, and drifts from the system's. */
static void set_time(struct rte_mbuf *block, uint64_t unix_ns)
{
	char *time = rte_pktmbuf_mtod_offset(block, char *, BLOCK_TIME_OFFSET);

	store_u32(time, unix_ns >> 32);
	store_u32(time + sizeof(uint32_t), (uint32_t)unix_ns);
}

void capture_frames(struct capture *capture, const struct queue *queue,
		    enum rte_pcapng_direction direction, struct rte_mbuf **mbufs, unsigned count)
{
	uint32_t number = capture->running;
	uint64_t unix_ns = clock_unix_ns();
	struct rte_mbuf *blocks[BURST_MAX];
	unsigned copied = 0;

	ASSERT(count <= BURST_MAX);
	if (!number)
		return;
	for (unsigned i = 0; i < count; i++) {
		struct rte_mbuf *block =
			rte_pcapng_copy(queue->port_id, queue->id, mbufs[i], capture->pool,
					capture->frame_bytes_max, 0, direction);

		if (!block)
			continue;
		set_time(block, unix_ns);
		block->hash.usr = number;
		blocks[copied++] = block;
	}

	unsigned missed = count - copied + mailslot_post(&capture->copies, blocks, copied);

	if (missed)
		capture->missed += missed;
}

static void end_early(struct recording *recording, const char *reason)
{
	recording->ending = reason;
	atomic_compare_exchange_strong(&recording->capture->running,
				       &(uint32_t){ recording->number }, 0);
}

static void write_blocks(struct recording *recording, struct rte_mbuf **blocks, unsigned count)
{
	struct rte_mbuf *kept[BURST_MAX];
	unsigned kept_count = 0;
	uint64_t len = 0;

	for (unsigned i = 0; i < count && !recording->ending; i++) {
		if (blocks[i]->hash.usr != recording->number) {
			recording->capture->missed++;
		} else if (recording->bytes + len + blocks[i]->pkt_len > recording->bytes_max) {
			end_early(recording, "it has reached dpdk-capture-max-size");
		} else {
			len += blocks[i]->pkt_len;
			kept[kept_count++] = blocks[i];
		}
	}
	if (!kept_count)
		return;

	ssize_t written = rte_pcapng_write_packets(recording->file, kept, kept_count);

	if (written == (ssize_t)len) {
		recording->bytes += len;
		recording->packets += kept_count;
		counter_add(&recording->capture->packets, kept_count);
		return;
	}
	end_early(recording, strerror(written < 0 ? rte_errno : ENOSPC));
	/* Readers stop with an error at half a block. */
	if (ftruncate(recording->fd, (off_t)recording->bytes) < 0)
		recording->ending = strerror(errno);
}

static void write_until_stopped(struct recording *recording)
{
	struct capture *capture = recording->capture;

	for (;;) {
		bool running = capture->running == recording->number;
		struct rte_mbuf *blocks[BURST_MAX];
		unsigned count = mailslot_take(&capture->copies, blocks, BURST_MAX);
		bool more = count && blocks[count - 1]->hash.usr == recording->number;

		write_blocks(recording, blocks, count);
		rte_pktmbuf_free_bulk(blocks, count);
		if (!running && !more)
			return;
		if (mailslot_prepare_wait(&capture->copies) &&
		    capture->running == recording->number)
			poll(&(struct pollfd){ capture->copies.fd, POLLIN }, 1, -1);
		mailslot_end_wait(&capture->copies);
	}
}

static void record(void *argument)
{
	struct recording *recording = argument;

	if (ftruncate(recording->fd, 0) == 0 && fchmod(recording->fd, S_IRUSR | S_IWUSR) == 0)
		recording->file = rte_pcapng_fdopen(recording->fd, NULL, NULL,
						    "shrike " SHRIKE_VERSION, NULL);
	if (!recording->file)
		end_early(recording, strerror(errno));
	recording->bytes = lseek(recording->fd, 0, SEEK_CUR);
	write_until_stopped(recording);
	if (recording->file)
		rte_pcapng_close(recording->file);
	else
		close(recording->fd);
	logger_print(recording->ending ? LOGGER_WARNING : LOGGER_NOTICE,
		     "The capture to %s has ended with %" PRIu64 " packets: %s", recording->path,
		     recording->packets, recording->ending ? recording->ending : "it was stopped");
	mem_free(recording->path);
	mem_free(recording);
}

void capture_init(struct capture *capture)
{
	capture->writer = background_start("shrike-capture");
}

static int set_up(struct capture *capture, const struct port *port)
{
	unsigned data_bytes = mtu_mbuf_bytes(port->mtu);

	capture->frame_bytes_max = data_bytes - TRAILER_BYTES;
	if (!capture->pool)
		capture->pool = pool_create_packed(
			&(struct pool_shape){ .name = "capture",
					      .mbufs = POOL_BYTES / (data_bytes + KIB / 2),
					      .data_bytes = data_bytes,
					      .numa_node = SOCKET_ID_ANY });
	if (!capture->pool || mailslot_init(&capture->copies, MAILSLOT_SIZE, SOCKET_ID_ANY) < 0)
		return -ENOMEM;
	return 0;
}

/* The writer empties the file: that can take long, and an earlier capture may still be in it. */
static int open_file(const char *path, struct buffer *error)
{
	size_t len = strlen(path);
	struct stat status;

	/* So that a slip cannot overwrite the node's data. */
	if (len < strlen(SUFFIX) || strcmp(path + len - strlen(SUFFIX), SUFFIX) != 0)
		return REFUSE(error, "dpdk-capture must name a file that ends in " SUFFIX);

	int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
		      S_IRUSR | S_IWUSR);

	if (fd < 0)
		return REFUSE(error, "dpdk-capture cannot be written (%s): choose another path",
			      strerror(errno));
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		return fd;
	close(fd);
	return REFUSE(error, "dpdk-capture must name an ordinary file");
}

static void set_running(struct capture *capture, uint32_t number)
{
	capture->running = number;
	eventfd_write(capture->copies.fd, 1);
}

int capture_start(struct capture *capture, const struct port *port, const char *path,
		  uint64_t bytes_max, struct buffer *error)
{
	if (capture->path && strcmp(capture->path, path) == 0)
		return 0;
	if (!capture->copies.ring && set_up(capture, port) < 0)
		return REFUSE(error, "dpdk-capture has no memory: " EAL_MEMORY_ADVICE);

	int fd = open_file(path, error);

	if (fd < 0)
		return fd;

	struct recording *recording = mem_alloc(sizeof(*recording));

	*recording = (struct recording){ capture, ++capture->started, fd, mem_strdup(span_of(path)),
					 .bytes_max = bytes_max };
	mem_free(capture->path);
	capture->path = mem_strdup(span_of(path));
	set_running(capture, recording->number);
	logger_print(LOGGER_NOTICE, "Capturing the DPDK port's packets to %s", path);
	background_run(capture->writer, record, recording);
	return 0;
}

void capture_stop(struct capture *capture)
{
	mem_free(capture->path);
	capture->path = NULL;
	if (capture->running)
		set_running(capture, 0);
}

void capture_free(struct capture *capture)
{
	capture_stop(capture);
	background_stop(capture->writer);
	mailslot_free(&capture->copies);
	rte_mempool_free(capture->pool);
}

void capture_report(const struct capture *capture, struct tally *tally)
{
	tally_add(tally, "dpdk_", "capturing", background_pending(capture->writer) > 0);
	tally_add(tally, "dpdk_", "capture_packets", counter_read(&capture->packets));
	tally_add(tally, "dpdk_", "capture_missed", capture->missed);
}
