#include <inttypes.h>
#include <stdio.h>

#include "commands/server/server.h"

#define SCORE_PATH "/proc/self/oom_score_adj"
#define SCORE_MAX 1000
#define VALUE_MAX 2000

enum mode {
	MODE_OFF,
	MODE_YES,
	MODE_RELATIVE,
	MODE_ABSOLUTE
};

static const char *const modes[] = { "no", "yes", "relative", "absolute", NULL };

static bool read_score(int64_t *score)
{
	FILE *file = fopen(SCORE_PATH, "re");
	bool known = file && fscanf(file, "%" SCNd64, score) == 1;

	if (file)
		fclose(file);
	return known;
}

static bool write_score(int64_t score)
{
	FILE *file = fopen(SCORE_PATH, "we");

	if (!file)
		return false;
	fprintf(file, "%" PRId64 "\n", MAX(MIN(score, SCORE_MAX), -SCORE_MAX));
	return fclose(file) == 0;
}

static int64_t wanted_score(const struct oom *oom)
{
	int64_t value = oom->values[oom->as_replica ? OOM_REPLICA : OOM_PRIMARY];

	if (oom->mode == MODE_OFF)
		return oom->inherited;
	return oom->mode == MODE_ABSOLUTE ? value : oom->inherited + value;
}

static int adjust(void *context, struct buffer *error)
{
	const struct node *node = context;
	struct oom *oom = &server_of(node)->oom;

	oom->as_replica = node->is_replica;
	if (oom->mode == MODE_OFF && !oom->adjusted)
		return 0;
	if ((!oom->adjusted && !read_score(&oom->inherited)) || !write_score(wanted_score(oom)))
		return config_refuse(error, "Cannot set oom_score_adj: %s", strerror(errno));
	oom->adjusted = oom->mode != MODE_OFF;
	return 0;
}

void oom_tend(struct node *node)
{
	struct oom *oom = &server_of(node)->oom;
	struct buffer error = { 0 };

	if (oom->tended && oom->as_replica == node->is_replica)
		return;
	oom->tended = true;
	if (adjust(node, &error))
		logger_print(LOGGER_WARNING, "%s", error.data);
	buffer_free(&error);
}

static int parse_values(void *field, const struct span *words, uint32_t count, struct buffer *error)
{
	int64_t values[OOM_CLASS_COUNT];

	if (count != OOM_CLASS_COUNT)
		return config_refuse(error, "wrong number of arguments");
	for (uint32_t i = 0; i < count; i++)
		if (!integer_parse(words[i], &values[i]) || values[i] < -VALUE_MAX ||
		    values[i] > VALUE_MAX)
			return config_refuse(error, "Invalid oom-score-adj-values, elements must "
						    "be between -2000 and 2000.");
	memcpy(field, values, sizeof(values));
	return 0;
}

static void format_values(const void *field, struct buffer *out)
{
	const int64_t *values = field;

	for (int i = 0; i < OOM_CLASS_COUNT; i++)
		buffer_printf(out, "%s%" PRId64, i ? " " : "", values[i]);
}

#define SETTINGS_OWNER struct oom
const struct setting oom_settings[] = {
	SETTING_ENUM("oom-score-adj", mode, .choices = modes, .apply = adjust,
		     .help = "Sets the process's out-of-memory score to the value for its role; "
			     "`yes` and `relative` add that to the score that it started with"),
	SETTING_CUSTOM("oom-score-adj-values", values, .initial_text = "0 200 800",
		       .parse = parse_values, .format = format_values, .apply = adjust,
		       .help = "The values for a primary and a replica; the third is unused, since "
			       "Shrike never forks"),
	{ 0 },
};
