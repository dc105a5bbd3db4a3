/* The TLS settings, and their reloading. */
#include "tls/tls.h"
#include "cluster/cluster.h"
#include "engine/internal.h"
#include "sentinel/sentinel.h"

struct tls_settings {
	int64_t port;
	bool replication, cluster;
	struct tls_options options;
};

struct engine_tls {
	struct tls_settings settings;
	struct node *node;
	struct tls *shared;
	bool has_agent, has_bus; /* running, with a listener that cannot change */
};

/* New settings on their way to being in force. */
struct reload {
	struct engine_tls *tls;
	struct tls_settings settings; /* with texts of its own */
	const char *fixed_setting;    /* one that is being changed, and may not be */
	struct tls_credentials *credentials;
};

static const struct setting_loader loader;

#define SETTINGS_OWNER struct engine_tls
#define OPTION(kind, name, field, ...) \
	SETTING_##kind(name, settings.options.field, .loader = &loader, __VA_ARGS__)
#define CHOICES(...) .choices = ((const char *const[]){ __VA_ARGS__, NULL })

static const struct setting rows[] = {
	SETTING_INT(
		"tls-port", settings.port, .max = UINT16_MAX, .flags = SETTING_STARTUP_ONLY,
		.help = "The TCP port for TLS, on kernel sockets and on the DPDK port; 0 for none"),
	SETTING_BOOL("tls-replication", settings.replication, .loader = &loader,
		     .help = "Whether a replica's link and the sentinel agent use TLS"),
	SETTING_BOOL("tls-cluster", settings.cluster, .loader = &loader,
		     .help = "Whether the cluster bus and MIGRATE use TLS"),
	OPTION(TEXT, "tls-cert-file", server.cert_file,
	       .help = "The node's certificate in PEM, followed by its intermediates"),
	OPTION(TEXT, "tls-key-file", server.key_file, .help = "That certificate's private key"),
	OPTION(TEXT, "tls-key-file-pass", server.key_password, .flags = SETTING_SECRET,
	       .help = "The password of `tls-key-file`"),
	OPTION(TEXT, "tls-client-cert-file", client.cert_file,
	       .help = "The certificate for connections that the node opens; empty uses "
		       "`tls-cert-file`"),
	OPTION(TEXT, "tls-client-key-file", client.key_file,
	       .help = "That certificate's private key"),
	OPTION(TEXT, "tls-client-key-file-pass", client.key_password, .flags = SETTING_SECRET,
	       .help = "The password of `tls-client-key-file`"),
	OPTION(TEXT, "tls-ca-cert-file", ca_file,
	       .help = "The authorities that vouch for clients and other nodes"),
	OPTION(TEXT, "tls-ca-cert-dir", ca_directory,
	       .help = "A folder of such authorities, named by `openssl rehash`"),
	OPTION(ENUM, "tls-auth-clients", client_auth, CHOICES("yes", "no", "optional"),
	       .help = "Whether a client needs a certificate"),
	OPTION(ENUM, "tls-auth-clients-user", user_field, CHOICES("CN", "off"),
	       .initial = TLS_USER_NONE,
	       .help = "`CN` logs a client in as the ACL user that its certificate names"),
	OPTION(TEXT, "tls-protocols", protocols,
	       .help = "The versions allowed; empty means `TLSv1.2 TLSv1.3`"),
	OPTION(TEXT, "tls-ciphers", ciphers, .help = "OpenSSL's cipher list, up to TLS 1.2"),
	OPTION(TEXT, "tls-ciphersuites", ciphersuites, .help = "The cipher suites of TLS 1.3"),
	OPTION(BOOL, "tls-prefer-server-ciphers", prefer_server_ciphers,
	       .help = "Whether the node's order of ciphers counts, and not the client's"),
	OPTION(TEXT, "tls-dh-params-file", dh_file,
	       .help = "Parameters for DHE ciphers; empty lets OpenSSL choose"),
	OPTION(BOOL, "tls-session-caching", caches_sessions, .initial = true,
	       .help = "Whether a client may resume a session, which shortens its handshake"),
	OPTION(INT, "tls-session-cache-size", cached_sessions_max, .max = INT32_MAX,
	       .initial = 20480,
	       .help = "How many sessions are kept for clients without tickets; 0 for no limit"),
	OPTION(INT, "tls-session-cache-timeout", session_lifetime_s, .max = INT32_MAX,
	       .initial = 300,
	       .help = "For how many seconds a session may be resumed; 0 leaves it to OpenSSL"),
	OPTION(INT, "tls-handshake-timeout", handshake_timeout_ms, .min = 1, .max = INT32_MAX,
	       .initial = 10000,
	       .help = "How many milliseconds a peer has to begin its handshake, and then to "
		       "finish it"),
	OPTION(INT, "max-new-tls-connections-per-cycle", handshakes_per_poll, .min = 1, .max = 1000,
	       .initial = 1,
	       .help = "How many handshakes an lcore advances before it serves others again"),
	{ 0 },
};

static char **text_in(struct tls_settings *settings, const struct setting *row)
{
	return (char **)((char *)settings + row->offset - offsetof(struct engine_tls, settings));
}

static void *plan_reload(void *owner)
{
	struct engine_tls *tls = owner;
	const struct node_identity *identity = &tls->node->identity;
	struct reload *reload = mem_alloc(sizeof(*reload));

	*reload = (struct reload){ tls, tls->settings };
	if (tls->has_agent && tls->settings.replication != identity->tls_replication)
		reload->fixed_setting = "tls-replication";
	if (tls->has_bus && tls->settings.cluster != identity->tls_cluster)
		reload->fixed_setting = "tls-cluster";
	for (const struct setting *row = rows; row->name; row++)
		if (row->kind == SETTING_KIND_TEXT)
			*text_in(&reload->settings, row) =
				mem_strdup(span_of(*text_in(&tls->settings, row)));
	return reload;
}

static int check(const struct tls_settings *settings, struct buffer *error)
{
	const struct tls_options *options = &settings->options;

	if (!*options->server.cert_file || !*options->server.key_file)
		return config_refuse(error, "TLS needs `tls-cert-file` and `tls-key-file`.");
	if (!*options->client.cert_file != !*options->client.key_file)
		return config_refuse(error, "`tls-client-cert-file` and `tls-client-key-file` go "
					    "together. Set both, or neither.");
	if (*options->ca_file || *options->ca_directory)
		return 0;
	if (settings->replication || settings->cluster)
		return config_refuse(error, "Checking other nodes' certificates needs "
					    "`tls-ca-cert-file` or `tls-ca-cert-dir`.");
	if (options->client_auth != TLS_CLIENT_AUTH_NONE)
		return config_refuse(error,
				     "Checking clients' certificates needs `tls-ca-cert-file` or "
				     "`tls-ca-cert-dir`. Set one, or `tls-auth-clients no`.");
	return 0;
}

static int load(void *job, struct buffer *error)
{
	struct reload *reload = job;
	const struct tls_settings *settings = &reload->settings;

	if (reload->fixed_setting)
		return config_refuse(error,
				     "`%s` decides how this node's agent or bus listens. "
				     "Change it in the file, and restart.",
				     reload->fixed_setting);
	if (!settings->port && !settings->replication && !settings->cluster)
		return 0;
	if (check(settings, error))
		return -EINVAL;
	reload->credentials = tls_credentials_load(&settings->options, error);
	return reload->credentials ? 0 : -EINVAL;
}

static void install(void *job)
{
	struct reload *reload = job;
	struct node_identity *identity = &reload->tls->node->identity;

	if (reload->credentials)
		tls_install(reload->tls->shared, reload->credentials);
	reload->credentials = NULL;
	identity->tls_replication = reload->settings.replication;
	identity->tls_cluster = reload->settings.cluster;
}

static void release(void *job)
{
	struct reload *reload = job;

	for (const struct setting *row = rows; row->name; row++)
		if (row->kind == SETTING_KIND_TEXT)
			mem_free(*text_in(&reload->settings, row));
	tls_credentials_free(reload->credentials);
	mem_free(reload);
}

static const struct setting_loader loader = { plan_reload, load, install, release };

static int64_t room_for_clients(void *context)
{
	const struct node *node = context;

	return node->settings.max_clients - node->session_count;
}

struct engine_tls *engine_tls_create(struct node *node)
{
	struct engine_tls *tls = mem_zalloc(sizeof(*tls));

	tls->node = node;
	tls->shared = tls_create(room_for_clients, node);
	config_add(node->config, rows, tls);
	return tls;
}

int engine_tls_start(struct engine_tls *tls, struct buffer *error)
{
	struct reload *reload = plan_reload(tls);
	int result = load(reload, error);

	if (!result)
		install(reload);
	release(reload);
	tls->node->identity.tls_port = tls->settings.port;
	tls->has_agent = sentinel_is_embedded(tls->node);
	tls->has_bus = cluster_settings(tls->node)->enabled;
	return result;
}

void engine_tls_attach(struct engine_tls *tls, struct network *network)
{
	tls_attach(tls->shared, network);
}

void engine_tls_destroy(struct engine_tls *tls)
{
	tls_destroy(tls->shared);
	mem_free(tls);
}
