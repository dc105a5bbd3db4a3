#include "commands/defrag/pass.h"

#include "base/cell.h"

#define SLOTS_PER_STEP 256

static void *compact_entry(void *context, void *item)
{
	struct defrag_pass *pass = context;
	const struct entry *entry = item;

	if (entry->form == FORM_OBJECT) {
		struct span name = entry_key(entry);

		buffer_append(&pass->names, name);
		store_u64(buffer_extend(&pass->names, sizeof(uint64_t)), name.len);
	}
	return cell_compact(item, entry_size(entry));
}

/* By name, since the key may have been changed or deleted since the last step. */
static void compact_members(struct defrag_pass *pass, const struct shelf *shelf, uint64_t *moves)
{
	const char *end = pass->names.data + pass->names.len - sizeof(uint64_t);
	struct span name = { end - load_u64(end), load_u64(end) };
	const struct entry *entry = table_find(&shelf->table, hash_key(name), name, entry_key);
	struct object *object = entry && entry->form == FORM_OBJECT ? entry_object(entry) : NULL;

	pass->member_cursor = object ? object->ops->compact(object, pass->member_cursor, moves) : 0;
	if (pass->member_cursor == 0)
		pass->names.len = name.data - pass->names.data;
}

/* Returns whether the shelf needs more steps. */
static bool compact_part(struct defrag_pass *pass, struct shelf *shelf)
{
	uint64_t moves = 0;

	if (pass->names.len) {
		compact_members(pass, shelf, &moves);
	} else {
		pass->cursor =
			table_relocate(&shelf->table, pass->cursor, compact_entry, pass, &moves);
	}
	counter_add(&pass->moves, moves);
	return pass->cursor || pass->names.len;
}

static void leave_shelf(struct defrag_pass *pass)
{
	buffer_free(&pass->names);
	pass->cursor = pass->member_cursor = 0;
	pass->slot++;
}

bool defrag_pass_step(struct defrag_pass *pass, struct worker *worker)
{
	const struct node *node = worker->node;
	struct database *database = keyspace_peek(node->keyspace, pass->db);

	for (int i = 0; database && i < SLOTS_PER_STEP && pass->slot < SLOT_COUNT; i++) {
		struct shelf *shelf = &database->shelves[pass->slot];

		if (node->slots[pass->slot].owner != worker->index || !shelf_glance(shelf).count) {
			leave_shelf(pass);
			continue;
		}

		struct call call = call_begin(worker);

		if (call_try_take(&call, pass->slot) && !compact_part(pass, shelf))
			leave_shelf(pass);
		call_end(&call);
		return true;
	}
	if (database && pass->slot < SLOT_COUNT)
		return true;
	leave_shelf(pass);
	pass->slot = 0;
	pass->db = (pass->db + 1) % node->keyspace->database_count;
	return pass->db != 0;
}
