#include "work/apply/rewrite.h"

#include "base/text.h"

/* The index commands want a working tree, and look at none of it. */
#define UNUSED_WORK_TREE "/tmp"

struct rewriter {
	const struct commits *commits;
	struct strv names; /* The counterpart of each of commits->new, so far. */
	struct buf paths;  /* commits->left_out, each with a NUL. */
};

struct commit {
	char *tree;
	struct strv parents; /* Their counterparts. */
	bool has_new_parent;
	struct buf rest; /* The other headers but for signatures, and the message. */
};

static void commit_free(struct commit *commit)
{
	free(commit->tree);
	strv_free(&commit->parents);
	buf_free(&commit->rest);
}

static const char *counterpart(const struct rewriter *self, const char *name)
{
	for (size_t i = self->names.len; i-- > 0;)
		if (streq(self->commits->new.items[i], name))
			return self->names.items[i];
	return name;
}

/* Git has checked the text, so the headers hold no NUL and each ends with a newline. */
static void parse_commit(const struct rewriter *self, const struct buf *text, struct commit *commit)
{
	const char *next = buf_str(text);
	bool in_signature = false;

	for (const char *end; (end = strchr(next, '\n')) && end != next; next = end + 1) {
		auto_free char *line = xstrndup(next, (size_t)(end - next));
		const char *parent = commit->rest.len ? NULL : text_after(line, "parent ");

		if (*line != ' ')
			in_signature = text_after(line, "gpgsig") || text_after(line, "mergetag ");
		if (!commit->tree) {
			commit->tree = xstrdup(text_after(line, "tree ") ?: "");
		} else if (parent) {
			strv_add(&commit->parents, counterpart(self, parent));
			commit->has_new_parent |= !streq(parent, counterpart(self, parent));
		} else if (!in_signature) {
			buf_printf(&commit->rest, "%s\n", line);
		}
	}
	buf_add(&commit->rest, next, text->len - (size_t)(next - buf_str(text)));
}

/* What the commit would hold if it had changed nothing. */
static int find_unchanged_tree(const struct rewriter *self, const struct strv *parents,
                               char **ret_tree, struct error *err)
{
	if (parents->len == 0)
		return commits_git(self->commits,
		                   (struct git_command){ .args = GIT_ARGS("mktree") }, ret_tree,
		                   err);
	if (parents->len > 2)
		return error_msg(err, "hidden or denied paths cannot be left out of commits that "
		                      "include a merge of more than two branches");
	return commits_git(self->commits,
	                   (struct git_command){ .args = GIT_ARGS("merge-tree", "--write-tree",
	                                                          "--allow-unrelated-histories",
	                                                          parents->items[0],
	                                                          parents->items[parents->len - 1]),
	                                         .status_max = 1 },
	                   ret_tree, err);
}

static int rewrite_tree(const struct rewriter *self, const struct commit *commit, char **ret_tree,
                        struct error *err)
{
	auto_free char *unchanged = NULL;

	TRY(find_unchanged_tree(self, &commit->parents, &unchanged, err));
	TRY(commits_git(self->commits,
	                (struct git_command){ .args = GIT_ARGS("read-tree", commit->tree) }, NULL,
	                err));
	TRY(commits_git(
		self->commits,
		(struct git_command){ .args = GIT_ARGS("--literal-pathspecs", "reset", "-q",
	                                               "--no-refresh", "--pathspec-from-file=-",
	                                               "--pathspec-file-nul", unchanged),
	                              .work_tree = UNUSED_WORK_TREE,
	                              .input = buf_bytes(&self->paths) },
		NULL, err));
	return commits_git(self->commits, (struct git_command){ .args = GIT_ARGS("write-tree") },
	                   ret_tree, err);
}

static int write_commit(const struct rewriter *self, const struct commit *commit, const char *tree,
                        char **ret_name, struct error *err)
{
	auto_buf struct buf text = { 0 };

	buf_printf(&text, "tree %s\n", tree);
	for (size_t i = 0; i < commit->parents.len; i++)
		buf_printf(&text, "parent %s\n", commit->parents.items[i]);
	buf_add(&text, commit->rest.data, commit->rest.len);
	return commits_git(self->commits,
	                   (struct git_command){
				   .args = GIT_ARGS("hash-object", "-w", "-t", "commit", "--stdin"),
				   .input = buf_bytes(&text) },
	                   ret_name, err);
}

static int rewrite_commit(struct rewriter *self, const char *name, struct error *err)
{
	__attribute__((cleanup(commit_free))) struct commit commit = { 0 };
	auto_buf struct buf text = { 0 };
	auto_free char *tree = NULL;
	auto_free char *new_name = NULL;

	TRY(commits_git(self->commits,
	                (struct git_command){ .args = GIT_ARGS("cat-file", "commit", name),
	                                      .output = &text },
	                NULL, err));
	parse_commit(self, &text, &commit);
	TRY(rewrite_tree(self, &commit, &tree, err));
	if (commit.has_new_parent || !streq(tree, commit.tree ?: ""))
		TRY(write_commit(self, &commit, tree, &new_name, err));
	strv_add(&self->names, new_name ?: name);
	return 0;
}

static void rewriter_free(struct rewriter *self)
{
	strv_free(&self->names);
	buf_free(&self->paths);
}

int rewrite_commits(const struct commits *commits, struct strv *tips, struct error *err)
{
	__attribute__((cleanup(rewriter_free))) struct rewriter self = { .commits = commits };

	for (char **path = commits->left_out.items; *path; path++)
		buf_add(&self.paths, *path, strlen(*path) + 1);
	for (size_t i = 0; i < commits->new.len; i++)
		TRY(rewrite_commit(&self, commits->new.items[i], err));
	for (size_t i = 0; i < tips->len; i++) {
		auto_free char *old = tips->items[i];

		tips->items[i] = xstrdup(counterpart(&self, old));
	}
	return 0;
}
