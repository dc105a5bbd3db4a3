/* Who is who, and the record that voters keep about a group. */
#pragma once

#include "base/base.h"

#define ROSTER_MAX 16

/* A seat is an address, and outlasts a restart. An id names one copy of data, or of votes. */
struct party {
	uint64_t seat, id;
};

struct roster {
	uint64_t count;
	struct party parties[ROSTER_MAX];
};

struct stamp {
	uint64_t epoch, version; /* epoch 0 for no record */
};

/* The last version of an epoch. A voter writes it to say that the guarantee is off. */
#define VERSION_OFF UINT32_MAX

struct group_record {
	struct stamp stamp;
	struct party primary;
	uint64_t group_size;   /* data nodes, in sync or not; 0 while the group is forming */
	struct roster members; /* the in-sync set, the primary included */
	struct roster voters;
};

uint64_t seat_of(const char *address);

/* The party's place, or -1. */
int roster_find(const struct roster *roster, uint64_t id);
bool roster_has_seat(const struct roster *roster, uint64_t seat);
/* Returns false if it is full. */
bool roster_add(struct roster *roster, struct party party);
void roster_remove(struct roster *roster, uint64_t id);

static inline bool roster_has(const struct roster *roster, uint64_t id)
{
	return roster_find(roster, id) >= 0;
}

static inline bool stamp_is_after(struct stamp a, struct stamp b)
{
	return a.epoch != b.epoch ? a.epoch > b.epoch : a.version > b.version;
}

static inline bool stamp_equal(struct stamp a, struct stamp b)
{
	return a.epoch == b.epoch && a.version == b.version;
}

static inline bool record_guards(const struct group_record *record)
{
	return record->stamp.epoch && record->stamp.version != VERSION_OFF;
}

/* Until a later record is stored, the group's first primary has served nothing. */
static inline bool record_is_forming(const struct group_record *record)
{
	return record_guards(record) && !record->group_size;
}

/* The fewest members that may take writes. Of two nodes, either must outlive the other. */
static inline uint64_t record_floor(const struct group_record *record)
{
	return record->group_size < 3 ? 1 : record->group_size / 2 + 1;
}
