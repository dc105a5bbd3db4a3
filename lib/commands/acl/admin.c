/* The ACL subcommands that show and change users. */
#include "commands/acl/users.h"
#include "commands/connection/connection.h"

#define SHOWN_BYTES_MAX KIB
#define PASSWORD_BITS 256
#define PASSWORD_BITS_MAX 4096

static void reply_rule_error(struct call *call, const struct span *words, struct rule_error error)
{
	struct buffer text = { 0 };

	if (!error.reason) {
		reply_error(call, "ERR Unmatched parenthesis in acl selector starting at '%.*s'.",
			    SPAN_ARGS(words[error.first], SHOWN_BYTES_MAX));
		return;
	}
	buffer_printf(&text, "ERR Error in ACL SETUSER modifier '");
	for (uint32_t i = error.first; i <= error.last; i++)
		buffer_printf(&text, "%s%.*s", i > error.first ? " " : "",
			      SPAN_ARGS(words[i], SHOWN_BYTES_MAX));
	buffer_printf(&text, "': %s", error.reason);
	reply_error_span(call, buffer_span(&text));
	buffer_free(&text);
}

static void acl_setuser(struct call *call)
{
	struct acl *acl = acl_of(call->node);
	const char *wrong = user_check_name(call->argv[2]);

	call->flags |= CALL_SECRET;
	if (wrong) {
		reply_error(call, "ERR %s", wrong);
		return;
	}

	struct user *user = users_find(&acl->users, call->argv[2]);
	struct rights rights = user ? rights_copy(&user->rights) : rights_create(acl_context(acl));
	struct rule_error error;

	if (!rights_apply(&rights, acl_context(acl), call->argv + 3, call->argc - 3, &error)) {
		reply_rule_error(call, call->argv + 3, error);
		rights_free(&rights);
		return;
	}
	if (user) {
		rights_free(&user->rights);
		user->rights = rights;
		login_review(call, &acl->users);
	} else {
		users_add(&acl->users, call->argv[2], rights);
	}
	reply_ok(call);
}

static void acl_deluser(struct call *call)
{
	struct acl *acl = acl_of(call->node);
	struct buffer removed = { 0 };

	call->flags |= CALL_SECRET;
	for (uint32_t i = 2; i < call->argc; i++) {
		if (span_equal(call->argv[i], SPAN(DEFAULT_USER))) {
			reply_error(call, "ERR The 'default' user cannot be removed");
			return;
		}
	}
	for (uint32_t i = 2; i < call->argc; i++)
		users_move(&acl->users, call->argv[i], &removed);
	login_review(call, &acl->users);
	reply_integer(call, (int64_t)(removed.len / sizeof(struct user *)));
	users_free(&removed);
}

static void reply_rules(struct call *call, const char *field, const struct selector *selector,
			void (*describe)(const struct selector *selector, struct buffer *out))
{
	struct buffer text = { 0 };

	describe(selector, &text);
	reply_text(call, field);
	reply_bulk(call, span_skip(buffer_span(&text), text.len > 0));
	buffer_free(&text);
}

static void reply_selector(struct call *call, const struct selector *selector)
{
	reply_rules(call, "commands", selector, selector_describe_commands);
	reply_rules(call, "keys", selector, selector_describe_keys);
	reply_rules(call, "channels", selector, selector_describe_channels);
}

static void reply_rights(struct call *call, const struct rights *rights)
{
	const struct selector *selectors = (const struct selector *)rights->selectors.data;
	size_t selector_count = rights->selectors.len / sizeof(*selectors);

	reply_map(call, 6);
	reply_text(call, "flags");
	reply_set(call, 2 + rights->no_password);
	reply_text(call, rights->enabled ? "on" : "off");
	if (rights->no_password)
		reply_text(call, "nopass");
	reply_text(call, rights->skips_sanitizing ? "skip-sanitize-payload" : "sanitize-payload");
	reply_text(call, "passwords");
	reply_array(call, rights->passwords.len / sizeof(struct term));
	FOR_EACH_IN(const struct term, hash, &rights->passwords)
		reply_bulk(call, hash->text);
	reply_selector(call, selectors);
	reply_text(call, "selectors");
	reply_array(call, selector_count - 1);
	for (size_t i = 1; i < selector_count; i++) {
		reply_map(call, 3);
		reply_selector(call, &selectors[i]);
	}
}

static void acl_getuser(struct call *call)
{
	const struct user *user = users_find(&acl_of(call->node)->users, call->argv[2]);

	call->flags |= CALL_SECRET;
	if (user)
		reply_rights(call, &user->rights);
	else
		reply_null(call);
}

static void acl_list(struct call *call)
{
	const struct buffer *users = &acl_of(call->node)->users;
	struct buffer text = { 0 };

	reply_array(call, users->len / sizeof(struct user *));
	FOR_EACH_IN(struct user *, user, users) {
		text.len = 0;
		user_describe(*user, &text);
		reply_bulk(call, buffer_span(&text));
	}
	buffer_free(&text);
}

static void acl_users(struct call *call)
{
	const struct buffer *users = &acl_of(call->node)->users;

	reply_array(call, users->len / sizeof(struct user *));
	FOR_EACH_IN(struct user *, user, users)
		reply_bulk(call, (*user)->name);
}

static void acl_whoami(struct call *call)
{
	const struct user *user = session_user(call->session);

	if (user)
		reply_bulk(call, user->name);
	else
		reply_null(call);
}

static void reply_members(struct call *call, uint32_t category)
{
	const struct command_table *table = &call->node->commands;
	struct outbox_gap gap = reply_open(call);
	size_t count = 0;

	for (uint32_t id = 0; id < table->count; id++) {
		if (table->commands[id].categories & category) {
			reply_text(call, table->commands[id].name);
			count++;
		}
	}
	reply_close_array(call, gap, count);
}

static void acl_cat(struct call *call)
{
	if (call->argc > 3) {
		reply_subcommand_error(call);
	} else if (call->argc == 2) {
		reply_array(call, CATEGORY_COUNT);
		for (unsigned i = 0; i < CATEGORY_COUNT; i++)
			reply_text(call, category_names[i]);
	} else if (category_named(call->argv[2])) {
		reply_members(call, category_named(call->argv[2]));
	} else {
		reply_error(call, "ERR Unknown category '%.*s'", SPAN_ARGS(call->argv[2], 128));
	}
}

static void acl_genpass(struct call *call)
{
	char text[PASSWORD_BITS_MAX / 4 + 1];
	int64_t bits = PASSWORD_BITS;

	if (call->argc > 3) {
		reply_subcommand_error(call);
	} else if (call->argc == 3 && !argument_integer(call, 2, &bits)) {
		return;
	} else if (bits < 1 || bits > PASSWORD_BITS_MAX) {
		reply_error(call,
			    "ERR ACL GENPASS argument must be the number of bits for the output "
			    "password, a positive number up to %d",
			    PASSWORD_BITS_MAX);
	} else {
		random_hex(text, (bits + 3) / 4);
		reply_text(call, text);
	}
}

static void reply_trial(struct call *call, const struct user *user, const struct call *trial)
{
	struct denial denial = rights_check(&user->rights, trial);
	struct buffer text = { 0 };

	if (denial.reason == DENIED_NOTHING) {
		reply_ok(call);
		return;
	}
	denial_describe(denial, user, trial, true, &text);
	reply_bulk(call, buffer_span(&text));
	buffer_free(&text);
}

static void acl_dryrun(struct call *call)
{
	const struct user *user = users_find(&acl_of(call->node)->users, call->argv[2]);
	struct call trial = { .argv = call->argv + 3, .argc = call->argc - 3, .node = call->node };

	call->flags |= CALL_SECRET;
	trial.command = command_find(&call->node->commands, trial.argv, trial.argc);
	if (!user)
		reply_error(call, "ERR User '%.*s' not found",
			    SPAN_ARGS(call->argv[2], SHOWN_BYTES_MAX));
	else if (!trial.command)
		reply_error(call, "ERR Command '%.*s' not found",
			    SPAN_ARGS(call->argv[3], SHOWN_BYTES_MAX));
	else if (!command_takes(trial.command, trial.argc))
		reply_error(call, "ERR wrong number of arguments for '%s' command",
			    trial.command->name);
	else
		reply_trial(call, user, &trial);
}

const struct command acl_commands[] = {
	{ "acl", .arity = -2, .summary = "Manages users and what they may do." },
	{ "acl|help", reply_help, .arity = 2, .flags = CMD_ANY_STATE,
	  .summary = "Lists these subcommands." },
	{ "acl|cat", acl_cat, .arity = -2, .flags = CMD_ACL, .syntax = "[category]",
	  .summary = "Names the categories, or the commands in one." },
	{ "acl|deluser", acl_deluser, .arity = -3, .flags = CMD_ACL | CMD_ADMIN | CMD_FREEZE,
	  .syntax = "username [username ...]",
	  .summary = "Removes users and closes their connections.", .tips = TIPS_ALL_NODES },
	{ "acl|dryrun", acl_dryrun, .arity = -4, .flags = CMD_ACL | CMD_ADMIN,
	  .syntax = "username command [arg [arg ...]]",
	  .summary = "Tells whether a user would be allowed a command, without running it." },
	{ "acl|genpass", acl_genpass, .arity = -2, .flags = CMD_ACL, .syntax = "[bits]",
	  .summary = "Makes up an unpredictable password, of 256 bits by default." },
	{ "acl|getuser", acl_getuser, .arity = 3, .flags = CMD_ACL | CMD_ADMIN,
	  .syntax = "username", .summary = "Gives a user's flags, password hashes and rules." },
	{ "acl|list", acl_list, .arity = 2, .flags = CMD_ACL | CMD_ADMIN,
	  .summary = "Gives every user as a line of an ACL file." },
	{ "acl|log", denials_command, .arity = -2, .flags = CMD_ACL | CMD_ADMIN,
	  .syntax = "[count | RESET]", .summary = "Gives the latest refusals, or forgets them." },
	{ "acl|setuser", acl_setuser, .arity = -3, .flags = CMD_ACL | CMD_ADMIN | CMD_FREEZE,
	  .syntax = "username [rule [rule ...]]",
	  .summary = "Applies rules to a new or existing user: all of them, or none.",
	  .tips = TIPS_ALL_NODES },
	{ "acl|users", acl_users, .arity = 2, .flags = CMD_ACL | CMD_ADMIN,
	  .summary = "Names the users." },
	{ "acl|whoami", acl_whoami, .arity = 2, .flags = CMD_ACL,
	  .summary = "Names the connection's user." },
	{ 0 },
};
