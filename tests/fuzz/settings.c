/* The config file and the ACL file. */
#include "commands/acl/users.h"
#include "subject.h"

#define CONFIG_FILE "fuzzed.conf"
#define ACL_FILE "fuzzed.acl"
#define USER_LINE                                                                        \
	"user a on >secret ~a:* %R~b &c* -@all +@read +client|list (+set ~c nocommands " \
	"+select|0)\n"

static void seed_setting(UNUSED void *context, struct span name, struct span value)
{
	struct buffer line = { 0 };

	fuzz_word(name);
	buffer_printf(&line, "%.*s %.*s\n", SPAN_ARGS(name, KIB),
		      SPAN_ARGS(value.len ? value : SPAN("\"\""), KIB));
	fuzz_seed_buffer(&line);
}

static void prepare_config(void)
{
	struct engine *engine = engine_create();

	config_match(engine_node(engine)->config, &SPAN("*"), 1, seed_setting, NULL);
	engine_destroy(engine);
	fuzz_seed(SPAN(USER_LINE "rename-command get fetch\r\n# a comment\nsentinel myid a\n"));
	fuzz_seed(SPAN("\xef\xbb\xbfMAXMEMORY\t'1GB'\ninclude " CONFIG_FILE));
}

static bool includes_another_folder(struct span text)
{
	bool does = false;

	for (struct config_line line; !does && config_text_next(&text, &line);) {
		uint32_t count;
		struct span *words = resp_split_line(line.content, &count);

		does = words && count > 1 && span_is(words[0], "include") &&
		       memchr(words[1].data, '/', words[1].len);
		mem_free(words);
	}
	return does;
}

/* Reads the file and, if it is sound, rewrites it. */
static bool read_and_rewrite(struct buffer *error)
{
	struct engine *engine = engine_create();
	struct config *config = engine_node(engine)->config;
	bool is_sound = config_read_file(config, CONFIG_FILE, error) == 0;

	ASSERT(is_sound ? config_draft_save(config_draft(config), error) == 0 : error->len > 0);
	engine_destroy(engine);
	return is_sound;
}

static void run_config(struct span input)
{
	struct buffer error = { 0 };

	if (includes_another_folder(input))
		return;
	fuzz_write_file(CONFIG_FILE, input);
	if (read_and_rewrite(&error) && !read_and_rewrite(&error))
		panic("a rewritten file is refused: %s", error.data);
	buffer_free(&error);
}

static void prepare_acl(void)
{
	fuzz_write_file(ACL_FILE, SPAN(""));
	subject_start_for_good("aclfile " ACL_FILE);
	for (int i = 0; i < CATEGORY_COUNT; i++)
		fuzz_word(span_of(category_names[i]));
	fuzz_seed(SPAN(USER_LINE));
	fuzz_seed(
		SPAN("user default reset nopass allkeys allchannels allcommands clearselectors\r\n"
		     "user b off resetpass resetkeys resetchannels >a <a sanitize-payload"));
}

static void run_acl(struct span input)
{
	struct buffer users = { 0 }, error = { 0 };

	fuzz_write_file(ACL_FILE, input);
	ASSERT(users_load(acl_of(subject.node), &users, &error) == 0 || error.len);
	users_free(&users);
	buffer_free(&error);
}

const struct fuzz_target config_target = { "config", prepare_config, run_config };
const struct fuzz_target acl_target = { "acl", prepare_acl, run_acl };
