/* Users in files: the ACL file, and the config file's `user` lines. */
#include "commands/acl/users.h"
#include "commands/connection/connection.h"
#include "commands/server/errand.h"
#include "config/text.h"

#define SHOWN_BYTES_MAX 128
#define QUOTES_ARE_TEXT "in an ACL file, a quote is part of the name or rule"

/* With no line of its own, the default user may do everything, given `requirepass`. */
static struct rights default_rights(const struct acl *acl)
{
	const struct span rules[] = { SPAN("on"), SPAN("~*"), SPAN("&*"), SPAN("+@all") };
	struct rights rights = rights_create(acl_context(acl));
	struct rule_error error;

	rights_apply(&rights, acl_context(acl), rules, COUNT_OF(rules), &error);
	rights_set_password(&rights, buffer_span(&acl->password));
	return rights;
}

/* The message may reach the log, and a wrong word may be part of a password: it is not quoted. */
static int refuse_rule(struct span name, struct rule_error rule, struct buffer *error)
{
	return config_refuse(error, "Error in rule %u of user '%.*s': %s", rule.first + 1,
			     SPAN_ARGS(name, SHOWN_BYTES_MAX),
			     rule.reason ? rule.reason : "Unmatched parenthesis in acl selector");
}

/* `line` holds spans: the name, then the rules. */
static int declare(const struct acl *acl, struct buffer *users, const struct buffer *line,
		   struct buffer *error)
{
	const struct span *words = (const struct span *)line->data;
	uint32_t count = line->len / sizeof(*words);
	struct span name = count ? words[0] : SPAN("");
	const char *wrong = user_check_name(name);
	struct rule_error rule;

	if (wrong)
		return config_refuse(error, "%s", wrong);
	if (users_find(users, name))
		return config_refuse(error, "Duplicate user '%.*s' found",
				     SPAN_ARGS(name, SHOWN_BYTES_MAX));

	struct user *user = users_add(users, name, rights_create(acl_context(acl)));

	if (!rights_apply(&user->rights, acl_context(acl), words + 1, count - 1, &rule))
		return refuse_rule(name, rule, error);
	return 0;
}

static void add_word(struct buffer *line, struct span word)
{
	*(struct span *)buffer_extend(line, sizeof(word)) = word;
}

static int read_line(const struct acl *acl, struct buffer *users, struct config_line line,
		     struct buffer *error)
{
	struct span rest = line.content;
	struct buffer words = { 0 };
	const char *fault = config_line_fault(line);

	if (fault)
		return config_refuse(error, "%s", fault);
	if (!rest.len)
		return 0;
	if (!span_is(take_word(&rest), "user"))
		return config_refuse(error, "a line should start with user keyword");
	for (struct span word; (word = take_word(&rest)).len;)
		add_word(&words, word);

	int status = declare(acl, users, &words, error);

	buffer_free(&words);
	return status;
}

static int load_text(const struct acl *acl, struct buffer *text)
{
	return *acl->path ? config_text_load(acl->path, text) : 0;
}

/* As in Redis, a quote is part of its word. That is rarely what a name or a password means. */
static bool seems_quoted(struct span line)
{
	for (struct span word; (word = take_word(&line)).len;) {
		word = span_skip(word, word.len > 1 && word.data[0] == '>');
		if (word.data[0] == '"' || word.data[0] == '\'')
			return true;
	}
	return false;
}

static int read_file(const struct acl *acl, struct span text, struct buffer *users,
		     struct buffer *error)
{
	struct buffer reason = { 0 };
	struct config_line line;
	int status = 0;

	for (unsigned number = 1; !status && config_text_next(&text, &line); number++) {
		bool quoted = seems_quoted(line.content);

		status = read_line(acl, users, line, &reason);
		if (status)
			buffer_printf(error, "%s:%u: %s%s", acl->path, number, reason.data,
				      quoted ? "; " QUOTES_ARE_TEXT : "");
		else if (quoted)
			logger_print(LOGGER_WARNING, "%s:%u: " QUOTES_ARE_TEXT, acl->path, number);
	}
	buffer_free(&reason);
	return status;
}

/* CONFIG REWRITE repeats, in the main file, the users of included files and of flags. */
static void forget_earlier(struct buffer *users, struct span name)
{
	struct buffer earlier = { 0 };

	if (!users_find(users, name))
		return;
	logger_print(LOGGER_WARNING, "User '%.*s' has several `user` lines: only the last counts",
		     SPAN_ARGS(name, SHOWN_BYTES_MAX));
	users_move(users, name, &earlier);
	users_free(&earlier);
}

static int read_declared(const struct acl *acl, struct buffer *users, struct buffer *error)
{
	struct buffer line = { 0 };
	int status = 0;

	FOR_EACH_IN(const struct term, word, &acl->declared) {
		if (!line.len)
			forget_earlier(users, word->text);
		add_word(&line, word->text);
		if (!status && word->tag) {
			status = declare(acl, users, &line, error);
			line.len = 0;
		}
	}
	buffer_free(&line);
	return status;
}

/* `status` and `text` are what load_text() gave. */
static int read_users(const struct acl *acl, int status, struct span text, struct buffer *users,
		      struct buffer *error)
{
	if (status)
		return config_refuse(error, "Error loading ACLs, opening file '%s': %s", acl->path,
				     strerror(-status));
	status = *acl->path ? read_file(acl, text, users, error) : read_declared(acl, users, error);
	if (!users_find(users, SPAN(DEFAULT_USER)))
		users_add(users, SPAN(DEFAULT_USER), default_rights(acl));
	return status;
}

int users_load(const struct acl *acl, struct buffer *users, struct buffer *error)
{
	struct buffer text = { 0 };

	if (*acl->path && acl->declared.len)
		return config_refuse(error,
				     "Declare users in 'aclfile' or in 'user' lines, not both");

	int status = load_text(acl, &text);

	status = read_users(acl, status, buffer_span(&text), users, error);
	buffer_free(&text);
	return status;
}

/* The rules wait for start-up, since a later line may set acl-pubsub-default. */
int declared_parse(void *field, const struct span *words, uint32_t count, struct buffer *error)
{
	if (!count)
		return config_refuse(error, "wrong number of arguments");
	for (uint32_t i = 0; i < count; i++)
		terms_add(field, words[i], i == count - 1);
	return 0;
}

void declared_release(void *field)
{
	terms_free(field);
}

static bool is_as_by_default(const struct acl *acl, struct span description)
{
	struct user initial = { SPAN(DEFAULT_USER), default_rights(acl) };
	struct buffer text = { 0 };

	user_describe(&initial, &text);

	bool same = span_equal(buffer_span(&text), description);

	rights_free(&initial.rights);
	buffer_free(&text);
	return same;
}

static void format_line(struct span description, struct buffer *out)
{
	take_word(&description);
	for (struct span word; (word = take_word(&description)).len;) {
		config_append_word(out, word);
		buffer_append(out, description.len ? SPAN(" ") : SPAN("\n"));
	}
}

/* A needless line for the default user would override a later edit of `requirepass`. */
void declared_format(const void *field, struct buffer *out)
{
	const struct acl *acl = CONTAINER_OF(field, struct acl, declared);
	struct buffer text = { 0 };

	FOR_EACH_IN(struct user *, user, &acl->users) {
		text.len = 0;
		user_describe(*user, &text);
		if (!*acl->path &&
		    (*user != acl->default_user || !is_as_by_default(acl, buffer_span(&text))))
			format_line(buffer_span(&text), out);
	}
	buffer_free(&text);
}

static bool has_file(struct call *call)
{
	if (!*acl_of(call->node)->path)
		reply_error(call,
			    "ERR This Redis instance is not configured to use an ACL file. You may "
			    "want to specify users via the ACL SETUSER command and then issue a "
			    "CONFIG REWRITE (assuming you have a Redis configuration file set) in "
			    "order to store users in the Redis configuration.");
	return !call_failed(call);
}

static int load_file(struct errand *errand)
{
	return load_text(errand->subject, &errand->text);
}

static void finish_load(struct call *call, const struct errand *errand)
{
	struct acl *acl = acl_of(call->node);
	struct buffer users = { 0 }, error = { 0 };

	if (!call_enter_open_mode(call))
		return;
	if (read_users(acl, errand->status, buffer_span(&errand->text), &users, &error)) {
		reply_error(call,
			    "ERR %s. WARNING: ACL errors detected, no change to the previously "
			    "active ACL rules was performed",
			    error.data);
	} else if (call_take_node(call, CMD_FREEZE)) {
		struct buffer old = acl->users;

		login_review(call, &users);
		acl->users = users;
		acl->default_user = users_find(&users, SPAN(DEFAULT_USER));
		users = old;
		reply_ok(call);
	}
	users_free(&users);
	buffer_free(&error);
}

static void acl_load(struct call *call)
{
	if (has_file(call))
		errand_run(call, (struct errand){ load_file, finish_load, acl_of(call->node) });
}

static int save_file(struct errand *errand)
{
	return config_text_save(errand->subject, buffer_span(&errand->text));
}

static void finish_save(struct call *call, const struct errand *errand)
{
	if (errand->status)
		reply_error(call, "ERR There was an error trying to save the ACLs: %s",
			    strerror(-errand->status));
	else
		reply_ok(call);
}

static void acl_save(struct call *call)
{
	const struct acl *acl = acl_of(call->node);
	struct errand errand = { save_file, finish_save, acl->path };

	if (!has_file(call))
		return;
	FOR_EACH_IN(struct user *, user, &acl->users) {
		user_describe(*user, &errand.text);
		buffer_printf(&errand.text, "\n");
	}
	errand_run(call, errand);
}

/* The token puts saves in order, so the file ends up with the latest users. */
const struct command acl_file_commands[] = {
	{ "acl|load", acl_load, .arity = 2, .flags = CMD_ACL | CMD_ADMIN | CMD_OPEN,
	  .summary = "Replaces all users with those in the ACL file, if all of it is valid." },
	{ "acl|save", acl_save, .arity = 2, .flags = CMD_ACL | CMD_ADMIN | CMD_OPEN,
	  .summary = "Writes all users to the ACL file.", .tips = TIPS_ALL_NODES },
	{ 0 },
};
