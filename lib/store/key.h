/*
 * A handle on one key, present or not, through which its value is changed. The caller holds the
 * key's slot. Any change may move the entry: `entry` follows, but pointers into the old one, and
 * other handles on the same key, become invalid. New bytes must not come from the same entry.
 */
#pragma once

#include "store/entry.h"
#include "store/keyspace.h"

/* A longer string is kept as a blob, so that replies can refer to it. */
#define STRING_INLINE_BYTES_MAX (4 * KIB)

struct key {
	struct span name;
	uint64_t hash;	     /* hash_key(name) */
	struct entry *entry; /* NULL while the key is absent */
	struct shelf *shelf;
	struct census *census;
	struct keyspace *keyspace;
	uint32_t db;
	uint32_t access; /* for an entry that this handle creates */
	bool generation; /* likewise */
	bool was_absent; /* when a command opened it */
};

/*
 * A zeroed handle is a scratch value in no keyspace, on which everything here works: build a
 * result in one, then key_move() it into place or key_delete() it.
 */

/* Finds the entry, even one that has expired. */
static ALWAYS_INLINE void key_find(struct key *key, struct keyspace *keyspace, unsigned lcore,
				   unsigned db, struct span name, uint64_t hash)
{
	struct database *database = keyspace_database(keyspace, db);

	key->name = name;
	key->hash = hash;
	key->shelf = &database->shelves[hash_slot(hash)];
	key->census = &database->census[lcore];
	key->keyspace = keyspace;
	key->db = db;
	key->access = 0;
	key->generation = database->generation;
	key->was_absent = false;
	key->entry = table_find(&key->shelf->table, hash, name, entry_key);
}

/* These replace any value that the key has. `expiry_ms` may be EXPIRY_NONE or EXPIRY_KEEP. */

/* Returns `len` undefined bytes in the entry, for the caller to fill. */
char *key_set_inline(struct key *key, enum type type, size_t len, int64_t expiry_ms);
void key_set_object(struct key *key, enum type type, struct object *object, int64_t expiry_ms);
void key_set_string(struct key *key, struct span value, int64_t expiry_ms);
/* Takes over a reference to a long string. */
void key_set_blob(struct key *key, struct blob *blob, int64_t expiry_ms);
/* Returns a string's `len` undefined bytes, for the caller to fill. */
char *key_new_string(struct key *key, size_t len, int64_t expiry_ms);
/* Both take the expiry time along. key_move() leaves `from` absent. The keys differ. */
void key_move(struct key *to, struct key *from);
void key_copy(struct key *to, const struct key *from);

/* Returns a string's bytes for writing: its old ones, then zeroes up to `len`. Creates the key. */
char *key_edit_string(struct key *key, size_t len);

/* The rest need a key that is present. */

/* Resizes a FORM_INLINE value and returns it for writing. Bytes past the old end are undefined. */
char *key_resize(struct key *key, size_t len);
void key_set_expiry(struct key *key, int64_t expiry_ms);
/* No member of this FORM_OBJECT value expires before `due_ms`; EXPIRY_NONE if none will. */
void key_set_members_due(struct key *key, int64_t due_ms);
/* A large value is freed on a control thread. */
void key_delete(struct key *key);
