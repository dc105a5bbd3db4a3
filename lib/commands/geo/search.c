/* Commands that find the members within a circle or a box. */
#include <stdlib.h>

#include "commands/geo/family.h"
#include "commands/room.h"

struct match {
	double distance_m, score;
	struct zset_mark mark;
};

struct search {
	struct call *call;
	struct geo_query query;
	struct buffer found;
	size_t count, steps;
};

static struct match *matches(const struct search *search)
{
	return (struct match *)search->found.data;
}

static bool has_enough(const struct search *search)
{
	return (search->query.any && search->count == (size_t)search->query.count) ||
	       call_failed(search->call);
}

/* For the matches to grow, and to be sorted. */
static bool has_room(const struct search *search)
{
	return search->found.capacity - search->found.len >= sizeof(struct match) ||
	       room_check(search->call, 3 * search->found.len);
}

static void search_scores(struct search *search, struct geo_scores scores)
{
	struct zset_iterator iterator;
	double distance_m;

	zset_iterate_from(&iterator, search->query.entry, scores.first);
	while (!has_enough(search) && zset_next(&iterator) && iterator.score < scores.end) {
		if (geo_area_holds(&search->query.area, geo_point_of(iterator.score),
				   &distance_m) &&
		    has_room(search)) {
			*(struct match *)buffer_extend(&search->found, sizeof(struct match)) =
				(struct match){ distance_m, iterator.score, zset_mark(&iterator) };
			search->count++;
		}
		call_keep_alive_at(search->call, search->steps++);
	}
}

static int compare_matches(const void *left, const void *right, void *context)
{
	const struct match *a = left, *b = right;
	struct search *search = context;

	call_keep_alive_at(search->call, search->steps++);
	return search->query.order *
	       ((a->distance_m > b->distance_m) - (a->distance_m < b->distance_m));
}

static void find(struct search *search)
{
	struct geo_scores cover[GEO_COVER_MAX];
	size_t runs = geo_area_cover(&search->query.area, cover);

	for (size_t i = 0; i < runs; i++)
		zset_prefetch_from(search->query.entry, cover[i].first);
	for (size_t i = 0; i < runs; i++)
		search_scores(search, cover[i]);
	if (search->query.order && search->count > 1 && !call_failed(search->call))
		qsort_r(matches(search), search->count, sizeof(struct match), compare_matches,
			search);
	if (search->query.count)
		search->count = MIN(search->count, (size_t)search->query.count);
}

static void reply_matches(const struct search *search)
{
	const struct geo_query *query = &search->query;
	size_t details = query->with_distance + query->with_hash + query->with_point;
	struct call *call = search->call;
	char digits[INTEGER_TEXT_MAX];

	reply_array(call, search->count);
	for (size_t i = 0; i < search->count; i++) {
		const struct match *match = matches(search) + i;

		if (details)
			reply_array(call, 1 + details);
		reply_bulk(call, zset_mark_name(match->mark, digits));
		if (query->with_distance)
			geo_reply_distance(call, match->distance_m / query->unit_m);
		if (query->with_hash)
			reply_integer(call, (int64_t)match->score);
		if (query->with_point)
			geo_reply_point(call, geo_point_of(match->score));
		call_keep_alive_at(call, i);
	}
}

static void store_matches(const struct search *search, const char *event)
{
	const struct geo_query *query = &search->query;
	struct zset_draft draft = zset_draft_for(search->call);
	char digits[INTEGER_TEXT_MAX];

	for (size_t i = 0; i < search->count; i++) {
		const struct match *match = matches(search) + i;

		zset_draft_add(&draft, zset_mark_name(match->mark, digits),
			       query->stores_distance ? match->distance_m / query->unit_m
						      : match->score);
		call_keep_alive_at(search->call, i);
	}
	zset_store(search->call, query->destination, &draft, event);
}

static void conclude(const struct search *search, unsigned form)
{
	const struct entry *entry = search->query.entry;

	if (!room_check_result(search->call,
			       room_for_members(entry, zset_length(entry), search->count)))
		return;
	if (search->query.destination)
		store_matches(search, form & GEO_STORES ? "geosearchstore" : "georadiusstore");
	else
		reply_matches(search);
}

static void run(struct call *call, unsigned form)
{
	struct search search = { .call = call };

	if (!geo_read_query(call, form, &search.query))
		return;
	if (search.query.entry)
		find(&search);
	if (!call_failed(call))
		conclude(&search, form);
	buffer_free(&search.found);
}

static void around_point(struct call *call)
{
	run(call, GEO_AROUND_POINT | GEO_MAY_STORE);
}

static void around_point_read_only(struct call *call)
{
	run(call, GEO_AROUND_POINT);
}

static void around_member(struct call *call)
{
	run(call, GEO_AROUND_MEMBER | GEO_MAY_STORE);
}

static void around_member_read_only(struct call *call)
{
	run(call, GEO_AROUND_MEMBER);
}

static void search_area(struct call *call)
{
	run(call, GEO_BY_KEYWORDS);
}

static void store_area(struct call *call)
{
	run(call, GEO_BY_KEYWORDS | GEO_STORES);
}

/* Of several STORE and STOREDIST options the last counts, which key specifications cannot say. */
static void find_radius_keys(const struct span *argv, uint32_t argc, key_visit_fn *visit,
			     void *context)
{
	uint32_t destination = 0;

	for (uint32_t i = 5; i + 1 < argc; i++)
		if (span_is(argv[i], "store") || span_is(argv[i], "storedist"))
			destination = ++i;
	visit(context, 1, KEY_RO | KEY_ACCESS);
	if (destination)
		visit(context, destination, KEY_OW | KEY_UPDATE);
}

static bool prefetch_centre(const void *entry, const struct span *argv, uint32_t argc,
			    unsigned round)
{
	if (span_is(argv[2], "frommember"))
		return zset_prefetch_place(entry, argv + 1, argc - 1, round);
	return zset_prefetch_header(entry, argv, argc, round);
}

#define UNIT "<M | KM | FT | MI>"
#define RADIUS "radius " UNIT " [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC]"
#define STORE " [STORE key | STOREDIST key]"
#define AREA                                                                         \
	"<FROMMEMBER member | FROMLONLAT longitude latitude> <BYRADIUS radius " UNIT \
	" | BYBOX width height " UNIT "> [ASC | DESC] [COUNT count [ANY]]"
#define READ_ROW .flags = CMD_READ, .categories = ACL_GEO, .keys = { ZSET_READ_KEY }
#define RADIUS_ROW(options)                                                              \
	.arity = -(options), .flags = CMD_WRITE | CMD_DENY_OOM, .categories = ACL_GEO,   \
	.keys = { ZSET_READ_KEY, KEY_AFTER("STORE", options, 0, 0, KEY_OW | KEY_UPDATE), \
		  KEY_AFTER("STOREDIST", options, 0, 0, KEY_OW | KEY_UPDATE) },          \
	.find_keys = find_radius_keys

const struct command geo_search_commands[] = {
	{ "geosearch", search_area, .arity = -7, READ_ROW, .prefetch = prefetch_centre,
	  .syntax = "key " AREA " [WITHCOORD] [WITHDIST] [WITHHASH]",
	  .summary = "Finds the members within a circle or a box." },
	{ "geosearchstore", store_area, .arity = -8, .flags = CMD_WRITE | CMD_DENY_OOM,
	  .categories = ACL_GEO, .keys = { ZSET_DESTINATION_KEY, KEY_AT(2, KEY_RO | KEY_ACCESS) },
	  .syntax = "destination source " AREA " [STOREDIST]",
	  .summary = "Makes a sorted set of what GEOSEARCH would find." },
	{ "georadius", around_point, RADIUS_ROW(6), .prefetch = zset_prefetch_header,
	  .syntax = "key longitude latitude " RADIUS STORE,
	  .summary = "Finds the members near a point, and may store them." },
	{ "georadius_ro", around_point_read_only, .arity = -6, READ_ROW,
	  .prefetch = zset_prefetch_header, .syntax = "key longitude latitude " RADIUS,
	  .summary = "Does what GEORADIUS does, but never stores." },
	{ "georadiusbymember", around_member, RADIUS_ROW(5), .prefetch = zset_prefetch_place,
	  .syntax = "key member " RADIUS STORE,
	  .summary = "Finds the members near one of them, and may store them." },
	{ "georadiusbymember_ro", around_member_read_only, .arity = -5, READ_ROW,
	  .prefetch = zset_prefetch_place, .syntax = "key member " RADIUS,
	  .summary = "Does what GEORADIUSBYMEMBER does, but never stores." },
	{ 0 },
};
