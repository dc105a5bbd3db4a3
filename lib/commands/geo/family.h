/* What the geo commands share. Their keys are sorted sets. */
#pragma once

#include "commands/zset/family.h"
#include "types/geo/geo.h"

extern const struct command geo_place_commands[], geo_search_commands[];

/* Errors are as in argument.h. A point takes this argument and the next. */
bool geo_read_point(struct call *call, uint32_t at, struct geo_point *point);
bool geo_read_unit(struct call *call, uint32_t at, double *unit_m);

void geo_reply_point(struct call *call, struct geo_point point);
void geo_reply_distance(struct call *call, double distance);

/* How a search command is written. */
enum geo_form {
	GEO_AROUND_POINT = 1 << 0,  /* GEORADIUS */
	GEO_AROUND_MEMBER = 1 << 1, /* GEORADIUSBYMEMBER */
	GEO_MAY_STORE = 1 << 2,	    /* either of those, without _RO */
	GEO_BY_KEYWORDS = 1 << 3,   /* GEOSEARCH */
	GEO_STORES = 1 << 4,	    /* GEOSEARCHSTORE */
};

struct geo_query {
	const struct entry *entry; /* NULL if the key is absent; `area` may then be unset */
	struct geo_area area;
	double unit_m;
	int order;     /* by distance: 1 rising, -1 falling, 0 as found */
	int64_t count; /* 0 for all */
	bool any;      /* stop at `count`, whether or not they are the nearest */
	bool with_distance, with_hash, with_point;
	uint32_t destination; /* an argument, or 0 */
	bool stores_distance;
};

/* Opens the key and reads the arguments, or replies with an error. */
bool geo_read_query(struct call *call, unsigned form, struct geo_query *query);
