#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/config.h"
#include "unit.h"

#define UNUSABLE_PORT 13

struct sample {
	bool enabled;
	int64_t port, memory, rate;
	int mode;
	char *save_rules, *password, *folder;
	struct buffer hosts, users;
	int64_t applied_port;
	unsigned applies;
};

static struct sample sample;
static struct config *config;
static struct buffer error;
static char folder[64];

static int apply_port(void *context, struct buffer *reason)
{
	struct sample *owner = context;

	owner->applies++;
	if (owner->port == UNUSABLE_PORT)
		return config_refuse(reason, "in use");
	owner->applied_port = owner->port;
	return 0;
}

static void append_words(struct buffer *out, const struct span *words, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		buffer_append(out, i ? SPAN(" ") : SPAN(""));
		config_append_word(out, words[i]);
	}
}

static int parse_hosts(void *field, const struct span *words, uint32_t count,
		       UNUSED struct buffer *reason)
{
	((struct buffer *)field)->len = 0;
	append_words(field, words, count);
	return 0;
}

static int parse_user(void *field, const struct span *words, uint32_t count,
		      UNUSED struct buffer *reason)
{
	append_words(field, words, count);
	buffer_append(field, SPAN("\n"));
	return 0;
}

static void format_buffer(const void *field, struct buffer *out)
{
	buffer_append(out, buffer_span(field));
}

static void release_buffer(void *field)
{
	buffer_free(field);
}

static const char *const modes[] = { "fast", "safe", NULL };

#define SETTINGS_OWNER struct sample
static const struct setting rows[] = {
	SETTING_BOOL("enabled", enabled, .initial = true, .flags = SETTING_STARTUP_ONLY),
	SETTING_INT("port", port, .initial = 6379, .max = 65535, .apply = apply_port),
	SETTING_INT("rate", rate, .initial = 3),
	SETTING_BYTES("memory", memory, .alias = "old-memory", .apply = apply_port),
	SETTING_ENUM("mode", mode, .choices = modes, .initial = 1),
	SETTING_TEXT("save", save_rules),
	SETTING_TEXT("password", password, .flags = SETTING_SECRET),
	SETTING_TEXT("folder", folder, .initial_text = ".", .flags = SETTING_PROTECTED),
	SETTING_CUSTOM("hosts", hosts, .initial_text = "a b", .parse = parse_hosts,
		       .format = format_buffer, .release = release_buffer),
	SETTING_REPEATED("user", users, .parse = parse_user, .format = format_buffer,
			 .release = release_buffer),
	{ 0 },
};

static void restart(void)
{
	if (config)
		config_destroy(config);
	sample = (struct sample){ 0 };
	config = config_create(&sample);
	config_add(config, rows, &sample);
	error.len = 0;
}

static int enter_folder(UNUSED void **state)
{
	snprintf(folder, sizeof(folder), "/tmp/shrike-config-XXXXXX");
	restart();
	return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_path(const char *path, UNUSED const struct stat *status, UNUSED int type,
		       UNUSED struct FTW *walk)
{
	return remove(path);
}

static int leave_folder(UNUSED void **state)
{
	buffer_free(&error);
	return nftw(folder, remove_path, 4, FTW_DEPTH | FTW_PHYS);
}

static void save(const char *path, struct span text)
{
	FILE *file = fopen(path, "w");

	assert_int_equal(fwrite(text.data, 1, text.len, file), text.len);
	assert_int_equal(fclose(file), 0);
}

static void assert_file_holds(const char *path, const char *expected)
{
	char text[KIB] = "";
	FILE *file = fopen(path, "r");

	assert_true(fread(text, 1, sizeof(text) - 1, file) > 0);
	assert_int_equal(fclose(file), 0);
	assert_string_equal(text, expected);
}

static int reload(void)
{
	restart();
	return config_read_file(config, "a.conf", &error);
}

static int load(struct span text)
{
	save("a.conf", text);
	return reload();
}

#define SET(...)                                                  \
	(error.len = 0,                                           \
	 config_set(config, (const struct span[]){ __VA_ARGS__ }, \
		    COUNT_OF(((const struct span[]){ __VA_ARGS__ })), false, &error))

static void a_file_reads_the_same_however_it_was_saved(UNUSED void **state)
{
	static const char *const files[] = {
		"port 7\nmemory 1gb\nmode fast\npassword \"a b\"\nhosts x y\n",
		"\xef\xbb\xbfport 7\r\nmemory 1GB\r\n\r\nmode fast\r\npassword 'a b'\r\nhosts x y",
		"port 7\rold-memory 1024Mb\rmode fast\rpassword \"a\\x20b\"\rhosts \"x y\"\r",
		" # it's\n\tPORT\t7 \nMemory  1gB\nMODE FAST\npassword \"a b\"\nhosts x\ty\n",
	};

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		assert_int_equal(load(span_of(files[i])), 0);
		assert_true(sample.enabled);
		assert_int_equal(sample.port, 7);
		assert_int_equal(sample.memory, GIB);
		assert_int_equal(sample.mode, 0);
		assert_string_equal(sample.password, "a b");
		assert_span_equal(buffer_span(&sample.hosts), SPAN("x y"));
		assert_int_equal(sample.applies, 0);
	}
}

static void a_mistake_names_its_file_and_line(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "\r\n# c\r\nprot 1", "a.conf:3: prot: no such setting" },
		{ "port 65536", "a.conf:1: port: argument must be between 0 and 65535 inclusive" },
		{ "port 1 # why", "a.conf:1: port: a comment needs a line of its own" },
		{ "port", "a.conf:1: port: wrong number of arguments" },
		{ "memory 9999999999gb", "a.conf:1: memory: argument must be a memory value" },
		{ "password \"secret", "a.conf:1: unbalanced quotes" },
		{ "\"a\\nb\" 1", "a.conf:1: \"a\\nb\": no such setting" },
		{ "\ninclude b", "a.conf:2: cannot read b: No such file or directory" },
		{ "include a.conf",
		  "a.conf:1: include: nested too deeply; does a file include itself?" },
		{ "socket-mark-id 1",
		  "a.conf:1: socket-mark-id: Shrike supports only 'socket-mark-id 0'" },
		{ "loadmodule x", "a.conf:1: loadmodule: Shrike does not support this directive" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_not_equal(load(span_of(cases[i][0])), 0);
		assert_string_equal(error.data, cases[i][1]);
	}
	assert_int_not_equal(load(SPAN("\xff\xfe#\0 \0\n\0")), 0);
	assert_non_null(strstr(error.data, "UTF-16"));
}

static void flags_override_the_file_and_what_it_includes(UNUSED void **state)
{
	char *arguments[] = { "a.conf", "--password", "--x \"",	  "--save", "--hosts",
			      "p",	"q",	      "--rate 9", "--port", "3" };

	save("1.part", SPAN("memory 1k\nport 1\n"));
	save("2.part", SPAN("memory 2k\n"));
	save("a.conf", SPAN("include *.part\ninclude *.none\nport 2\n"));
	assert_int_equal(config_read_arguments(config, COUNT_OF(arguments), arguments, &error), 0);
	assert_int_equal(sample.memory, 2000);
	assert_int_equal(sample.port, 3);
	assert_int_equal(sample.rate, 9);
	assert_string_equal(sample.password, "--x \"");
	assert_span_equal(buffer_span(&sample.hosts), SPAN("p q"));
}

static void set_changes_everything_or_nothing(UNUSED void **state)
{
	assert_int_equal(SET(SPAN("port"), SPAN("1"), SPAN("memory"), SPAN("5")), 0);
	assert_int_equal(sample.applies, 1);
	assert_int_equal(SET(SPAN("port"), SPAN("1")), 0);
	assert_int_equal(sample.applies, 1);

	assert_int_not_equal(SET(SPAN("password"), SPAN("p"), SPAN("mode"), SPAN("x")), 0);
	assert_int_not_equal(SET(SPAN("hosts"), SPAN("h"), SPAN("port"), SPAN("13")), 0);
	assert_string_equal(error.data,
			    "CONFIG SET failed (possibly related to argument 'port') - in use");
	assert_int_not_equal(SET(SPAN("memory"), SPAN("1"), SPAN("old-memory"), SPAN("2")), 0);
	assert_int_not_equal(SET(SPAN("enabled"), SPAN("no")), 0);
	assert_int_not_equal(SET(SPAN("folder"), SPAN("/")), 0);
	assert_int_not_equal(SET(SPAN("password"), SPAN("a\0b")), 0);
	assert_int_equal(SET(SPAN("user"), SPAN("u")), -ENOENT);

	assert_string_equal(sample.password, "");
	assert_string_equal(sample.folder, ".");
	assert_span_equal(buffer_span(&sample.hosts), SPAN("a b"));
	assert_true(sample.enabled);
	assert_int_equal(sample.memory, 5);
	assert_int_equal(sample.port, 1);
	assert_int_equal(sample.applied_port, 1);
}

static void list_pair(void *context, struct span name, struct span value)
{
	buffer_printf(context, "%.*s=%.*s;", SPAN_ARGS(name, KIB), SPAN_ARGS(value, KIB));
}

static void get_answers_once_for_each_name(UNUSED void **state)
{
	const struct span patterns[] = { SPAN("*-memory"), SPAN("rat?"), SPAN("rate"),
					 SPAN("user") };
	struct buffer pairs = { 0 };

	assert_int_equal(config_match(config, patterns, COUNT_OF(patterns), list_pair, &pairs), 2);
	assert_string_equal(pairs.data, "rate=3;old-memory=0;");
	buffer_free(&pairs);
}

static void rewrite_keeps_what_is_still_right(UNUSED void **state)
{
	struct stat status;

	save("real.conf",
	     SPAN("# top\r\nMEMORY 1gb\r\nport 1\r\nuser a\r\nport 2\r\nuser b\r\n# end"));
	assert_int_equal(chmod("real.conf", 0640), 0);
	assert_int_equal(symlink("real.conf", "a.conf"), 0);
	assert_int_equal(reload(), 0);
	assert_int_equal(SET(SPAN("port"), SPAN("3"), SPAN("hosts"), SPAN("x y")), 0);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(config_draft_save(config_draft(config), &error), 0);
		assert_file_holds("real.conf",
				  "# top\r\nMEMORY 1gb\r\nport 3\r\nuser a\r\nuser b\r\n"
				  "# end\r\n# Generated by CONFIG REWRITE\r\nhosts x y\r\n");
	}
	assert_int_equal(stat("real.conf", &status), 0);
	assert_int_equal(status.st_mode & 0777, 0640);
}

static void rewrite_outranks_an_included_file(UNUSED void **state)
{
	save("b.conf", SPAN("port 2\n"));
	assert_int_equal(load(SPAN("port 1\ninclude b.conf\n")), 0);
	assert_int_equal(SET(SPAN("port"), SPAN("6379")), 0);
	assert_int_equal(config_draft_save(config_draft(config), &error), 0);
	assert_int_equal(reload(), 0);
	assert_int_equal(sample.port, 6379);
}

static void rewrite_round_trips_any_bytes(UNUSED void **state)
{
	struct buffer hosts = { 0 };
	char bytes[256] = "";

	for (int i = 1; i < 256; i++)
		bytes[i - 1] = (char)i;
	const char *const texts[] = { bytes, "", " ", "#", "\\", "\\x41", "'", "x\nport 1" };

	assert_int_equal(load(SPAN("")), 0);
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		hosts.len = 0;
		config_append_word(&hosts, span_of(texts[i]));
		assert_int_equal(SET(SPAN("password"), span_of(texts[i]), SPAN("hosts"),
				     buffer_span(&hosts)),
				 0);
		assert_int_equal(config_draft_save(config_draft(config), &error), 0);
		assert_int_equal(reload(), 0);
		assert_string_equal(sample.password, texts[i]);
		assert_span_equal(buffer_span(&sample.hosts), buffer_span(&hosts));
		assert_int_equal(sample.port, 6379);
	}
	buffer_free(&hosts);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_folder, leave_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_file_reads_the_same_however_it_was_saved),
		TEST(a_mistake_names_its_file_and_line),
		TEST(flags_override_the_file_and_what_it_includes),
		TEST(set_changes_everything_or_nothing),
		TEST(get_answers_once_for_each_name),
		TEST(rewrite_keeps_what_is_still_right),
		TEST(rewrite_outranks_an_included_file),
		TEST(rewrite_round_trips_any_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
