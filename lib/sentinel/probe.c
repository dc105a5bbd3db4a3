/* Keeps in touch with one instance, and judges whether it is down. */
#include <stdio.h>

#include "sentinel/agent.h"

#define REDIAL_MS 50
#define PEER_PINGS_APART 5 /* only the primary's silence is urgent */
#define BUSY_INFO_MS 50
#define UNSETTLED_MS 2000
#define SILENT_HELLO_PERIODS 3
#define ROLE_COMMANDS 7

static struct agent *agent_of(const struct instance *instance)
{
	return instance->group->agent;
}

static void note_silence(struct instance *instance)
{
	if (!instance->silent_since_ms)
		instance->silent_since_ms = agent_of(instance)->now_ms;
}

void probe_hang_up(struct instance *instance)
{
	link_close(&instance->commands);
	link_close(&instance->hellos);
	note_silence(instance);
}

void probe_note_refusal(struct instance *instance, struct span reply)
{
	if (!instance->warned)
		logger_print(LOGGER_WARNING,
			     "%s port %u refuses this agent; check `sentinel %s`: %.*s",
			     instance_host(instance), instance->place.port,
			     instance->is_agent ? "sentinel-pass" : "auth-pass",
			     SPAN_ARGS(reply, 2 * SHOWN_BYTES_MAX));
	instance->warned = true;
}

/* NOQUORUM is from a node that waits to be elected: a fault only in an established primary. */
static bool is_alive(const struct instance *instance, struct span reply)
{
	const struct group *group = instance->group;

	if (starts_with(reply, "NOQUORUM"))
		return instance != group->primary || !group_is_lossless(group);
	return starts_with(reply, "PONG") || starts_with(reply, "LOADING") ||
	       starts_with(reply, "MASTERDOWN");
}

static void ping_answered(void *owner, const struct answer *answer)
{
	struct instance *instance = owner;
	struct span text = answer->elements[0].text;

	instance->pinging = false;
	instance->replied_ms = agent_of(instance)->now_ms;
	if (instance->down_since_ms)
		instance->group->due_ms = 0;
	if (starts_with(text, "PONG"))
		instance->rebooted_ms = 0;
	if (is_alive(instance, text)) {
		instance->replied_well_ms = instance->replied_ms;
		instance->silent_since_ms = 0;
		instance->killed_script = instance->refused_us = false;
	} else if (starts_with(text, "NOAUTH") || starts_with(text, "DENIED")) {
		probe_note_refusal(instance, text);
		instance->refused_us = true;
		probe_hang_up(instance);
	} else if (starts_with(text, "BUSY") && instance->down_since_ms &&
		   !instance->killed_script) {
		instance->killed_script =
			link_send(&instance->commands, NULL,
				  WORDS(group_command(instance->group, "SCRIPT"), SPAN("KILL")));
	}
}

static void info_answered(void *owner, const struct answer *answer)
{
	struct instance *node = owner;

	node->asking_info = false;
	if (answer->elements[0].type == '$')
		report_read(node, answer->elements[0].text);
}

static void hello_heard(void *owner, const struct answer *answer)
{
	struct instance *node = owner;

	node->hello_heard_ms = agent_of(node)->now_ms;
	if (span_is(answer->elements[1].text, "message"))
		hello_read(agent_of(node), answer->elements[3].text);
}

static struct span command_for(const struct instance *instance, const char *command)
{
	return instance->is_agent ? span_of(command) : group_command(instance->group, command);
}

void probe_log_in(const struct instance *instance, struct link *link)
{
	const struct agent *agent = agent_of(instance);
	struct span user = span_of(instance->group->options.auth_user);
	struct span password = span_of(instance->group->options.auth_pass);
	struct span auth = command_for(instance, "AUTH");

	if (instance->is_agent) {
		bool own = *agent->options.peer_pass;

		user = span_of(own ? agent->options.peer_user : "");
		password = own ? span_of(agent->options.peer_pass)
			       : buffer_span(&agent->access->password);
	} else if (!password.len) {
		user = buffer_span(&agent->access->node_user);
		password = buffer_span(&agent->access->node_password);
	}
	if (password.len && user.len)
		link_send(link, NULL, WORDS(auth, user, password));
	else if (password.len)
		link_send(link, NULL, WORDS(auth, password));
}

static void link_changed(void *owner, struct link *link)
{
	struct instance *instance = owner;
	bool for_hellos = link == &instance->hellos;
	char name[32];

	instance->group->due_ms = 0;
	if (!link->open) {
		if (!for_hellos)
			note_silence(instance);
		return;
	}
	probe_log_in(instance, link);
	if (!for_hellos)
		voting_greet(instance);
	snprintf(name, sizeof(name), "sentinel-%.8s-%s", agent_of(instance)->id,
		 for_hellos ? "pubsub" : "cmd");
	link_send(link, NULL,
		  WORDS(command_for(instance, "CLIENT"), SPAN("SETNAME"), span_of(name)));
	if (for_hellos) {
		link_send(link, NULL,
			  WORDS(command_for(instance, "SUBSCRIBE"), SPAN(HELLO_CHANNEL)));
		return;
	}
	instance->pinging = instance->asking_info = instance->publishing = false;
	instance->opinion.asking = false;
	instance->pinged_ms = instance->info_asked_ms = instance->hello_sent_ms = 0;
	instance->opinion.asked_ms = instance->opinion.asked_epoch = 0;
}

void probe_setup(struct instance *instance)
{
	instance->commands = (struct link){ .owner = instance, .changed = link_changed };
	instance->hellos =
		(struct link){ .owner = instance, .changed = link_changed, .pushed = hello_heard };
}

void probe_dial(struct instance *instance, struct link *link)
{
	struct agent *agent = agent_of(instance);
	const struct sentinel_host *host = &agent->host;
	struct address address;

	link->dialled_ms = agent->now_ms;
	resolver_fill(agent->resolver, &instance->place, agent->now_ms);
	if (address_parse(&address, instance->place.ip, instance->place.port))
		return;
	if (host->kernel_address.family && address.port == host->dpdk_address.port &&
	    address.family == host->dpdk_address.family &&
	    memcmp(address.ip, host->dpdk_address.ip, sizeof(address.ip)) == 0)
		address = host->kernel_address;
	link_dial(link, agent->driver, &address, host->secure);
}

static void dial(struct instance *instance, struct link *link)
{
	int64_t pause_ms = instance->refused_us ? MS_PER_S : REDIAL_MS;

	if (!link->stream && group_reached(instance->group, link->dialled_ms + pause_ms))
		probe_dial(instance, link);
}

/* A new connection notices that a partition has healed sooner than TCP's retries would. */
static void keep_connected(struct instance *instance)
{
	const struct agent *agent = agent_of(instance);
	struct link *commands = &instance->commands, *hellos = &instance->hellos;
	int64_t patience_ms =
		MAX(instance->group->options.down_after_ms / 2, agent->periods.reconnect);
	int64_t waiting_since_ms = commands->open ? instance->pinged_ms : commands->dialled_ms;

	if (commands->stream && (instance->pinging || !commands->open) &&
	    agent->now_ms - waiting_since_ms > patience_ms)
		probe_hang_up(instance);
	if (agent->now_ms - MAX(instance->hello_heard_ms, hellos->dialled_ms) >
	    SILENT_HELLO_PERIODS * agent->periods.publish)
		link_close(hellos);
	dial(instance, commands);
	if (!instance->is_agent && commands->open)
		dial(instance, hellos);
	if (!instance->is_agent)
		knock_step(instance);
}

void probe_ask_info(struct instance *node)
{
	node->info_asked_ms = agent_of(node)->now_ms;
	node->asking_info |=
		link_send(&node->commands, info_answered, WORDS(command_for(node, "INFO")));
}

/* Much shorter during a failover, and just after a node has appeared or been told to change. */
static int64_t info_period_ms(const struct instance *node)
{
	const struct group *group = node->group;
	const struct agent *agent = group->agent;

	if (group->attempt.step > STEP_WAIT_START)
		return MIN(BUSY_INFO_MS, agent->periods.info);
	if (agent->now_ms - MAX(node->created_ms, node->unsettled_ms) < UNSETTLED_MS)
		return MIN(TICK_MS, agent->periods.info);
	return agent->periods.info;
}

static void send_checks(struct instance *instance)
{
	struct group *group = instance->group;
	const struct agent *agent = group->agent;
	int64_t ping_ms = agent->periods.ping * (instance == group->primary ? 1 : PEER_PINGS_APART);

	if (!instance->is_agent && !instance->asking_info &&
	    group_reached(group, instance->info_asked_ms + info_period_ms(instance)))
		probe_ask_info(instance);
	if (!instance->pinging &&
	    group_reached(group,
			  instance->pinged_ms + MIN(ping_ms, group->options.down_after_ms))) {
		instance->pinging = link_send(&instance->commands, ping_answered,
					      WORDS(command_for(instance, "PING")));
		instance->pinged_ms = agent->now_ms;
		note_silence(instance);
	}
	if (!instance->publishing &&
	    group_reached(group, instance->hello_sent_ms + agent->periods.publish))
		hello_send(instance);
}

static bool has_lasted(struct group *group, int64_t since_ms, int64_t duration_ms)
{
	return since_ms && group_reached(group, since_ms + duration_ms);
}

static bool is_down(struct instance *instance)
{
	struct group *group = instance->group;
	const struct agent *agent = group->agent;
	const struct group_options *options = &group->options;

	if (has_lasted(group, instance->silent_since_ms, options->down_after_ms))
		return true;
	/* A kernel listener may answer for a node whose other lcores are stuck. */
	if (instance_is_own_node(instance) &&
	    has_lasted(group, lcores_silent_since_ms(agent), options->down_after_ms))
		return true;
	if (instance != group->primary)
		return false;
	if (options->reboot_down_after_ms &&
	    has_lasted(group, instance->rebooted_ms, options->reboot_down_after_ms))
		return true;
	return !instance->report.is_primary &&
	       has_lasted(group, instance->report.role_since_ms,
			  options->down_after_ms + 2 * agent->periods.info);
}

void probe_step(struct instance *instance)
{
	const struct agent *agent = agent_of(instance);

	keep_connected(instance);
	if (instance->commands.open)
		send_checks(instance);
	if (agent->tilt_since_ms)
		return;

	bool down = is_down(instance);

	if (down == (instance->down_since_ms != 0))
		return;
	instance->down_since_ms = down ? agent->now_ms : 0;
	event_warning(instance, down ? "+sdown" : "-sdown");
}

/* Its clients are disconnected, so that they ask an agent where to go. */
bool probe_send_role(struct instance *node, const struct instance *primary)
{
	struct link *link = &node->commands;
	struct span client = command_for(node, "CLIENT");
	char digits[INTEGER_TEXT_MAX];
	struct span host = span_of(primary ? instance_host(primary) : "NO");
	struct span port = primary ? integer_text(digits, primary->place.port) : SPAN("ONE");

	if (!link->open || link->pending_count + ROLE_COMMANDS > LINK_PENDING_MAX)
		return false;
	link_send(link, NULL, WORDS(command_for(node, "MULTI")));
	link_send(link, NULL, WORDS(command_for(node, "SLAVEOF"), host, port));
	link_send(link, NULL, WORDS(command_for(node, "CONFIG"), SPAN("REWRITE")));
	link_send(link, NULL, WORDS(client, SPAN("KILL"), SPAN("TYPE"), SPAN("normal")));
	link_send(link, NULL, WORDS(client, SPAN("KILL"), SPAN("TYPE"), SPAN("pubsub")));
	link_send(link, NULL, WORDS(command_for(node, "EXEC")));
	probe_ask_info(node);
	node->role_sent_ms = node->unsettled_ms = agent_of(node)->now_ms;
	return true;
}
