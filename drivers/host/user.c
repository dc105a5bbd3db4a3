#include <grp.h>
#include <pwd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/host.h"

#define FIRST_PERSONAL_UID 1000

void host_become_service_user(struct host *host, const char *path)
{
	struct stat file;

	if (geteuid() != 0 || stat(path, &file) != 0 || file.st_uid == 0 ||
	    file.st_uid >= FIRST_PERSONAL_UID)
		return;

	const struct passwd *user = getpwuid(file.st_uid);

	if (!user)
		return;
	/* As the service's unit does. */
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	if (initgroups(user->pw_name, user->pw_gid) || setgid(user->pw_gid) || setuid(user->pw_uid))
		host_found(host, FINDING_FAILURE, "user", "cannot become %s, who owns the file: %s",
			   user->pw_name, strerror(errno));
	else
		host_found(host, FINDING_OK, "user", "%s, who owns the file", user->pw_name);
}
