#include "host/host.h"

static void add_line(struct host *host, const char *label, const char *topic, const char *format,
		     va_list arguments)
{
	buffer_printf(&host->report, "%-5s %-11s ", label, topic);
	buffer_vprintf(&host->report, format, arguments);
	buffer_printf(&host->report, "\n");
}

void host_found(struct host *host, enum finding finding, const char *topic, const char *format, ...)
{
	static const char *const labels[] = { "ok", "WARN", "FAIL" };
	va_list arguments;

	host->warnings += finding == FINDING_WARNING;
	host->failures += finding == FINDING_FAILURE;
	va_start(arguments, format);
	add_line(host, labels[finding], topic, format, arguments);
	va_end(arguments);
}

void host_fix(struct host *host, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_line(host, "", "  fix:", format, arguments);
	va_end(arguments);
}
