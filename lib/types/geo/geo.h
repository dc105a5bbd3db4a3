/*
 * Places on a spherical Earth, as scores: 26 bits each of longitude and latitude, interleaved.
 * Stored scores and replies must match Redis's to the last digit, which fixes the constants and
 * the order of the arithmetic.
 */
#pragma once

#include <math.h>

#include "base/base.h"

#define GEO_LONGITUDE_MAX 180.0
#define GEO_LATITUDE_MAX 85.05112878 /* where the square Mercator map ends */
#define GEO_EARTH_RADIUS_M 6372797.560856
#define GEO_RADIANS_PER_DEGREE (M_PI / 180)
#define GEO_LEVEL_MAX 26
#define GEO_HASH_CHARS 11

/* In degrees. */
struct geo_point {
	double longitude, latitude;
};

/* One square of a grid that cuts each axis into 2^level parts. */
struct geo_cell {
	uint32_t column, row;
	unsigned level;
};

static inline bool geo_is_valid(struct geo_point point)
{
	return fabs(point.longitude) <= GEO_LONGITUDE_MAX &&
	       fabs(point.latitude) <= GEO_LATITUDE_MAX;
}

struct geo_cell geo_cell_at(struct geo_point point, unsigned level);
/* Its south-western corner or, if `far`, its north-eastern. */
struct geo_point geo_cell_corner(struct geo_cell cell, bool far);
uint64_t geo_cell_bits(struct geo_cell cell);

/* The point is valid. */
double geo_score(struct geo_point point);
/* The middle of the score's cell. Any score gives a valid point. */
struct geo_point geo_point_of(double score);
/* The standard geohash, which unlike a score spans both poles. */
struct span geo_hash_text(char text[GEO_HASH_CHARS], struct geo_point point);

double geo_distance_m(struct geo_point from, struct geo_point to);

/* Searching */

#define GEO_COVER_MAX 9

/* A circle, or a box that is measured along meridians and parallels. */
struct geo_area {
	struct geo_point centre;
	bool is_box;
	double half_width_m, half_height_m; /* both the radius, in a circle */
	double reach_m;			    /* from the centre to its furthest point */
	struct geo_point margin;	    /* no point in it is more degrees from the centre */
};

/* The scores from `first` up to but not including `end`. */
struct geo_scores {
	double first, end;
};

/* Sets `margin`, and lists runs of scores that cover the area, in Redis's order of search. */
size_t geo_area_cover(struct geo_area *area, struct geo_scores cover[GEO_COVER_MAX]);
/* After geo_area_cover(). Gives the distance from the centre if the point is inside. */
bool geo_area_holds(const struct geo_area *area, struct geo_point point, double *distance_m);
