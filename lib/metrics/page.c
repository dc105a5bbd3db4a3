#include <stdio.h>

#include "metrics/page.h"

static const char *const type_names[] = { "gauge", "counter", "histogram" };

struct metric *page_metric(struct page *page, const char *name, enum metric_type type,
			   const char *help)
{
	for (size_t i = page->count; i-- > 0;)
		if (strcmp(page->metrics[i].name, name) == 0)
			return &page->metrics[i];
	page->metrics = mem_realloc(page->metrics, (page->count + 1) * sizeof(struct metric));

	struct metric *metric = &page->metrics[page->count++];

	*metric = (struct metric){ 0 };
	snprintf(metric->name, sizeof(metric->name), "%s", name);
	buffer_printf(&metric->text, "# HELP shrike_%s %s\n# TYPE shrike_%s %s\n", name, help, name,
		      type_names[type]);
	return metric;
}

void page_finish(struct page *page, struct buffer *out)
{
	for (size_t i = 0; i < page->count; i++) {
		buffer_append(out, buffer_span(&page->metrics[i].text));
		buffer_free(&page->metrics[i].text);
	}
	mem_free(page->metrics);
	*page = (struct page){ 0 };
}

static void append_series(struct buffer *out, const struct metric *metric, const char *suffix,
			  struct span labels)
{
	buffer_printf(out, "shrike_%s%s%s%.*s%s ", metric->name, suffix, labels.len ? "{" : "",
		      SPAN_ARGS(labels, labels.len), labels.len ? "}" : "");
}

void metric_add(struct metric *metric, const char *suffix, struct span labels, double value)
{
	char digits[REAL_TEXT_MAX];

	append_series(&metric->text, metric, suffix, labels);
	buffer_append(&metric->text, real_text(digits, value));
	buffer_append(&metric->text, SPAN("\n"));
}

bool metric_has(const struct metric *metric, struct span labels)
{
	struct buffer line = { 0 };

	buffer_append(&line, SPAN("\n"));
	append_series(&line, metric, "", labels);

	bool found = memmem(metric->text.data, metric->text.len, line.data, line.len);

	buffer_free(&line);
	return found;
}

/* The length of the first character if it is printable UTF-8 (RFC 3629), or 0. */
static size_t printable_len(struct span text)
{
	static const uint32_t lowest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text.data;

	if (bytes[0] < 0xc0)
		return bytes[0] >= ' ' && bytes[0] < 0x7f;

	size_t len = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	uint32_t point = bytes[0] & (0xff >> len);

	for (size_t i = 1; i < len; i++) {
		if (i == text.len || (bytes[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (bytes[i] & 0x3f);
	}

	bool is_surrogate = point >= 0xd800 && point < 0xe000;

	return point >= lowest[len] && point <= 0x10ffff && !is_surrogate ? len : 0;
}

/* One byte that is not UTF-8 would make Prometheus drop the whole page. */
void labels_add(struct buffer *labels, const char *name, struct span value)
{
	buffer_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
	while (value.len) {
		size_t len = printable_len(value);

		if (!len)
			buffer_printf(labels, "\\\\x%02x", (uint8_t)*value.data);
		else if (*value.data == '"' || *value.data == '\\')
			buffer_append(labels, SPAN("\\"));
		buffer_append(labels, (struct span){ value.data, len });
		value = span_skip(value, MAX(len, 1));
	}
	buffer_append(labels, SPAN("\""));
}
