/* Lists of users. */
#include "commands/acl/users.h"

/* Where the name is, or would go. */
static size_t place_of(const struct buffer *users, struct span name)
{
	struct user *const *list = (void *)users->data;
	size_t low = 0, high = users->len / sizeof(struct user *);

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (span_compare(list[middle]->name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low * sizeof(struct user *);
}

struct user *users_find(const struct buffer *users, struct span name)
{
	size_t place = place_of(users, name);
	struct user *user = place < users->len ? *(struct user **)(users->data + place) : NULL;

	return user && span_equal(user->name, name) ? user : NULL;
}

static void insert(struct buffer *users, struct user *user)
{
	size_t place = place_of(users, user->name), later = users->len - place;

	buffer_extend(users, sizeof(struct user *));

	struct user **at = (struct user **)(users->data + place);

	memmove(at + 1, at, later);
	*at = user;
}

struct user *users_add(struct buffer *users, struct span name, struct rights rights)
{
	struct user *user = mem_alloc(sizeof(*user));

	*user = (struct user){ { mem_strdup(name), name.len }, rights };
	insert(users, user);
	return user;
}

void users_move(struct buffer *users, struct span name, struct buffer *to)
{
	if (!users_find(users, name))
		return;

	size_t place = place_of(users, name);
	struct user **at = (struct user **)(users->data + place);

	insert(to, *at);
	users->len -= sizeof(struct user *);
	memmove(at, at + 1, users->len - place);
}

void users_free(struct buffer *users)
{
	FOR_EACH_IN(struct user *, user, users) {
		rights_free(&(*user)->rights);
		mem_free((char *)(*user)->name.data);
		mem_free(*user);
	}
	buffer_free(users);
}

const char *user_check_name(struct span name)
{
	if (!name.len)
		return "Usernames can't be empty";
	return has_space_or_zero(name) ? "Usernames can't contain spaces or null characters" : NULL;
}

void user_describe(const struct user *user, struct buffer *out)
{
	buffer_printf(out, "user %s", user->name.data);
	rights_describe(&user->rights, out);
}
