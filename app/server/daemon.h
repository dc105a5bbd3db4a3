/* Running in the background, and telling whoever started the server that it is ready. */
#pragma once

/*
 * Forks, and returns 0 in the child or -errno. The parent stays until the child calls
 * daemon_ready() or ends, so its exit status says whether the server started.
 */
int daemon_detach(void);
void daemon_ready(void);
