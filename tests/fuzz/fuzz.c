/* libFuzzer's entry points: they run the target that SHRIKE_FUZZ_TARGET names. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fuzz.h"

#define PIECE_MARK SPAN("\n=>")
#define OPEN_FOLDERS_MAX 4

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

static const struct fuzz_target *const targets[] = {
	&acl_target,	 &aof_target,	  &bus_target,	    &commands_target,
	&config_target,	 &frames_target,  &http_target,	    &ledger_target,
	&msgpack_target, &nodes_target,	  &rdb_target,	    &replication_target,
	&resp_target,	 &restore_target, &sentinel_target, &struct_target,
};

static const struct fuzz_target *target;
static struct buffer dictionary;

void fuzz_write_file(const char *path, struct span bytes)
{
	FILE *file = fopen(path, "w");

	ASSERT(file && fwrite(bytes.data, 1, bytes.len, file) == bytes.len && fclose(file) == 0);
}

static int remove_below(const char *path, UNUSED const struct stat *status, UNUSED int kind,
			struct FTW *place)
{
	return place->level ? remove(path) : 0;
}

void fuzz_empty_folder(void)
{
	ASSERT(nftw(".", remove_below, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS) == 0);
}

void fuzz_seed(struct span input)
{
	static unsigned count;
	char path[32];

	snprintf(path, sizeof(path), "../seeds/%u", count++);
	fuzz_write_file(path, input);
}

void fuzz_seed_buffer(struct buffer *input)
{
	fuzz_seed(buffer_span(input));
	buffer_free(input);
}

void fuzz_word(struct span word)
{
	buffer_printf(&dictionary, "\"");
	for (size_t i = 0; i < word.len; i++)
		buffer_printf(&dictionary, "\\x%02x", (uint8_t)word.data[i]);
	buffer_printf(&dictionary, "\"\n");
}

struct span fuzz_take_until(struct span *input, struct span separator)
{
	const char *end = memmem(input->data, input->len, separator.data, separator.len);
	struct span taken = { input->data, end ? (size_t)(end - input->data) : input->len };

	*input = span_skip(*input, taken.len + (end ? separator.len : 0));
	return taken;
}

bool piece_next(struct span *input, struct piece *piece)
{
	if (input->len == 0)
		return false;
	piece->options = input->data[0];
	*input = span_skip(*input, 1);
	piece->bytes = fuzz_take_until(input, PIECE_MARK);
	return true;
}

void piece_append(struct buffer *input, uint8_t options, struct span bytes)
{
	*(uint8_t *)buffer_extend(input, 1) = options;
	buffer_append(input, bytes);
	buffer_append(input, PIECE_MARK);
}

void fuzz_append_request(struct buffer *out, const struct span *argv, size_t argc)
{
	buffer_printf(out, "*%zu\r\n", argc);
	for (size_t i = 0; i < argc; i++) {
		buffer_printf(out, "$%zu\r\n", argv[i].len);
		buffer_append(out, argv[i]);
		buffer_append(out, SPAN("\r\n"));
	}
}

static void add_common_words(void)
{
	static const char *const numbers[] = {
		"-1",
		"2147483647",
		"-2147483648",
		"4294967296",
		"9223372036854775807",
		"-9223372036854775808",
		"18446744073709551615",
		"1e308",
		"-inf",
		"nan",
	};

	fuzz_word(PIECE_MARK);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		fuzz_word(span_of(numbers[i]));
}

/* Without a target it lists them. It makes seeds/, words and work/ in the present folder. */
int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
	const char *name = getenv("SHRIKE_FUZZ_TARGET");

	for (size_t i = 0; i < COUNT_OF(targets); i++) {
		if (!name)
			puts(targets[i]->name);
		else if (strcmp(targets[i]->name, name) == 0)
			target = targets[i];
	}
	if (!name)
		exit(EXIT_SUCCESS);
	if (!target)
		panic("there is no target named %s", name);
	ASSERT(mkdir("seeds", 0700) == 0 && mkdir("work", 0700) == 0 && chdir("work") == 0);
	logger_set_level(LOGGER_NOTHING);
	mem_thread_start(0);
	add_common_words();
	target->prepare();
	fuzz_write_file("../words", buffer_span(&dictionary));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	target->run((struct span){ (const char *)data, len });
	return 0;
}
