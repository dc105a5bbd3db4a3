/* Events, in Redis's format. */
#include "sentinel/client.h"

void event_print(struct agent *agent, const struct group *group, enum logger_level level,
		 const char *name, const char *format, ...)
{
	struct buffer payload = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&payload, format, arguments);
	va_end(arguments);
	logger_print(level, "%s %s", name, payload.data);
	subscriptions_publish(agent, span_of(name), buffer_span(&payload));
	if (level == LOGGER_WARNING && group && *group->options.notification_script)
		scripts_queue(agent, (const char *const[]){ group->options.notification_script,
							    name, payload.data, NULL });
	buffer_free(&payload);
}

void event_detail(const struct instance *instance, enum logger_level level, const char *name,
		  const char *detail)
{
	const struct group *group = instance->group;
	struct buffer text = { 0 };
	char own_name[INSTANCE_NAME_MAX];

	buffer_printf(&text, "%s %s %s %u", instance_kind(instance),
		      instance_name(instance, own_name), instance_host(instance),
		      instance->place.port);
	if (instance != group->primary)
		buffer_printf(&text, " @ %s %s %u", group->name, instance_host(group->primary),
			      group->primary->place.port);
	event_print(group->agent, group, level, name, "%s%s", text.data, detail);
	buffer_free(&text);
}

void event_notice(const struct instance *instance, const char *name)
{
	event_detail(instance, LOGGER_NOTICE, name, "");
}

void event_warning(const struct instance *instance, const char *name)
{
	event_detail(instance, LOGGER_WARNING, name, "");
}

void event_monitor(const struct group *group)
{
	event_print(group->agent, group, LOGGER_WARNING, "+monitor",
		    "master %s %s %u quorum %" PRId64, group->name, instance_host(group->primary),
		    group->primary->place.port, group->options.quorum);
}
