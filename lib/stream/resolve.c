#include <netdb.h>

#include "stream/resolve.h"

int address_resolve(const char *host, uint16_t port, struct address *addresses, int most)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;
	char ip[NI_MAXHOST];
	int count = 0, error = getaddrinfo(host, NULL, &hints, &found);

	if (error)
		return error;
	for (const struct addrinfo *each = found; each && count < most; each = each->ai_next)
		count += getnameinfo(each->ai_addr, each->ai_addrlen, ip, sizeof(ip), NULL, 0,
				     NI_NUMERICHOST) == 0 &&
			 address_parse(&addresses[count], ip, port) == 0;
	freeaddrinfo(found);
	return count;
}
