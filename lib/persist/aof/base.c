/* Writing a rewrite's base: an RDB image, or a RESTORE command for each key. */
#include "persist/aof/state.h"
#include "rdb/encode.h"
#include "script/script.h"

static struct aof *aof_of_image(struct image_save *image)
{
	return CONTAINER_OF(image, struct aof, rewrite.image);
}

static int mark_cut(struct aof *aof)
{
	struct log_point cut = log_end(aof_log(aof));

	/* At start-up the writer runs only once the data is whole. */
	if (persist_lacks_data(aof->node) && !persist_of(aof->node)->starting)
		return -ECANCELED;
	aof->rewrite.cut_db = cut.db;
	if (aof->attached)
		aof->rewrite.cut_position = cut.position;
	sem_post(&aof->alarm);
	return 0;
}

static int begin_image(struct image_save *image, UNUSED struct call *call)
{
	image_save_aux(image, "aof-base", SPAN("1"));
	return mark_cut(aof_of_image(image));
}

static int write_image(struct image_save *image, struct span bytes)
{
	return draft_append(&aof_of_image(image)->rewrite.draft, bytes);
}

static void end_image(struct image_save *image, int result)
{
	struct aof *aof = aof_of_image(image);

	aof->rewrite.result = result ? result : draft_sync(&aof->rewrite.draft);
	sem_post(&aof->alarm);
}

static struct image_save *image_of(struct snapshot *snapshot)
{
	return CONTAINER_OF(snapshot, struct image_save, snapshot);
}

static void append_command(struct buffer *out, const struct span *argv, uint32_t argc)
{
	buffer_printf(out, "*%u\r\n", argc);
	for (uint32_t i = 0; i < argc; i++) {
		buffer_printf(out, "$%zu\r\n", argv[i].len);
		buffer_append(out, argv[i]);
		buffer_append(out, SPAN("\r\n"));
	}
}

static void append_library(void *out, struct span source)
{
	append_command(out, (struct span[]){ SPAN("FUNCTION"), SPAN("LOAD"), source }, 3);
}

static int begin_commands(struct snapshot *snapshot, struct call *call, struct buffer *out)
{
	script_each_library(call->node, append_library, out);
	return mark_cut(aof_of_image(image_of(snapshot)));
}

static void append_select(UNUSED struct snapshot *snapshot, unsigned db, struct buffer *out)
{
	char digits[INTEGER_TEXT_MAX];

	append_command(out, (struct span[]){ SPAN("SELECT"), integer_text(digits, db) }, 2);
}

static void append_restore(UNUSED struct snapshot *snapshot, const struct entry *entry,
			   struct buffer *out)
{
	char digits[INTEGER_TEXT_MAX];
	struct buffer payload = { 0 };
	const char *cause;
	const struct rdb_encoder encoder = { &payload, rdb_version_for(rdb_traits_of(entry), false,
								       RDB_NEWEST, &cause) };

	rdb_encode_entry(&encoder, entry, false);
	rdb_seal_payload(&encoder);

	const struct span argv[] = { SPAN("RESTORE"), entry_key(entry),
				     integer_text(digits, entry_expiry_ms(entry)),
				     buffer_span(&payload), SPAN("ABSTTL") };

	append_command(out, argv, COUNT_OF(argv));
	buffer_free(&payload);
}

static int write_commands(struct snapshot *snapshot, struct span bytes)
{
	return write_image(image_of(snapshot), bytes);
}

static void end_commands(struct snapshot *snapshot, int result)
{
	end_image(image_of(snapshot), result);
}

void aof_request_base(struct aof *aof)
{
	static const struct image_save_ops image_ops = { begin_image, write_image, end_image };
	static const struct snapshot_ops command_ops = { begin_commands, append_select,
							 append_restore, write_commands,
							 end_commands };
	struct rewrite *rewrite = &aof->rewrite;

	rewrite->result = -EINPROGRESS;
	if (rewrite->as_image)
		image_save_request(aof->node, &rewrite->image, &image_ops);
	else
		snapshot_request(aof->node, &rewrite->image.snapshot, &command_ops);
}
