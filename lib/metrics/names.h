/* What a field of INFO is called as a metric. One that no rule knows keeps its name. */
#pragma once

#include "metrics/page.h"

struct naming {
	char name[METRIC_NAME_BYTES_MAX];
	enum metric_type type;
	double per_unit;   /* how many of the field's units make one of the metric's */
	const char *state; /* for a word such as "up": the label that holds it */
};

/* False for a field that is left out. A section is named by its title. */
bool metric_name_field(const char *section, const char *field, struct naming *naming);
