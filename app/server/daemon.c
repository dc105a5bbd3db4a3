#include <fcntl.h>
#include <stdlib.h>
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
