/* Commands that add places, and read them by name. */
#include "commands/geo/family.h"

#define DISTANCE_SCALE 10000 /* four decimals */

bool geo_read_point(struct call *call, uint32_t at, struct geo_point *point)
{
	if (!argument_double(call, at, NULL, &point->longitude) ||
	    !argument_double(call, at + 1, NULL, &point->latitude))
		return false;
	if (geo_is_valid(*point))
		return true;
	reply_error(call, "ERR invalid longitude,latitude pair %f,%f", point->longitude,
		    point->latitude);
	return false;
}

bool geo_read_unit(struct call *call, uint32_t at, double *unit_m)
{
	static const struct {
		const char *name;
		double metres;
	} units[] = { { "m", 1 }, { "km", 1000 }, { "ft", 0.3048 }, { "mi", 1609.34 } };

	for (size_t i = 0; i < COUNT_OF(units); i++) {
		*unit_m = units[i].metres;
		if (argument_is(call, at, units[i].name))
			return true;
	}
	reply_error(call, "ERR unsupported unit provided. please use M, KM, FT, MI");
	return false;
}

void geo_reply_point(struct call *call, struct geo_point point)
{
	reply_array(call, 2);
	reply_double(call, point.longitude);
	reply_double(call, point.latitude);
}

void geo_reply_distance(struct call *call, double distance)
{
	uint64_t scaled = llrint(distance * DISTANCE_SCALE);
	char text[2 * INTEGER_TEXT_MAX];
	char *point = integer_write_unsigned(text, scaled / DISTANCE_SCALE);
	/* A leading 1 keeps the fraction's zeroes, and then gives way to the point. */
	char *end = integer_write_unsigned(point, DISTANCE_SCALE + scaled % DISTANCE_SCALE);

	*point = '.';
	reply_bulk(call, (struct span){ text, end - text });
}

static bool read_score(struct call *call, uint32_t argument, double *score)
{
	struct geo_point point;

	if (!geo_read_point(call, argument, &point))
		return false;
	*score = geo_score(point);
	return true;
}

static void add(struct call *call)
{
	struct zset_additions additions = { .first = 2, .width = 3, .read_score = read_score };

	for (; additions.first < call->argc; additions.first++) {
		if (argument_is(call, additions.first, "nx"))
			additions.rules |= ZSET_ONLY_NEW;
		else if (argument_is(call, additions.first, "xx"))
			additions.rules |= ZSET_ONLY_PRESENT;
		else if (argument_is(call, additions.first, "ch"))
			additions.count_updates = true;
		else
			break;
	}
	if (additions.first == call->argc || (call->argc - additions.first) % 3 ||
	    additions.rules == (ZSET_ONLY_NEW | ZSET_ONLY_PRESENT))
		reply_error(call, ERROR_SYNTAX);
	else
		zset_add_all(call, &additions);
}

static void reply_hash(struct call *call, struct geo_point point)
{
	char text[GEO_HASH_CHARS];

	reply_bulk(call, geo_hash_text(text, point));
}

static void describe(struct call *call, void (*present)(struct call *, struct geo_point),
		     void (*absent)(struct call *))
{
	const struct entry *entry = call_read(call, 1, TYPE_ZSET);
	double score;

	if (call_failed(call))
		return;
	reply_array(call, call->argc - 2);
	for (uint32_t i = 2; i < call->argc; i++) {
		if (zset_score(entry, call->argv[i], &score))
			present(call, geo_point_of(score));
		else
			absent(call);
		call_keep_alive_at(call, i);
	}
}

static void positions(struct call *call)
{
	describe(call, geo_reply_point, reply_null_array);
}

static void hashes(struct call *call)
{
	describe(call, reply_hash, reply_null);
}

static void distance_between(struct call *call)
{
	double unit_m = 1, from, to;
	struct key key;

	if (call->argc > 5) {
		reply_error(call, ERROR_SYNTAX);
		return;
	}
	if ((call->argc == 5 && !geo_read_unit(call, 4, &unit_m)) ||
	    !call_open(call, &key, 1, TYPE_ZSET, OPEN_READ))
		return;
	if (zset_score(key.entry, call->argv[2], &from) &&
	    zset_score(key.entry, call->argv[3], &to))
		geo_reply_distance(call,
				   geo_distance_m(geo_point_of(from), geo_point_of(to)) / unit_m);
	else
		reply_null(call);
}

static bool prefetch_addition(const void *entry, const struct span *argv, uint32_t argc,
			      unsigned round)
{
	struct geo_point point;

	if (zset_prefetch_descends(entry, round) && real_parse(argv[argc - 3], &point.longitude) &&
	    real_parse(argv[argc - 2], &point.latitude) && geo_is_valid(point))
		zset_prefetch_descend(entry, geo_score(point), round);
	return zset_prefetch_last(entry, argv, argc, round);
}

#define LOOKUP_ROW                                                           \
	.flags = CMD_READ, .categories = ACL_GEO, .keys = { ZSET_READ_KEY }, \
	.prefetch = zset_prefetch_member

const struct command geo_place_commands[] = {
	{ "geoadd", add, .arity = -5, .flags = CMD_WRITE | CMD_DENY_OOM, .categories = ACL_GEO,
	  .keys = { KEY_AT(1, KEY_RW | KEY_UPDATE) }, .prefetch = prefetch_addition,
	  .syntax = "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]",
	  .summary = "Puts members at places on the Earth, in a sorted set." },
	{ "geopos", positions, .arity = -2, LOOKUP_ROW, .syntax = "key [member [member ...]]",
	  .summary = "Reads members' longitudes and latitudes." },
	{ "geohash", hashes, .arity = -2, LOOKUP_ROW, .syntax = "key [member [member ...]]",
	  .summary = "Spells members' places as standard geohashes." },
	{ "geodist", distance_between, .arity = -4, LOOKUP_ROW,
	  .syntax = "key member1 member2 [M | KM | FT | MI]",
	  .summary = "Measures the great circle from one member to another." },
	{ 0 },
};
