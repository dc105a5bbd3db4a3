#include <stdio.h>
#include <stdlib.h>

#include "metrics/names.h"
#include "metrics/translate.h"

#define DROP_MARK "_drop_"
#define FIELD_BYTES_MAX 96

/*
 * Lines of several fields about one thing, such as "db0:keys=1,expires=0". What names the thing
 * may be a user's text, so it ends at the last place where the next part could begin.
 */
static const struct row {
	const char *section, *prefix;
	const char *subject, *label;
	const char *opener, *closer; /* around the label's value; `prefix` opens it by default */
	bool is_unique;
} rows[] = {
	{ "Keyspace", "db", "db", "db", .closer = ":", .is_unique = true },
	{ "Lcores", "lcore", "lcore", "lcore", .closer = ":", .is_unique = true },
	{ "Commandstats", "cmdstat_", "command", "cmd", .closer = ":", .is_unique = true },
	{ "Errorstats", "errorstat_", "error", "prefix", .closer = ":" },
	{ "Replication", "slave", "replica", "ip", ":ip=", ",port=" },
	{ "Sentinel", "master", "sentinel_group", "group", ":name=", ",status=" },
};

struct translation {
	struct page *page;
	const char *section;
	struct buffer labels;
	bool may_repeat;
	double offset; /* of this node's history */
};

static void add_sample(struct translation *translation, const char *field,
		       const struct naming *naming, double value)
{
	struct span labels = buffer_span(&translation->labels);
	char help[2 * FIELD_BYTES_MAX];

	snprintf(help, sizeof(help), "%s: %s", translation->section, field);

	struct metric *metric = page_metric(translation->page, naming->name, naming->type, help);

	if (!translation->may_repeat || !metric_has(metric, labels))
		metric_add(metric, "", labels, value);
}

static void add_field(struct translation *translation, const char *field, const char *value)
{
	size_t labels_len = translation->labels.len;
	struct naming naming;
	double number;

	if (strlen(field) >= FIELD_BYTES_MAX ||
	    !metric_name_field(translation->section, field, &naming))
		return;
	if (naming.state) {
		labels_add(&translation->labels, naming.state, span_of(value));
		add_sample(translation, field, &naming, 1);
		translation->labels.len = labels_len;
	} else if (real_parse(span_of(value), &number)) {
		add_sample(translation, field, &naming, number / naming.per_unit);
	}
}

/* "tcp_drop_duplicate" becomes tcp_drops{reason="duplicate"}. */
static void add_plain_line(struct translation *translation, char *line)
{
	const char *field = strsep(&line, ":");
	char *mark = strstr(field, DROP_MARK);

	if (!line)
		return;
	if (mark) {
		labels_add(&translation->labels, "reason", span_of(mark + strlen(DROP_MARK)));
		memcpy(mark, "_drops", sizeof("_drops"));
	}
	translation->may_repeat = true;
	add_field(translation, field, line);
}

static void add_lag(struct translation *translation, const char *replica_offset)
{
	char text[INTEGER_TEXT_MAX];
	double offset;

	if (!real_parse(span_of(replica_offset), &offset))
		return;
	snprintf(text, sizeof(text), "%.0f", MAX(translation->offset - offset, 0));
	add_field(translation, "replica_lag_bytes", text);
}

static void add_row_field(struct translation *translation, const struct row *row, char *pair)
{
	const char *name = strsep(&pair, "=");
	char field[FIELD_BYTES_MAX + 1];

	if (!pair)
		return;
	snprintf(field, sizeof(field), "%s_%s", row->subject, name);
	if (strcmp(field, "replica_port") == 0)
		labels_add(&translation->labels, name, span_of(pair));
	if (strcmp(field, "replica_offset") == 0)
		add_lag(translation, pair);
	add_field(translation, field, pair);
}

static char *find_last(char *text, const char *wanted)
{
	char *last = NULL;

	for (; (text = strstr(text, wanted)); text++)
		last = text;
	return last;
}

/* False if the line is not such a row. */
static bool add_row(struct translation *translation, const struct row *row, char *line)
{
	const char *opener = row->opener ? row->opener : row->prefix;
	char *start = strstr(line, opener), *end = find_last(line, row->closer);

	if (strcmp(translation->section, row->section) != 0 ||
	    strncmp(line, row->prefix, strlen(row->prefix)) != 0 || !start || !end ||
	    end < start + strlen(opener) || !strchr(end, '='))
		return false;
	start += strlen(opener);
	labels_add(&translation->labels, row->label, (struct span){ start, end - start });
	translation->may_repeat = !row->is_unique;
	for (char *rest = end + 1, *pair; (pair = strsep(&rest, ","));)
		add_row_field(translation, row, pair);
	return true;
}

static void add_line(struct translation *translation, char *line)
{
	translation->labels.len = 0;
	if (strncmp(line, "# ", 2) == 0) {
		translation->section = line + 2;
		return;
	}
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		if (add_row(translation, &rows[i], line))
			return;
	add_plain_line(translation, line);
}

void metrics_translate(struct page *page, struct span info)
{
	static const char offset_field[] = "\nmaster_repl_offset:";
	struct translation translation = { page, .section = "" };
	char *text = mem_strdup(info);
	const char *offset = strstr(text, offset_field);

	if (offset)
		translation.offset = strtod(offset + strlen(offset_field), NULL);
	for (char *rest = text, *line; (line = strtok_r(rest, "\r\n", &rest));)
		add_line(&translation, line);
	buffer_free(&translation.labels);
	mem_free(text);
}
