/* The rules about commands, keys and channels. */
#include <ctype.h>

#include "commands/acl/rights.h"

#define RULE_UNKNOWN "Unknown command or category name in ACL"

void terms_add(struct buffer *terms, struct span text, uint32_t tag)
{
	*(struct term *)buffer_extend(terms, sizeof(struct term)) =
		(struct term){ { mem_strdup(text), text.len }, tag };
}

struct term *terms_find(const struct buffer *terms, struct span text)
{
	FOR_EACH_IN(struct term, term, terms)
		if (span_equal(term->text, text))
			return term;
	return NULL;
}

void terms_remove(struct buffer *terms, struct term *term)
{
	mem_free((char *)term->text.data);
	terms->len -= sizeof(*term);
	memmove(term, term + 1, terms->data + terms->len - (char *)term);
}

void terms_copy(struct buffer *to, const struct buffer *from)
{
	*to = (struct buffer){ 0 };
	FOR_EACH_IN(const struct term, term, from)
		terms_add(to, term->text, term->tag);
}

void terms_free(struct buffer *terms)
{
	FOR_EACH_IN(struct term, term, terms)
		mem_free((char *)term->text.data);
	buffer_free(terms);
	*terms = (struct buffer){ 0 };
}

struct span take_word(struct span *text)
{
	while (text->len && isspace((unsigned char)text->data[0]))
		*text = span_skip(*text, 1);

	struct span word = { text->data, 0 };

	while (word.len < text->len && !isspace((unsigned char)word.data[word.len]))
		word.len++;
	*text = span_skip(*text, word.len);
	return word;
}

bool has_space_or_zero(struct span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!text.data[i] || isspace((unsigned char)text.data[i]))
			return true;
	return false;
}

uint32_t category_named(struct span name)
{
	for (unsigned i = 0; i < CATEGORY_COUNT; i++)
		if (span_is(name, category_names[i]))
			return 1U << i;
	return 0;
}

static const char *add_pattern(struct buffer *patterns, struct span pattern, uint32_t permissions)
{
	struct term *known = terms_find(patterns, pattern);

	if (has_space_or_zero(pattern))
		return RULE_SYNTAX;
	if (known)
		known->tag |= permissions;
	else
		terms_add(patterns, pattern, permissions);
	return NULL;
}

/* "~pattern", or "%R~pattern" with R, W or both. */
static const char *add_keys(struct selector *selector, struct span rule)
{
	uint32_t permissions = rule.data[0] == '~' ? MAY_READ | MAY_WRITE : 0;
	size_t at = 0;

	if (selector->all_keys)
		return "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid "
		       "and does not have any effect. Try 'resetkeys' to start with an empty "
		       "list of patterns";
	while (rule.data[at] != '~' && ++at < rule.len && rule.data[at] != '~') {
		char letter = ascii_lower(rule.data[at]);
		uint32_t permission = letter == 'r' ? MAY_READ : letter == 'w' ? MAY_WRITE : 0;

		if (!permission || permissions & permission)
			return RULE_SYNTAX;
		permissions |= permission;
	}
	if (!permissions)
		return RULE_SYNTAX;
	return add_pattern(&selector->keys, span_skip(rule, MIN(at + 1, rule.len)), permissions);
}

static const char *add_channels(struct selector *selector, struct span pattern)
{
	if (selector->all_channels)
		return "Adding a pattern after the * pattern (or the 'allchannels' flag) is not "
		       "valid and does not have any effect. Try 'resetchannels' to start with an "
		       "empty list of channels";
	return add_pattern(&selector->channels, pattern, 0);
}

static void set_command(struct selector *selector, const struct command *command, bool allowed)
{
	struct term *arguments = (struct term *)selector->first_arguments.data;

	selector->allowed[command->id] = allowed;
	for (uint32_t i = 0; i < command->subcommand_count; i++)
		selector->allowed[command->subcommands[i].id] = allowed;
	for (size_t i = selector->first_arguments.len / sizeof(*arguments); i-- > 0;)
		if (arguments[i].tag == command->id)
			terms_remove(&selector->first_arguments, &arguments[i]);
}

static void set_all_commands(struct selector *selector, bool allowed)
{
	memset(selector->allowed, allowed, sizeof(selector->allowed));
	selector->from_all_commands = allowed;
	terms_free(&selector->rules);
	terms_free(&selector->first_arguments);
}

static const char *set_category(struct selector *selector, const struct command_table *commands,
				struct span name, bool allowed)
{
	uint32_t category = category_named(name);

	for (uint32_t id = 0; id < commands->count; id++)
		if (commands->commands[id].categories & category)
			set_command(selector, &commands->commands[id], allowed);
	return category ? NULL : RULE_UNKNOWN;
}

static const char *allow_first_argument(struct selector *selector,
					const struct command_table *commands, struct span name)
{
	const char *bar = memrchr(name.data, '|', name.len);
	const struct command *command =
		bar ? command_named(commands, (struct span){ name.data, bar - name.data }) : NULL;

	if (!command)
		return RULE_UNKNOWN;

	struct span argument = span_skip(name, bar + 1 - name.data);

	if (command->parent)
		return "Allowing first-arg of a subcommand is not supported";
	if (command->subcommand_count && argument.len)
		return RULE_UNKNOWN;
	if (!argument.len || has_space_or_zero(argument))
		return RULE_SYNTAX;
	FOR_EACH_IN(const struct term, known, &selector->first_arguments)
		if (known->tag == command->id && span_equal(known->text, argument))
			return NULL;
	terms_add(&selector->first_arguments, argument, command->id);
	return NULL;
}

/* Commands that only Redis has. A rule may name one, so that its ACL files load. */
static bool is_only_in_redis(struct span name)
{
	struct span names = SPAN(
		"arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems "
		"arlen armget armset arnext arop arring arscan arseek arset vadd vcard vdim vemb "
		"vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim "
		"module|load module|loadex module|unload");

	while (names.len)
		if (span_equal(take_word(&names), name))
			return true;
	return false;
}

/* A rule makes earlier ones about the same name, or its subcommands, needless. */
static void note_rule(struct selector *selector, struct span name, char sign)
{
	struct term *rules = (struct term *)selector->rules.data;

	for (size_t i = selector->rules.len / sizeof(*rules); i-- > 0;) {
		struct span old = rules[i].text;

		if (old.len > name.len && old.data[name.len] == '|')
			old.len = name.len;
		if (span_equal(old, name))
			terms_remove(&selector->rules, &rules[i]);
	}
	terms_add(&selector->rules, name, sign);
}

static const char *apply_command_rule(struct selector *selector,
				      const struct command_table *commands, struct span rule)
{
	char *lower = mem_strdup(rule);
	struct span name = { lower + 1, rule.len - 1 };
	bool allowed = rule.data[0] == '+';
	const char *error = NULL;

	for (size_t i = 0; i < rule.len; i++)
		lower[i] = ascii_lower(lower[i]);

	const struct command *command = command_named(commands, name);

	if (name.data[0] == '@')
		error = set_category(selector, commands, span_skip(name, 1), allowed);
	else if (command)
		set_command(selector, command, allowed);
	else if (!is_only_in_redis(name))
		error = allowed ? allow_first_argument(selector, commands, name) : RULE_UNKNOWN;
	if (!error)
		note_rule(selector, name, rule.data[0]);
	mem_free(lower);
	return error;
}

static bool apply_keyword(struct selector *selector, struct span rule)
{
	if (span_is(rule, "allkeys") || span_is(rule, "~*") || span_is(rule, "resetkeys")) {
		selector->all_keys = !span_is(rule, "resetkeys");
		terms_free(&selector->keys);
	} else if (span_is(rule, "allchannels") || span_is(rule, "&*") ||
		   span_is(rule, "resetchannels")) {
		selector->all_channels = !span_is(rule, "resetchannels");
		terms_free(&selector->channels);
	} else if (span_is(rule, "allcommands") || span_is(rule, "+@all")) {
		set_all_commands(selector, true);
	} else if (span_is(rule, "nocommands") || span_is(rule, "-@all")) {
		set_all_commands(selector, false);
	} else {
		return false;
	}
	return true;
}

const char *selector_apply(struct selector *selector, const struct command_table *commands,
			   struct span rule)
{
	if (apply_keyword(selector, rule))
		return NULL;
	switch (rule.data[0]) {
	case '~':
	case '%':
		return add_keys(selector, rule);
	case '&':
		return add_channels(selector, span_skip(rule, 1));
	case '+':
	case '-':
		return apply_command_rule(selector, commands, rule);
	default:
		return RULE_SYNTAX;
	}
}

void selector_copy(struct selector *to, const struct selector *from)
{
	*to = *from;
	terms_copy(&to->rules, &from->rules);
	terms_copy(&to->first_arguments, &from->first_arguments);
	terms_copy(&to->keys, &from->keys);
	terms_copy(&to->channels, &from->channels);
}

void selector_free(struct selector *selector)
{
	terms_free(&selector->rules);
	terms_free(&selector->first_arguments);
	terms_free(&selector->keys);
	terms_free(&selector->channels);
}

void selector_describe_keys(const struct selector *selector, struct buffer *out)
{
	static const char *const prefixes[] = {
		[MAY_READ] = "%R~", [MAY_WRITE] = "%W~", [MAY_READ | MAY_WRITE] = "~"
	};

	if (selector->all_keys)
		buffer_printf(out, " ~*");
	/* A plain "~*" would not be read back beside other patterns. */
	FOR_EACH_IN(const struct term, pattern, &selector->keys)
		buffer_printf(out, " %s%s",
			      pattern->tag == (MAY_READ | MAY_WRITE) &&
					      span_is(pattern->text, "*") &&
					      selector->keys.len > sizeof(*pattern)
				      ? "%RW~"
				      : prefixes[pattern->tag],
			      pattern->text.data);
}

void selector_describe_channels(const struct selector *selector, struct buffer *out)
{
	if (selector->all_channels)
		buffer_printf(out, " &*");
	FOR_EACH_IN(const struct term, pattern, &selector->channels)
		buffer_printf(out, " &%s", pattern->text.data);
}

void selector_describe_commands(const struct selector *selector, struct buffer *out)
{
	buffer_printf(out, " %c@all", selector->from_all_commands ? '+' : '-');
	FOR_EACH_IN(const struct term, rule, &selector->rules)
		buffer_printf(out, " %c%s", (char)rule->tag, rule->text.data);
}
