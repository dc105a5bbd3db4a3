#include "failover/roster.h"

/* FNV-1a, because every host and every run must get the same number. */
uint64_t seat_of(const char *address)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (; *address; address++)
		hash = (hash ^ (uint8_t)*address) * UINT64_C(0x100000001b3);
	return hash;
}

int roster_find(const struct roster *roster, uint64_t id)
{
	for (unsigned i = 0; i < roster->count; i++)
		if (roster->parties[i].id == id)
			return (int)i;
	return -1;
}

bool roster_has_seat(const struct roster *roster, uint64_t seat)
{
	for (unsigned i = 0; i < roster->count; i++)
		if (roster->parties[i].seat == seat)
			return true;
	return false;
}

bool roster_add(struct roster *roster, struct party party)
{
	if (roster->count == ROSTER_MAX)
		return false;
	roster->parties[roster->count++] = party;
	return true;
}

void roster_remove(struct roster *roster, uint64_t id)
{
	int place = roster_find(roster, id);

	if (place >= 0)
		roster->parties[place] = roster->parties[--roster->count];
}
