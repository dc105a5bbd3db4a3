/* Who may use the node, and for what: the settings, start-up and counters of the ACLs. */
#include <inttypes.h>

#include "commands/acl/users.h"
#include "commands/commands.h"

static int start(struct node *node, struct buffer *error)
{
	struct acl *acl = acl_of(node);

	ASSERT(node->commands.count <= COMMANDS_MAX);
	acl->commands = &node->commands;

	int status = users_load(acl, &acl->users, error);

	terms_free(&acl->declared);
	if (status) {
		users_free(&acl->users);
		return status;
	}
	acl->default_user = users_find(&acl->users, SPAN(DEFAULT_USER));
	acl->nobody = (struct user){ SPAN(""), rights_create(acl_context(acl)) };
	pthread_mutex_init(&acl->log.lock, NULL);
	TAILQ_INIT(&acl->log.entries);
	if (acl->password.len &&
	    !rights_accept(&acl->default_user->rights, buffer_span(&acl->password)))
		logger_print(LOGGER_WARNING, "The default user's own rules override 'requirepass'");
	return 0;
}

static void stop(struct node *node)
{
	struct acl *acl = acl_of(node);

	denials_trim(&acl->log, 0);
	pthread_mutex_destroy(&acl->log.lock);
	rights_free(&acl->nobody.rights);
	rights_free(&acl->replaced);
	users_free(&acl->users);
}

static void info(struct node *node, const char *section, struct buffer *text)
{
	const _Atomic uint64_t *totals = acl_of(node)->log.totals;

	if (strcmp(section, "stats") == 0)
		buffer_printf(text,
			      "acl_access_denied_auth:%" PRIu64 "\r\n"
			      "acl_access_denied_cmd:%" PRIu64 "\r\n"
			      "acl_access_denied_key:%" PRIu64 "\r\n"
			      "acl_access_denied_channel:%" PRIu64 "\r\n"
			      "acl_access_denied_tls_cert:%" PRIu64 "\r\n",
			      totals[DENIED_AUTH], totals[DENIED_COMMAND], totals[DENIED_KEY],
			      totals[DENIED_CHANNEL], totals[DENIED_CERTIFICATE]);
}

static void reset_stats(struct node *node)
{
	acl_of(node)->replaced_in = 0;
	for (int reason = 0; reason < DENIED_NOTHING; reason++)
		acl_of(node)->log.totals[reason] = 0;
}

static uint64_t config_sets_finished(const struct node *node)
{
	uint32_t id = command_named(&node->commands, SPAN("config|set"))->id;
	uint64_t calls = 0;

	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		calls += counter_read(&node->workers[lcore]->command_stats[id].calls);
	return calls;
}

/*
 * When a later setting of the same CONFIG SET fails, this runs again with the old `requirepass`,
 * which could not bring back passwords that ACL SETUSER gave. So those are kept for that command.
 */
static int apply_password(void *context, UNUSED struct buffer *error)
{
	struct node *node = context;
	struct acl *acl = acl_of(node);
	struct rights *rights = &acl->default_user->rights;
	uint64_t change = config_sets_finished(node) + 1;

	if (acl->replaced_in == change) {
		rights_free(rights);
		*rights = rights_copy(&acl->replaced);
		return 0;
	}
	rights_free(&acl->replaced);
	acl->replaced = rights_copy(rights);
	acl->replaced_in = change;
	rights_set_password(rights, buffer_span(&acl->password));
	return 0;
}

static int parse_password(void *field, const struct span *words, UNUSED uint32_t count,
			  UNUSED struct buffer *error)
{
	struct buffer *password = field;

	password->len = 0;
	buffer_append(password, words[0]);
	return 0;
}

static void format_password(const void *field, struct buffer *out)
{
	buffer_append(out, buffer_span(field));
}

static void release_password(void *field)
{
	buffer_free(field);
}

static const char *const pubsub_defaults[] = { "resetchannels", "allchannels", NULL };

#define SETTINGS_OWNER struct acl
static const struct setting settings[] = {
	SETTING_CUSTOM("requirepass", password,
		       .flags = SETTING_SECRET | SETTING_ONE_WORD | SETTING_BINARY,
		       .parse = parse_password, .format = format_password,
		       .release = release_password, .apply = apply_password,
		       .help = "The default user's password"),
	SETTING_BOOL("protected-mode", protected_mode, .initial = true,
		     .help = "While the default user has no password, serve only clients on this "
			     "host; none on a DPDK port counts as one"),
	SETTING_TEXT("aclfile", path, .flags = SETTING_STARTUP_ONLY,
		     .help = "The file of users that start-up, ACL LOAD and ACL SAVE use"),
	SETTING_REPEATED("user", declared, .flags = SETTING_SECRET, .parse = declared_parse,
			 .format = declared_format, .release = declared_release,
			 .help = "A user's name and rules, as for ACL SETUSER"),
	SETTING_ENUM("acl-pubsub-default", pubsub_default, .choices = pubsub_defaults,
		     .help = "Whether a new user or selector starts with no channel or with all"),
	SETTING_INT("acllog-max-len", log_entries_max, .initial = 128,
		    .help = "How many entries ACL LOG keeps"),
	{ 0 },
};

const struct feature acl_feature = {
	.group = "server",
	.commands = COMMAND_TABLES(login_commands, acl_commands, acl_file_commands),
	.settings = settings,
	.state_size = sizeof(struct acl),
	.start = start,
	.stop = stop,
	.info = info,
	.reset_stats = reset_stats,
	.opened = login_opened,
	.reset = login_reset,
	.admit = login_admit,
};
