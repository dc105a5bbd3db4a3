/* libFuzzer's entry points: they run the target that SHRIKE_FUZZ_TARGET names. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/config.h"
#include "fuzz.h"

#define PIECE_MARK SPAN("\n=>")
#define OPEN_FOLDERS_MAX 4
#define SEED_PATH "../seeds/%u"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

static const struct fuzz_target *const targets[] = {
	&acl_target,	 &aof_target,	  &bus_target,	    &commands_target,
	&config_target,	 &frames_target,  &http_target,	    &ledger_target,
	&msgpack_target, &nodes_target,	  &rdb_target,	    &replication_target,
	&resp_target,	 &restore_target, &sentinel_target, &struct_target,
};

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

static const struct fuzz_target *target;
static struct buffer dictionary;
static unsigned seed_count;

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
	char path[32];

	snprintf(path, sizeof(path), SEED_PATH, seed_count++);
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
	fuzz_word(PIECE_MARK);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		fuzz_word(span_of(numbers[i]));
}

/* What becomes of one byte. */
enum damage {
	DAMAGE_CUT, /* the input ends before it */
	DAMAGE_CHANGE,
	DAMAGE_DROP,
	DAMAGE_NUMBER, /* one of `numbers` takes its place */
	DAMAGE_COUNT
};

static void seed_damaged(struct span input, struct random *random)
{
	enum damage damage = random_below(random, DAMAGE_COUNT);
	size_t place = random_below(random, input.len);
	struct buffer copy = { 0 };

	buffer_append(&copy, (struct span){ input.data, place });
	if (damage == DAMAGE_CHANGE)
		*(uint8_t *)buffer_extend(&copy, 1) = random_next(random);
	if (damage == DAMAGE_NUMBER)
		buffer_append(&copy, span_of(numbers[random_below(random, COUNT_OF(numbers))]));
	if (damage != DAMAGE_CUT)
		buffer_append(&copy, span_skip(input, place + 1));
	if (copy.len)
		fuzz_seed(buffer_span(&copy));
	buffer_free(&copy);
}

/*
 * Each copy is made from a seed or from an earlier copy. libFuzzer's own mutations follow coverage,
 * which varies with timing and addresses, so even with a fixed seed they differ from run to run.
 */
static void add_damaged_copies(uint64_t count)
{
	struct random random = { 1 };
	unsigned intact = seed_count;

	ASSERT(intact);
	while (seed_count < intact + count) {
		unsigned choices = random_below(&random, 2) ? intact : seed_count;
		struct buffer original = { 0 };
		char path[32];

		snprintf(path, sizeof(path), SEED_PATH, (unsigned)random_below(&random, choices));
		ASSERT(config_text_load(path, &original) == 0 && original.len);
		seed_damaged(buffer_span(&original), &random);
		buffer_free(&original);
	}
}

/*
 * Without a target it lists them. It makes seeds/, words and work/ in the present folder, and adds
 * SHRIKE_FUZZ_DAMAGED damaged copies to the seeds.
 */
int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
	const char *name = getenv("SHRIKE_FUZZ_TARGET"), *damaged = getenv("SHRIKE_FUZZ_DAMAGED");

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
	if (damaged)
		add_damaged_copies(strtoull(damaged, NULL, 10));
	fuzz_write_file("../words", buffer_span(&dictionary));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	target->run((struct span){ (const char *)data, len });
	return 0;
}
