#include "ctl/log/tree.h"

#include <inttypes.h>
#include <stdio.h>

#include "audit/record.h"
#include "base/text.h"
#include "ctl/log/show.h"

#define TREE_BYTES_MAX (64UL << 20)
#define NODE_OVERHEAD 256
#define INDENT_MAX 40

struct tree_node {
	uint64_t pid;
	size_t parent;
	size_t first_child;
	size_t last_child;
	size_t next;
	int depth;
	char status[24];
	char *text;
};

static char *pid_key(const json_t *record, const char *field)
{
	return xasprintf("%" PRIu64, field_number(record, field));
}

static size_t find(const struct tree *tree, const json_t *record, const char *field)
{
	auto_free char *key = pid_key(record, field);

	return field_number(tree->latest, key);
}

static char *describe(const json_t *record)
{
	struct buf text = { 0 };

	show_field(&text, record, "argv");
	buf_add_str(&text, "  # ");
	show_field(&text, record, "path");
	if (json_is_false(json_object_get(record, "allowed"))) {
		buf_add_str(&text, ": ");
		show_field(&text, record, "rule");
	}
	return buf_take(&text);
}

static size_t add_node(struct tree *tree, struct tree_node node)
{
	if (tree->len == tree->capacity) {
		tree->capacity = 2 * tree->capacity + 16;
		tree->nodes = xreallocarray(tree->nodes, tree->capacity, sizeof(node));
	}
	tree->nodes[tree->len] = node;
	return tree->len++;
}

void tree_add_exec(struct tree *tree, const json_t *record)
{
	if (tree->bytes > TREE_BYTES_MAX) {
		tree->left_out++;
		return;
	}
	if (tree->len == 0) {
		add_node(tree, (struct tree_node){ .depth = -1 });
		tree->latest = json_object();
	}

	/* A program that took its process over from another goes below that one. */
	size_t replaced = find(tree, record, "pid");
	size_t above = replaced ?: find(tree, record, "ppid");
	size_t at = add_node(tree, (struct tree_node){ .pid = field_number(record, "pid"),
	                                               .parent = above,
	                                               .depth = tree->nodes[above].depth + 1,
	                                               .text = describe(record) });
	struct tree_node *parent = &tree->nodes[above];
	auto_free char *key = pid_key(record, "pid");

	if (json_is_false(json_object_get(record, "allowed")))
		strcpy(tree->nodes[at].status, "refused");
	if (replaced)
		strcpy(parent->status, "exec");
	*(parent->last_child ? &tree->nodes[parent->last_child].next : &parent->first_child) = at;
	parent->last_child = at;
	record_number(tree->latest, key, at);
	tree->bytes += strlen(tree->nodes[at].text) + NODE_OVERHEAD;
}

void tree_add_exit(struct tree *tree, const json_t *record)
{
	auto_free char *key = pid_key(record, "pid");
	size_t at = field_number(tree->latest, key);

	if (at && !tree->nodes[at].status[0])
		snprintf(tree->nodes[at].status, sizeof(tree->nodes[at].status), "%" PRIu64,
		         field_number(record, "status"));
	json_object_del(tree->latest, key);
}

static size_t following(const struct tree *tree, size_t at)
{
	if (tree->nodes[at].first_child)
		return tree->nodes[at].first_child;
	while (at && !tree->nodes[at].next)
		at = tree->nodes[at].parent;
	return tree->nodes[at].next;
}

void tree_flush(struct tree *tree, FILE *out)
{
	if (tree->len == 0)
		return;
	fprintf(out, "\n%7s  %-7s  %s\n", "pid", "status", "program");
	for (size_t at = following(tree, 0); at; at = following(tree, at)) {
		const struct tree_node *node = &tree->nodes[at];

		fprintf(out, "%7" PRIu64 "  %-7s  %*s%s\n", node->pid,
		        node->status[0] ? node->status : "-",
		        2 * (node->depth < INDENT_MAX ? node->depth : INDENT_MAX), "", node->text);
	}
	if (tree->left_out > 0)
		fprintf(out, "and %" PRIu64 " more, which --json shows\n", tree->left_out);
	for (size_t i = 0; i < tree->len; i++)
		free(tree->nodes[i].text);
	free(tree->nodes);
	json_decref(tree->latest);
	*tree = (struct tree){ 0 };
}
