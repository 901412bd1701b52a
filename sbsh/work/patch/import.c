/* Gives git the two sides of a patch, in the form in which `git apply` will meet them. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/text.h"
#include "work/patch/parts.h"
#include "work/rules.h"

#define ATTRIBUTES_TREE GIT_SCRATCH "/attributes"
#define LFS_HEADER "version https://git-lfs.github.com/spec/v1\n"
#define LFS_POINTER_BYTES_MAX 1024

/* The names of the attributes files that bear on the patch, from the repository's top. */
static void list_attributes_files(const struct patch *patch, struct strv *names)
{
	strv_add(names, ".gitattributes");
	for (size_t i = 0; i < patch->count; i++) {
		const char *path = patch->files[i].path;

		for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
			strv_push(names,
			          xasprintf("%.*s/.gitattributes", (int)(slash - path), path));
	}
	strv_sort_unique(names);
}

/* Returns how many files the host has. */
static int copy_attributes(const struct patch *patch, struct error *err)
{
	const struct work *work = patch->work;
	auto_free char *top =
		xstrndup(work->workspace, strlen(work->workspace) - strlen(work->prefix));
	auto_free char *common = rules_common_dir(top);
	auto_free char *info = common ? xasprintf("%s/info/attributes", common) : xstrdup("");
	auto_strv struct strv names = { 0 };
	int count = rules_copy(&patch->sandbox, AT_FDCWD, info, PATCH_REPOSITORY "/info/attributes",
	                       err);

	list_attributes_files(patch, &names);
	for (size_t i = 0; i < names.len && count >= 0; i++) {
		auto_free char *from = xasprintf("%s/%s", top, names.items[i]);
		auto_free char *to = xasprintf(ATTRIBUTES_TREE "/%s", names.items[i]);
		int copied = rules_copy(&patch->sandbox, AT_FDCWD, from, to, err);

		count = copied < 0 ? copied : count + copied;
	}
	return count;
}

/* Each answer is a path, an attribute and a value. */
static const char *next_value(const char **at, const char *end)
{
	const char *field = "unset";

	for (int i = 0; i < 3 && *at < end; i++, *at += strlen(*at) + 1)
		field = *at;
	return field;
}

static bool is_set(const char *value)
{
	return !streq(value, "unspecified") && !streq(value, "unset");
}

int patch_find_conversions(struct patch *patch, struct error *err)
{
	auto_buf struct buf paths = { 0 };
	auto_buf struct buf answers = { 0 };
	int count = copy_attributes(patch, err);

	if (count <= 0)
		return count;
	dir_create(patch->sandbox.root_fd, &ATTRIBUTES_TREE[1], 0700);
	for (size_t i = 0; i < patch->count; i++)
		buf_add(&paths, patch->files[i].path, strlen(patch->files[i].path) + 1);

	const struct git_command check = { .args = GIT_ARGS("check-attr", "-z", "--stdin", "filter",
		                                            "ident", "working-tree-encoding"),
		                           .git_dir = PATCH_REPOSITORY,
		                           .work_tree = ATTRIBUTES_TREE,
		                           .input = buf_bytes(&paths),
		                           .output = &answers };

	TRY(git_run(&patch->sandbox, &check, err));

	const char *at = buf_str(&answers);
	const char *end = at + answers.len;

	for (size_t i = 0; i < patch->count; i++) {
		bool is_lfs = streq(next_value(&at, end), "lfs");
		bool has_ident = is_set(next_value(&at, end));

		if (is_set(next_value(&at, end)) || has_ident)
			patch->files[i].conversion = CONVERT_BUILTIN;
		if (is_lfs)
			patch->files[i].conversion = CONVERT_LFS;
	}
	return 0;
}

/* Appends the pointer that git-lfs makes of content, unless it would leave that as it is. */
static int make_lfs_pointer(const struct work *work, const struct work_content *content,
                            struct buf *pointer, struct error *err)
{
	auto_buf struct buf text = { 0 };

	if (content->size < LFS_POINTER_BYTES_MAX)
		TRY(work_read(work, content, &text, err));
	if (content->size == 0 || text_after(buf_str(&text), LFS_HEADER))
		return 0;
	buf_add_str(pointer, LFS_HEADER "oid sha256:");
	for (size_t i = 0; i < sizeof(content->digest); i++)
		buf_printf(pointer, "%02x", content->digest[i]);
	buf_printf(pointer, "\nsize %" PRIu64 "\n", content->size);
	return 0;
}

/* Appends the name of the cleaned content's object, unless git cannot clean it. */
static int clean_builtin(const struct patch *patch, const char *path,
                         const struct work_content *content, struct buf *name, struct error *err)
{
	auto_buf struct buf text = { 0 };

	TRY(work_read(patch->work, content, &text, err));

	const struct git_command hash = { .args = GIT_ARGS("hash-object", "-w", "--stdin", "--path",
		                                           path),
		                          .git_dir = PATCH_REPOSITORY,
		                          .work_tree = ATTRIBUTES_TREE,
		                          .input = buf_bytes(&text),
		                          .output = name,
		                          .status_max = 128 };

	TRY(git_run(&patch->sandbox, &hash, err));
	buf_resize(name, strcspn(buf_str(name), "\n"));
	return 0;
}

static int send_to_git(void *process, const void *data, size_t len)
{
	return git_send(process, data, len);
}

static int send_text(struct git_process *git, const struct buf *text, struct error *err)
{
	int result = git_send(git, text->data, text->len);

	return result < 0 ? error_set(err, -result, "cannot write to git") : 0;
}

/* An LFS file's new side stays whole: the host lacks its object, and git-lfs lets it through. */
static int import_file(const struct patch *patch, const struct patch_file *item, bool is_base,
                       struct git_process *git, struct error *err)
{
	const struct work_content *content = is_base ? &item->file->base : &item->file->work;
	enum conversion conversion = S_ISREG(content->mode) ? item->conversion : CONVERT_NONE;
	auto_buf struct buf stand_in = { 0 };
	auto_buf struct buf name = { 0 };
	auto_buf struct buf command = { 0 };

	if (!content->mode)
		return 0;
	if (item->move)
		buf_printf(&stand_in, "moved %" PRIu64 "\n", item->move);
	else if (conversion == CONVERT_LFS && is_base)
		TRY(make_lfs_pointer(patch->work, content, &stand_in, err));
	else if (conversion == CONVERT_BUILTIN)
		TRY(clean_builtin(patch, item->path, content, &name, err));
	buf_printf(&command, "M %o %s ", work_git_mode(content), name.len ? name.data : "inline");
	patch_add_path(&command, item->path);
	buf_add_char(&command, '\n');
	if (name.len == 0)
		buf_printf(&command, "data %" PRIu64 "\n%s",
		           (uint64_t)stand_in.len ?: content->size, buf_str(&stand_in));
	TRY(send_text(git, &command, err));
	return name.len || stand_in.len ? 0
	                                : work_stream(patch->work, content, send_to_git, git, err);
}

static int import_side(const struct patch *patch, bool is_base, struct git_process *git,
                       struct error *err)
{
	auto_buf struct buf header = { 0 };

	buf_printf(&header, "commit %s\ncommitter sbsh <> 0 +0000\ndata 0\n",
	           is_base ? PATCH_BASE : PATCH_WORK);
	TRY(send_text(git, &header, err));
	for (size_t i = 0; i < patch->count; i++)
		TRY(import_file(patch, &patch->files[i], is_base, git, err));
	return 0;
}

int patch_import(const struct patch *patch, struct error *err)
{
	const struct git_command import = { .args = GIT_ARGS("-c", "core.compression=1", "-c",
		                                             "fastimport.unpackLimit=0",
		                                             "fast-import", "--quiet", "--depth=0"),
		                            .git_dir = PATCH_REPOSITORY };
	struct git_process git;
	struct error ignored;

	TRY(git_start(&patch->sandbox, &import, &git, err));

	int result = import_side(patch, true, &git, err);

	if (result == 0)
		result = import_side(patch, false, &git, err);
	if (result == 0 || result == -EPIPE)
		TRY(git_finish(&git, err));
	else
		git_finish(&git, &ignored);
	return result;
}
