/* The arguments of the search commands. */
#include "commands/geo/family.h"

struct reader {
	struct call *call;
	struct geo_query *query;
	unsigned form;
	bool from_member, from_point, by_radius, by_box;
};

static bool read_member(struct reader *reader, uint32_t at)
{
	double score;

	if (!zset_score(reader->query->entry, reader->call->argv[at], &score)) {
		reply_error(reader->call, "ERR could not decode requested zset member");
		return false;
	}
	reader->query->area.centre = geo_point_of(score);
	return true;
}

static void read_circle(struct call *call, uint32_t at, struct geo_query *query)
{
	struct geo_area *area = &query->area;
	double radius;

	if (!argument_double(call, at, "ERR need numeric radius", &radius))
		return;
	if (radius < 0)
		reply_error(call, "ERR radius cannot be negative");
	else if (geo_read_unit(call, at + 1, &query->unit_m))
		area->half_width_m = area->half_height_m = area->reach_m = radius * query->unit_m;
}

static void read_box(struct call *call, uint32_t at, struct geo_query *query)
{
	struct geo_area *area = &query->area;
	double width, height;

	if (!argument_double(call, at, "ERR need numeric width", &width) ||
	    !argument_double(call, at + 1, "ERR need numeric height", &height))
		return;
	if (width < 0 || height < 0) {
		reply_error(call, "ERR height or width cannot be negative");
	} else if (geo_read_unit(call, at + 2, &query->unit_m)) {
		area->is_box = true;
		area->half_width_m = width / 2 * query->unit_m;
		area->half_height_m = height / 2 * query->unit_m;
		area->reach_m = sqrt(width * width + height * height) / 2 * query->unit_m;
	}
}

/* Each of these three returns how many arguments it has read: 0 if the option is not its own. */

static uint32_t read_area_option(struct reader *reader, uint32_t at)
{
	struct call *call = reader->call;
	uint32_t left = call->argc - at - 1;

	if (left >= 1 && !reader->from_point && argument_is(call, at, "frommember")) {
		reader->from_member = !reader->query->entry || read_member(reader, at + 1);
		return 2;
	}
	if (left >= 2 && !reader->from_member && argument_is(call, at, "fromlonlat")) {
		reader->from_point = geo_read_point(call, at + 1, &reader->query->area.centre);
		return 3;
	}
	if (left >= 2 && !reader->by_box && argument_is(call, at, "byradius")) {
		read_circle(call, at + 1, reader->query);
		reader->by_radius = true;
		return 3;
	}
	if (left >= 3 && !reader->by_radius && argument_is(call, at, "bybox")) {
		read_box(call, at + 1, reader->query);
		reader->by_box = true;
		return 4;
	}
	return 0;
}

static uint32_t read_store_option(struct reader *reader, uint32_t at)
{
	struct call *call = reader->call;
	bool distance = argument_is(call, at, "storedist");

	if (reader->form & GEO_STORES && distance) {
		reader->query->stores_distance = true;
		return 1;
	}
	if (reader->form & GEO_MAY_STORE && at + 1 < call->argc &&
	    (distance || argument_is(call, at, "store"))) {
		reader->query->stores_distance = distance;
		reader->query->destination = at + 1;
		return 2;
	}
	return 0;
}

static uint32_t read_result_option(struct call *call, uint32_t at, struct geo_query *query)
{
	if (at + 1 < call->argc && argument_is(call, at, "count")) {
		if (argument_integer(call, at + 1, &query->count) && query->count <= 0)
			reply_error(call, "ERR COUNT must be > 0");
		return 2;
	}
	if (argument_is(call, at, "withdist"))
		query->with_distance = true;
	else if (argument_is(call, at, "withhash"))
		query->with_hash = true;
	else if (argument_is(call, at, "withcoord"))
		query->with_point = true;
	else if (argument_is(call, at, "any"))
		query->any = true;
	else if (argument_is(call, at, "asc"))
		query->order = 1;
	else if (argument_is(call, at, "desc"))
		query->order = -1;
	else
		return 0;
	return 1;
}

/* Returns the argument where the options begin. */
static uint32_t read_positional(struct reader *reader)
{
	if (reader->form & GEO_AROUND_POINT) {
		if (geo_read_point(reader->call, 2, &reader->query->area.centre))
			read_circle(reader->call, 4, reader->query);
		return 6;
	}
	if (reader->form & GEO_AROUND_MEMBER) {
		if (reader->query->entry && read_member(reader, 2))
			read_circle(reader->call, 3, reader->query);
		return 5;
	}
	return reader->form & GEO_STORES ? 3 : 2;
}

static void check(const struct reader *reader)
{
	const struct geo_query *query = reader->query;
	bool by_keywords = reader->form & GEO_BY_KEYWORDS;
	struct call *call = reader->call;

	if (query->destination && (query->with_distance || query->with_hash || query->with_point))
		reply_error(
			call,
			"ERR %s is not compatible with WITHDIST, WITHHASH and WITHCOORD options",
			by_keywords ? "GEOSEARCHSTORE" : "STORE option in GEORADIUS");
	else if (by_keywords && !reader->from_member && !reader->from_point)
		reply_error(call,
			    "ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for %.*s",
			    (int)call->argv[0].len, call->argv[0].data);
	else if (by_keywords && !reader->by_radius && !reader->by_box)
		reply_error(call, "ERR exactly one of BYRADIUS and BYBOX can be specified for %.*s",
			    (int)call->argv[0].len, call->argv[0].data);
	else if (query->any && !query->count)
		reply_error(call, "ERR the ANY argument requires COUNT argument");
}

bool geo_read_query(struct call *call, unsigned form, struct geo_query *query)
{
	struct reader reader = { call, query, form };
	bool stores = form & GEO_STORES;

	*query = (struct geo_query){ .entry = call_read(call, stores ? 2 : 1, TYPE_ZSET),
				     .destination = stores };
	if (call_failed(call))
		return false;
	for (uint32_t at = read_positional(&reader), read; at < call->argc && !call_failed(call);
	     at += read) {
		read = form & GEO_BY_KEYWORDS ? read_area_option(&reader, at) : 0;
		if (!read)
			read = read_result_option(call, at, query);
		if (!read)
			read = read_store_option(&reader, at);
		if (!read)
			reply_error(call, ERROR_SYNTAX);
	}
	if (!call_failed(call))
		check(&reader);
	if (query->count && !query->any && !query->order)
		query->order = 1;
	return !call_failed(call);
}
