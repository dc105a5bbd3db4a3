#include "types/geo/geo.h"

/* Runs of 1, 2, 4, 8, 16 and 32 set bits, with gaps of the same length. */
static const uint64_t combs[] = { 0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f,
				  0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff };

/* Moves bit n to bit 2n. */
static uint64_t spread(uint64_t bits)
{
#pragma GCC unroll 5
	for (int i = 4; i >= 0; i--)
		bits = (bits | bits << (1 << i)) & combs[i];
	return bits;
}

static uint32_t squeeze(uint64_t bits)
{
	bits &= combs[0];
#pragma GCC unroll 5
	for (int i = 0; i <= 4; i++)
		bits = (bits | bits >> (1 << i)) & combs[i + 1];
	return bits;
}

static uint32_t part_at(double degrees, double most, unsigned level)
{
	return (uint32_t)((degrees + most) / (2 * most) * (1U << level));
}

static double part_start(uint32_t part, double most, unsigned level)
{
	return part / (double)(1U << level) * (2 * most) - most;
}

struct geo_cell geo_cell_at(struct geo_point point, unsigned level)
{
	return (struct geo_cell){ part_at(point.longitude, GEO_LONGITUDE_MAX, level),
				  part_at(point.latitude, GEO_LATITUDE_MAX, level), level };
}

struct geo_point geo_cell_corner(struct geo_cell cell, bool far)
{
	return (struct geo_point){ part_start(cell.column + far, GEO_LONGITUDE_MAX, cell.level),
				   part_start(cell.row + far, GEO_LATITUDE_MAX, cell.level) };
}

uint64_t geo_cell_bits(struct geo_cell cell)
{
	return spread(cell.column) << 1 | spread(cell.row);
}

double geo_score(struct geo_point point)
{
	return (double)geo_cell_bits(geo_cell_at(point, GEO_LEVEL_MAX));
}

/* ZADD can give a member any score. */
static uint64_t score_bits(double score)
{
	if (score < 0)
		return (int64_t)MAX(score, -0x1p63);
	return score < 0x1p64 ? (uint64_t)score : 0;
}

static ALWAYS_INLINE double part_middle(uint32_t part, double most)
{
	double middle = (part_start(part, most, GEO_LEVEL_MAX) +
			 part_start(part + 1, most, GEO_LEVEL_MAX)) /
			2;

	return MIN(middle, most);
}

struct geo_point geo_point_of(double score)
{
	uint64_t bits = score_bits(score);

	return (struct geo_point){ part_middle(squeeze(bits >> 1), GEO_LONGITUDE_MAX),
				   part_middle(squeeze(bits), GEO_LATITUDE_MAX) };
}

struct span geo_hash_text(char text[GEO_HASH_CHARS], struct geo_point point)
{
	static const char alphabet[] = "0123456789bcdefghjkmnpqrstuvwxyz";
	struct geo_cell cell = geo_cell_at(point, GEO_LEVEL_MAX);

	cell.row = part_at(point.latitude, 90, GEO_LEVEL_MAX);
	for (unsigned i = 0; i < GEO_HASH_CHARS - 1; i++)
		text[i] = alphabet[geo_cell_bits(cell) >> (2 * GEO_LEVEL_MAX - 5 * (i + 1)) & 31];
	text[GEO_HASH_CHARS - 1] = '0';
	return (struct span){ text, GEO_HASH_CHARS };
}

/* The haversine formula. */
double geo_distance_m(struct geo_point from, struct geo_point to)
{
	double from_north = from.latitude * GEO_RADIANS_PER_DEGREE;
	double to_north = to.latitude * GEO_RADIANS_PER_DEGREE;
	double east =
		to.longitude * GEO_RADIANS_PER_DEGREE - from.longitude * GEO_RADIANS_PER_DEGREE;

	if (east == 0)
		return GEO_EARTH_RADIUS_M * fabs(to_north - from_north);

	double across = sin(east / 2), along = sin((to_north - from_north) / 2);

	return 2 * GEO_EARTH_RADIUS_M *
	       asin(sqrt(along * along + cos(from_north) * cos(to_north) * across * across));
}
