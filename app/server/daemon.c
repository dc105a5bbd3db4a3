#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/base.h"
#include "daemon.h"

static int ready_fd = -1;

int daemon_detach(void)
{
	int ends[2];
	char byte;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;

	pid_t child = fork();

	if (child < 0)
		return -errno;
	if (child > 0) {
		close(ends[1]);
		_exit(read(ends[0], &byte, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
	}
	close(ends[0]);
	ready_fd = ends[1];
	setsid();
	return 0;
}

void daemon_ready(void)
{
	if (ready_fd < 0)
		return;

	/* Standard error was kept until now, for the reason of a failed start. */
	int null = open("/dev/null", O_RDWR);

	for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (null > STDERR_FILENO)
		close(null);
	if (write(ready_fd, "", 1) != 1)
		logger_print(LOGGER_VERBOSE, "The parent process did not wait for the start");
	close(ready_fd);
	ready_fd = -1;
}

/* The protocol is one datagram; see sd_notify(3). */
void daemon_notify_systemd(const char *state)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!path || strlen(path) >= sizeof(address.sun_path))
		return;
	span_copy(address.sun_path, span_of(path));
	if (path[0] == '@')
		address.sun_path[0] = '\0';

	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || sendto(fd, state, strlen(state), 0, (struct sockaddr *)&address,
			     offsetof(struct sockaddr_un, sun_path) + strlen(path)) < 0)
		logger_print(LOGGER_WARNING, "Cannot notify systemd: %s", strerror(errno));
	if (fd >= 0)
		close(fd);
}
