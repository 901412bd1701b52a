#include "session/view/node.h"

#include <time.h>

#include "base/text.h"

/* The coarsest times of any file system. */
#define TICK_SECONDS 2

bool file_is_recent(struct timespec when)
{
	return when.tv_sec + TICK_SECONDS >= time(NULL);
}

struct file_stamp file_stamp_of(const struct stat *st)
{
	return (struct file_stamp){ st->st_ctim, st->st_mtim, st->st_ino, (uint64_t)st->st_size };
}

static bool is_same_time(struct timespec one, struct timespec other)
{
	return one.tv_sec == other.tv_sec && one.tv_nsec == other.tv_nsec;
}

bool file_stamp_matches(const struct file_stamp *stamp, const struct stat *st)
{
	return st->st_mode && is_same_time(stamp->ctime, st->st_ctim) &&
	       is_same_time(stamp->mtime, st->st_mtim) && stamp->inode == st->st_ino &&
	       stamp->size == (uint64_t)st->st_size;
}

/* The position of the first child that does not sort before name. */
static size_t position_of(const struct node *parent, const char *name)
{
	size_t low = 0;

	for (size_t high = parent->child_count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(parent->children[middle]->name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct node *node_child(const struct node *parent, const char *name)
{
	size_t at = parent ? position_of(parent, name) : 0;

	if (!parent || at == parent->child_count || !streq(parent->children[at]->name, name))
		return NULL;
	return parent->children[at];
}

struct node *node_find(struct node *top, const char *relative_path)
{
	auto_free char *copy = xstrdup(relative_path);
	char *rest = *copy ? copy : NULL;

	while (top && rest)
		top = node_child(top, strsep(&rest, "/"));
	return top;
}

struct node *node_add(struct node *parent, const char *name)
{
	size_t at = position_of(parent, name);
	size_t count = parent->child_count;

	if (at < count && streq(parent->children[at]->name, name))
		return parent->children[at];

	struct node *node = xmalloc(sizeof(*node));

	*node = (struct node){ .name = xstrdup(name), .parent = parent };
	/* The array doubles whenever its length reaches a power of two. */
	if ((count & (count - 1)) == 0)
		parent->children =
			xreallocarray(parent->children, 2 * count + 1, sizeof(struct node *));
	memmove(&parent->children[at + 1], &parent->children[at],
	        (count - at) * sizeof(struct node *));
	parent->children[at] = node;
	parent->child_count++;
	return node;
}

static void free_tree(struct node *node)
{
	for (size_t i = 0; i < node->child_count; i++)
		free_tree(node->children[i]);
	free(node->children);
	free(node->name);
	free(node);
}

void node_remove(struct node *node)
{
	struct node *parent = node->parent;

	if (parent) {
		size_t at = position_of(parent, node->name);

		parent->child_count--;
		memmove(&parent->children[at], &parent->children[at + 1],
		        (parent->child_count - at) * sizeof(struct node *));
	}
	free_tree(node);
}
