/* The node's side: the settings, and what the lcores tell the agent. */
#include "sentinel/agent.h"

#define PORT_DISTANCE 20000
#define HEARTBEAT_MS 100

static int parse_line(void *field, const struct span *words, uint32_t count,
		      UNUSED struct buffer *error)
{
	struct sentinel *sentinel = CONTAINER_OF(field, struct sentinel, lines);

	if (count == 0)
		sentinel->alone = true;
	else
		directive_append(&sentinel->lines, words, count);
	return 0;
}

static void release_lines(void *field)
{
	buffer_free(field);
}

#define SETTINGS_OWNER struct sentinel
static const struct setting settings[] = {
	SETTING_REPEATED(
		"sentinel", lines, .flags = SETTING_SECRET, .parse = parse_line,
		.release = release_lines,
		.help = "A line of a sentinel.conf; `sentinel monitor` starts the embedded "
			"agent, and a bare `--sentinel` runs the agent alone"),
	SETTING_INT("sentinel-port", port, .max = UINT16_MAX, .flags = SETTING_STARTUP_ONLY,
		    .help = "The embedded agent's port; 0 means `port` plus 20000"),
	SETTING_BOOL("sentinel-open-discovery", open_discovery, .initial = true,
		     .help = "Whether the embedded agent tells clients where the nodes are without "
			     "the node's password"),
	{ 0 },
};

void sentinel_set_defaults(struct node *node, int count, char *const *arguments)
{
	char *defaults[] = { "--port", "26379", "--protected-mode", "no" };

	for (int i = 0; i < count; i++)
		if (strcmp(arguments[i], "--sentinel") == 0 &&
		    (i + 1 == count || arguments[i + 1][0] == '-'))
			ASSERT(!config_read_arguments(node->config, COUNT_OF(defaults), defaults,
						      &(struct buffer){ 0 }));
}

bool sentinel_is_alone(const struct node *node)
{
	return sentinel_of(node)->alone;
}

bool sentinel_is_embedded(const struct node *node)
{
	return !sentinel_is_alone(node) && sentinel_of(node)->lines.len;
}

int sentinel_port(const struct node *node, struct buffer *error)
{
	const struct sentinel *sentinel = sentinel_of(node);
	int64_t data_port = node_peer_port(node);
	int64_t port = sentinel->port ? sentinel->port : data_port + PORT_DISTANCE;

	if (!sentinel->alone && !sentinel->lines.len)
		return 0;
	if (data_port == 0)
		return config_refuse(error, "The agent needs a `port` other than 0.");
	if (sentinel->alone)
		return (int)data_port;
	if (node->identity.tls_replication ? !node->identity.tls_port : !node->identity.port)
		return config_refuse(error,
				     "The agent cannot reach its node. Set `tls-replication yes` "
				     "with a `tls-port`, or `tls-replication no` with a `port`.");
	if (port > UINT16_MAX || port == data_port)
		return config_refuse(error,
				     "The agent cannot use port %" PRId64
				     ". Set `sentinel-port`, or "
				     "add --sentinel to run an agent with no node.",
				     port);
	return (int)port;
}

static struct access *access_of_node(const struct node *node)
{
	const struct acl *acl = acl_of(node);
	struct access *access = mem_zalloc(sizeof(*access));
	bool alone = sentinel_is_alone(node);

	access->protected_mode = acl->protected_mode;
	access->open_discovery = !alone && sentinel_of(node)->open_discovery;
	config_get(node->config, SPAN("requirepass"), &access->password);
	if (!alone)
		config_get(node->config, SPAN("masterauth"), &access->node_password);
	if (access->node_password.len)
		config_get(node->config, SPAN("masteruser"), &access->node_user);
	else if (!alone)
		buffer_append(&access->node_password, buffer_span(&access->password));
	config_get(node->config, SPAN("replicaof"), &access->followed);
	config_get(node->config, SPAN("replica-announce-ip"), &access->announced_host);
	config_get(node->config, SPAN("replica-announce-port"), &access->announced_port);
	FOR_EACH_IN(struct user *, user, &acl->users)
		users_add(&access->users, (*user)->name, rights_copy(&(*user)->rights));
	return access;
}

struct access *access_create(struct agent *agent, struct buffer *error)
{
	struct access *access = access_of_node(agent->node);
	struct acl *acl = acl_of(agent->node);

	if (!agent->alone)
		return access;
	acl->commands = &agent->commands;
	if (users_load(acl, &access->users, error) == 0)
		return access;
	access_free(access);
	return NULL;
}

void access_free(struct access *access)
{
	if (!access)
		return;
	users_free(&access->users);
	buffer_free(&access->password);
	buffer_free(&access->node_user);
	buffer_free(&access->node_password);
	buffer_free(&access->followed);
	buffer_free(&access->announced_host);
	buffer_free(&access->announced_port);
	mem_free(access);
}

/* Users and settings change only while the lcores are frozen, so only an lcore may read them. */
static void hand_over_access(struct node *node)
{
	static const char *const names[] = { "requirepass",
					     "masterauth",
					     "masteruser",
					     "protected-mode",
					     "sentinel-open-discovery",
					     "replicaof",
					     "replica-announce-ip",
					     "replica-announce-port" };
	struct sentinel *sentinel = sentinel_of(node);
	struct buffer text = { 0 };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		config_get(node->config, span_of(names[i]), &text);
		buffer_append(&text, SPAN("\n"));
	}
	FOR_EACH_IN(struct user *, user, &acl_of(node)->users)
		user_describe(*user, &text);
	if (!span_equal(buffer_span(&text), buffer_span(&sentinel->access_text)))
		access_free(atomic_exchange(&sentinel->fresh_access, access_of_node(node)));
	buffer_free(&sentinel->access_text);
	sentinel->access_text = text;
}

static uint64_t upkeep(struct worker *worker)
{
	struct sentinel *sentinel = sentinel_of(worker->node);

	if (!sentinel_is_embedded(worker->node))
		return UINT64_MAX;
	sentinel->heartbeats_ms[worker->index] = agent_time_ms(worker->now_ns);
	if (worker->index == 0)
		hand_over_access(worker->node);
	return worker->now_ns + HEARTBEAT_MS * NS_PER_MS;
}

int64_t lcores_silent_since_ms(const struct agent *agent)
{
	int64_t oldest_ms = INT64_MAX - HEARTBEAT_MS;

	for (unsigned lcore = 0; lcore < agent->node->worker_count; lcore++) {
		int64_t beat_ms = sentinel_of(agent->node)->heartbeats_ms[lcore];

		oldest_ms = MIN(oldest_ms, MAX(beat_ms, agent->started_ms));
	}
	return oldest_ms + HEARTBEAT_MS < agent->now_ms ? oldest_ms + HEARTBEAT_MS : 0;
}

static void stop(struct node *node)
{
	access_free(sentinel_of(node)->fresh_access);
	buffer_free(&sentinel_of(node)->access_text);
}

const struct feature sentinel_feature = {
	.settings = settings,
	.state_size = sizeof(struct sentinel),
	.stop = stop,
	.upkeep = upkeep,
};
