/* Which cells a search must read, and which of their points it keeps. */
#include "types/geo/geo.h"

#define MERCATOR_HALF_WIDTH_M 20037726.37
/* Far more than any rounding error, and far less than a cell. */
#define SLACK_DEGREES 1e-6

struct bounds {
	struct geo_point low, high;
};

static double degrees(double radians)
{
	return radians / GEO_RADIANS_PER_DEGREE;
}

static struct bounds bounds_of(const struct geo_area *area)
{
	struct geo_point centre = area->centre;
	double north = degrees(area->half_height_m / GEO_EARTH_RADIUS_M);
	double poleward = centre.latitude + (centre.latitude < 0 ? -north : north);
	double east = degrees(area->half_width_m / GEO_EARTH_RADIUS_M /
			      cos(poleward * GEO_RADIANS_PER_DEGREE));

	return (struct bounds){ { centre.longitude - east, centre.latitude - north },
				{ centre.longitude + east, centre.latitude + north } };
}

/* The haversine of a distance is at least that of its longitudes times both latitudes' cosines. */
static struct geo_point margin_of(const struct geo_area *area)
{
	double north = degrees(area->half_height_m / GEO_EARTH_RADIUS_M);
	double poleward = MIN(fabs(area->centre.latitude) + north, GEO_LATITUDE_MAX);
	double sine = area->half_width_m / (2 * GEO_EARTH_RADIUS_M) /
		      cos(poleward * GEO_RADIANS_PER_DEGREE);

	return (struct geo_point){ sine < 1 ? degrees(2 * asin(sine)) + SLACK_DEGREES : INFINITY,
				   north + SLACK_DEGREES };
}

/* Cells about twice as wide as the reach, and wider where meridians close in. */
static unsigned estimate_level(const struct geo_area *area)
{
	double latitude = fabs(area->centre.latitude), reach_m = area->reach_m;
	int level = -1 - (latitude > 66) - (latitude > 80);

	while (reach_m < MERCATOR_HALF_WIDTH_M && level < GEO_LEVEL_MAX) {
		reach_m *= 2;
		level++;
	}
	return MAX(level, 1);
}

/* The grid wraps around. */
static struct geo_cell neighbour(struct geo_cell cell, int east, int north)
{
	uint32_t mask = (1U << cell.level) - 1;

	if (east)
		cell.column = (cell.column + east) & mask;
	if (north)
		cell.row = (cell.row + north) & mask;
	return cell;
}

static bool neighbours_fall_short(struct geo_cell cell, struct bounds bounds)
{
	struct geo_point low = geo_cell_corner(neighbour(cell, -1, -1), false);
	struct geo_point high = geo_cell_corner(neighbour(cell, 1, 1), true);

	return low.longitude > bounds.low.longitude || low.latitude > bounds.low.latitude ||
	       high.longitude < bounds.high.longitude || high.latitude < bounds.high.latitude;
}

/* Whether the middle cell alone passes the bounds on that side. */
static bool is_needless(struct bounds middle, struct bounds bounds, int east, int north)
{
	return (east < 0 && middle.low.longitude < bounds.low.longitude) ||
	       (east > 0 && middle.high.longitude > bounds.high.longitude) ||
	       (north < 0 && middle.low.latitude < bounds.low.latitude) ||
	       (north > 0 && middle.high.latitude > bounds.high.latitude);
}

size_t geo_area_cover(struct geo_area *area, struct geo_scores cover[GEO_COVER_MAX])
{
	static const struct {
		int east, north;
	} ways[GEO_COVER_MAX] = { { 0, 0 }, { 0, 1 },  { 0, -1 }, { 1, 0 },  { -1, 0 },
				  { 1, 1 }, { -1, 1 }, { 1, -1 }, { -1, -1 } };
	struct geo_cell cell = geo_cell_at(area->centre, estimate_level(area));
	struct bounds bounds = bounds_of(area);
	size_t count = 0;

	area->margin = margin_of(area);
	if (cell.level > 1 && neighbours_fall_short(cell, bounds))
		cell = geo_cell_at(area->centre, cell.level - 1);

	struct bounds middle = { geo_cell_corner(cell, false), geo_cell_corner(cell, true) };
	unsigned shift = 2 * (GEO_LEVEL_MAX - cell.level);

	for (size_t i = 0; i < GEO_COVER_MAX; i++) {
		if (cell.level > 1 && is_needless(middle, bounds, ways[i].east, ways[i].north))
			continue;

		uint64_t bits = geo_cell_bits(neighbour(cell, ways[i].east, ways[i].north));

		cover[count] = (struct geo_scores){ (double)(bits << shift),
						    (double)((bits + 1) << shift) };
		/* In a grid two cells wide, opposite neighbours are the same. */
		count += !count || cover[count].first != cover[count - 1].first;
	}
	return count;
}

bool geo_area_holds(const struct geo_area *area, struct geo_point point, double *distance_m)
{
	struct geo_point centre = area->centre;
	double east = fabs(point.longitude - centre.longitude);

	if (fabs(point.latitude - centre.latitude) > area->margin.latitude ||
	    MIN(east, 360 - east) > area->margin.longitude)
		return false;
	if (area->is_box) {
		struct geo_point abreast = { centre.longitude, point.latitude };

		if (geo_distance_m(abreast, centre) > area->half_height_m ||
		    geo_distance_m(point, abreast) > area->half_width_m)
			return false;
	}
	*distance_m = geo_distance_m(centre, point);
	return area->is_box || !(*distance_m > area->reach_m);
}
