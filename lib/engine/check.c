/* `--check`: what would keep the node from starting or slow it down, without starting it. */
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands/acl/users.h"
#include "dpdk/device.h"
#include "dpdk/dpdk.h"
#include "engine/internal.h"
#include "host/host.h"
#include "sentinel/sentinel.h"
#include "socket/socket.h"

/* Start-up's own errors already name their fix. */
static void pass_on(struct host *host, enum finding finding, const char *topic,
		    struct buffer *error)
{
	host_found(host, finding, topic, "%.*s", SPAN_ARGS(buffer_span(error), KIB));
	buffer_free(error);
}

static void check_writable(struct host *host, const struct config *config, const char *setting)
{
	struct buffer value = { 0 };

	config_get(config, span_of(setting), &value);

	char *path = mem_strdup(buffer_span(&value));

	if (value.len && access(access(path, F_OK) == 0 ? path : dirname(path), W_OK) != 0) {
		host_found(host, FINDING_FAILURE, "files", "%s %.*s: %s", setting,
			   SPAN_ARGS(buffer_span(&value), KIB), strerror(errno));
		host_fix(host, "correct `%s`, or let this user write there", setting);
	}
	mem_free(path);
	buffer_free(&value);
}

static void check_files(struct host *host, struct engine *engine)
{
	struct buffer error = { 0 };

	check_writable(host, engine->node->config, "dir");
	check_writable(host, engine->node->config, "logfile");
	if (engine_tls_start(engine->tls, &error))
		pass_on(host, FINDING_FAILURE, "TLS", &error);
}

static void check_users(struct host *host, struct engine *engine)
{
	struct acl *acl = acl_of(engine->node);
	struct buffer users = { 0 }, error = { 0 };

	acl->commands = &engine->node->commands;
	if (users_load(acl, &users, &error)) {
		pass_on(host, FINDING_FAILURE, "users", &error);
	} else if (*engine->settings.dpdk_device && acl->protected_mode &&
		   users_find(&users, SPAN(DEFAULT_USER))->rights.no_password) {
		host_found(host, FINDING_WARNING, "users",
			   "with no password, protected mode refuses every client of the NIC");
		host_fix(host, "set: requirepass PASSWORD");
	}
	users_free(&users);
}

/* A taken port is only a warning, since this node may be running. */
static void check_port(struct host *host, struct engine *engine)
{
	struct service service = { "port", engine->settings.port, &session_handler };
	struct network *sockets = socket_network_create(1);
	struct buffer error = { 0 };
	struct bound bound;
	int result = sockets ? engine_bind(engine, sockets, &service, &bound, &error)
			     : config_refuse(&error, "Cannot set up sockets: %s.", strerror(errno));

	if (sockets)
		sockets->ops->destroy(sockets);
	engine->node->identity.port = engine->settings.port;
	if (result)
		pass_on(host, result == -EADDRINUSE ? FINDING_WARNING : FINDING_FAILURE, "port",
			&error);
	if (sentinel_port(engine->node, &error) < 0)
		pass_on(host, FINDING_FAILURE, "port", &error);
}

static void report_trial(struct host *host, const struct dpdk_trial *trial, unsigned lcores)
{
	bool enough = trial->queues >= lcores;

	host_found(host, enough ? FINDING_OK : FINDING_WARNING, "queues",
		   "%u for %u lcores, %s RSS", trial->queues, lcores,
		   trial->rss ? "with" : "without");
	if (!enough)
		host_fix(host, "give the NIC more queues; until then the lcores share them");
	host_found(host, FINDING_OK, "offloads", "%s checksums, %s",
		   trial->checksums ? "offloaded" : "software", trial->tso ? "TSO" : "no TSO");
}

static void try_port(struct host *host, const struct dpdk_options *options)
{
	struct buffer error = { 0 };
	struct dpdk_trial trial;

	if (dpdk_try_port(options, &trial, &error))
		pass_on(host, FINDING_FAILURE, "NIC", &error);
	else
		report_trial(host, &trial, options->lcores->count);
}

static void check_tap(struct host *host)
{
	struct buffer path = { 0 };

	buffer_printf(&path, "%s/dev/net/tun", host->root);
	if (access(path.data, R_OK | W_OK) != 0) {
		host_found(host, FINDING_WARNING, "TAP",
			   "the agent, the bus and metrics need /dev/net/tun: %s", strerror(errno));
		host_fix(host, "modprobe tun");
	}
	buffer_free(&path);
}

/* Returns how much memory the device locks. */
static size_t check_device(struct host *host, const struct dpdk_options *options,
			   const struct device *device, size_t heap_bytes)
{
	struct nic nic;

	check_tap(host);
	if (*device->pci_address) {
		nic = host_check_nic(host, device->pci_address);
		host_check_huge_pages(host, options->lcores, &nic, heap_bytes);
	} else if (device->kind == DEVICE_AF_XDP) {
		nic = host_check_xdp(host, device->interface, device->xdp_queues,
				     options->lcores->count);
	} else {
		host_check_lcores(host, options->lcores, NULL);
		return 0;
	}
	host_check_lcores(host, options->lcores, &nic);
	/* Only VFIO promises that no running node is disturbed. */
	if (nic.access == NIC_VFIO && !host->failures && !*host->root)
		try_port(host, options);
	return heap_bytes;
}

static size_t check_dpdk(struct host *host, const struct engine *engine)
{
	struct dpdk_options options = engine_dpdk_options(engine);
	struct buffer error = { 0 };
	struct device device = { 0 };
	size_t heap_bytes, locked_bytes = 0;

	options.only_checking = true;
	if (dpdk_check_options(&options, &heap_bytes, &error) ||
	    device_parse(&device, options.device, &error))
		pass_on(host, FINDING_FAILURE, "DPDK", &error);
	else
		locked_bytes = check_device(host, &options, &device, heap_bytes);
	device_free(&device);
	return locked_bytes;
}

static size_t max_memory_bytes(const struct config *config)
{
	struct buffer value = { 0 };
	int64_t bytes = 0;

	config_get(config, SPAN("maxmemory"), &value);
	config_parse_bytes(buffer_span(&value), &bytes);
	buffer_free(&value);
	return bytes;
}

static void check_node(struct host *host, struct engine *engine)
{
	bool has_port = *engine->settings.dpdk_device;
	struct buffer error = { 0 };
	struct host_needs needs = {
		.value_bytes = max_memory_bytes(engine->node->config),
		/* A client on a DPDK port takes no file. */
		.files = FILES_RESERVED + (has_port ? 0 : engine->node->settings.max_clients),
		.backlog = engine->settings.backlog,
	};

	if ((!has_port && engine_check_portless(&engine->settings, &error)) ||
	    engine_choose_lcores(engine, &error))
		pass_on(host, FINDING_FAILURE, "settings", &error);
	else if (has_port)
		needs.locked_bytes = check_dpdk(host, engine);
	else
		host_check_lcores(host, &engine->lcores, NULL);
	host_check_limits(host, &needs);
}

int engine_check(struct engine *engine, struct buffer *report)
{
	const char *root = getenv("SHRIKE_HOST_ROOT");
	struct host host = { root ? root : "", *report };

	logger_set_level(LOGGER_NOTHING);
	host_become_service_user(&host, config_path(engine->node->config));
	check_files(&host, engine);
	check_users(&host, engine);
	check_port(&host, engine);
	if (!sentinel_is_alone(engine->node))
		check_node(&host, engine);
	buffer_printf(&host.report, "Failures: %u. Warnings: %u.\n", host.failures, host.warnings);
	*report = host.report;
	return (int)host.failures;
}
