#include "work/apply/merge.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "work/apply/sides.h"

#define STAGE_HOST 2
#define STAGE_AGENT 3

/* One side of a conflicted path. The strings are borrowed. */
struct stage {
	unsigned mode;
	const char *blob;
	unsigned number;
	const char *path;
};

static unsigned take_number(char **rest, int base)
{
	return (unsigned)strtoul(strsep(rest, " \t") ?: "", NULL, base);
}

static const char *in_workspace(const struct sides *sides, const char *path)
{
	return text_after(path ?: "", sides->repository->prefix) ?: "";
}

static void add_file(struct merge *merge, struct checkout_file file, const char *blob)
{
	size_t count = merge->paths.len;

	strv_add(&merge->paths, file.path);
	strv_add(&merge->blobs, blob);
	file.path = merge->paths.items[count];
	merge->files = xreallocarray(merge->files, count + 1, sizeof(*merge->files));
	merge->files[count] = file;
}

/* The output has pairs of ":OLD_MODE NEW_MODE OLD_BLOB NEW_BLOB STATUS" and a path. */
static int add_differences(const struct sides *sides, const char *tree, struct merge *merge,
                           struct error *err)
{
	auto_buf struct buf output = { 0 };
	auto_strv struct strv fields = { 0 };

	TRY(sides_git(
		sides,
		(struct git_command){ .args = GIT_ARGS("diff-tree", "-r", "-z", "host", tree, "--"),
	                              .output = &output },
		err));
	git_output_split(&output, '\0', &fields);
	for (size_t i = 0; i + 1 < fields.len; i += 2) {
		struct checkout_file file = { .path = in_workspace(sides, fields.items[i + 1]) };
		char *rest = fields.items[i] + 1;

		if (streq(path_name(file.path), SIDES_MARKER))
			continue;
		file.old_stamp = sides_stamp(sides, file.path);
		file.old_mode = take_number(&rest, 8);
		file.new_mode = take_number(&rest, 8);
		strsep(&rest, " ");
		add_file(merge, file, strsep(&rest, " ") ?: "");
	}
	return 0;
}

/* From "MODE BLOB NUMBER\tPATH". */
static struct stage parse_stage(const struct sides *sides, char *text)
{
	struct stage stage = { .mode = take_number(&text, 8) };

	stage.blob = strsep(&text, " ") ?: "";
	stage.number = take_number(&text, 10);
	stage.path = in_workspace(sides, text);
	return stage;
}

/* Markers cannot go into a binary file or a symlink, so the agent's is put beside the person's. */
static void keep_agents_side(struct merge *merge, struct stage host, struct stage agent)
{
	auto_free char *beside = xasprintf("%s~agent", agent.path);

	for (size_t i = 0; i < merge->paths.len; i++)
		if (streq(merge->paths.items[i], host.path) &&
		    !streq(merge->blobs.items[i], host.blob)) {
			strv_add(&merge->marked, host.path);
			return;
		}
	if (!streq(host.blob, agent.blob))
		add_file(merge, (struct checkout_file){ .path = beside, .new_mode = agent.mode },
		         agent.blob);
}

char *merge_without_side(const char *path)
{
	const char *tilde = strrchr(path, '~');
	bool has_side = tilde && (streq(tilde, "~host") || streq(tilde, "~agent"));

	return xstrndup(path, has_side ? (size_t)(tilde - path) : strlen(path));
}

/* Returns the entries that follow. Lists the paths that have a single stage. */
static char **add_conflicts(const struct sides *sides, char **entries, struct strv *single,
                            struct merge *merge)
{
	struct stage previous = { .path = "" };

	for (; *entries && **entries; entries++) {
		struct stage stage = parse_stage(sides, *entries);
		const char *next = strchrnul(entries[1] ?: "", '\t');
		bool is_first = !streq(stage.path, previous.path);

		if (is_first && (!*next || !streq(in_workspace(sides, next + 1), stage.path)))
			strv_add(single, stage.path);
		if (is_first)
			strv_push(&merge->conflicts, merge_without_side(stage.path));
		else if (previous.number == STAGE_HOST && stage.number == STAGE_AGENT)
			keep_agents_side(merge, previous, stage);
		previous = stage;
	}
	return entries + (*entries != NULL);
}

/* Each message has a count, so many paths, a type and a text. Some of these come with no stage. */
static void add_messages(const struct sides *sides, char **fields, char **end,
                         const struct strv *single, struct merge *merge)
{
	while (end - fields > 3 && *fields) {
		size_t count = strtoul(*fields, NULL, 10);
		char **paths = fields + 1;

		if (count == 0 || count > (size_t)(end - paths) - 2)
			return;
		fields = paths + count + 2;
		if (!text_after(paths[count], "CONFLICT") ||
		    !strstr(paths[count], "directory rename"))
			continue;
		strv_add(&merge->conflicts, in_workspace(sides, *paths));
		if (strstr(paths[count], "suggested") &&
		    strv_contains(single, in_workspace(sides, *paths)))
			strv_add(&merge->moved, in_workspace(sides, *paths));

		const char *text = text_after(strchrnul(paths[count + 1], ':'), ": ") ?: "";

		strv_push(&merge->notes, xstrndup(text, strcspn(text, "\n")));
	}
}

static void add_strays(const struct strv *strays, struct merge *merge)
{
	for (size_t i = 0; i < strays->len; i++)
		strv_push(
			&merge->notes,
			xasprintf(
				"%s is new in a directory that the host has moved or removed, and "
				"no commit tells which",
				strays->items[i]));
	strv_add_all(&merge->conflicts, strays);
}

/* Git writes each size as a line, then the content and a newline. */
static int fetch_contents(const struct sides *sides, struct merge *merge, struct error *err)
{
	auto_buf struct buf input = { 0 };
	off_t offset = 0;

	merge->content_fd = memfd_create("merged", MFD_CLOEXEC);
	if (merge->content_fd < 0)
		return error_set(err, errno, "cannot hold the merged files");
	for (size_t i = 0; i < merge->paths.len; i++)
		if (merge->files[i].new_mode)
			buf_printf(&input, "%s\n", merge->blobs.items[i]);
	TRY(sides_git(sides,
	              (struct git_command){ .args = GIT_ARGS("cat-file", "--batch=%(objectsize)"),
	                                    .input = buf_bytes(&input),
	                                    .output_fd = merge->content_fd },
	              err));
	for (size_t i = 0; i < merge->paths.len; i++) {
		struct checkout_file *file = &merge->files[i];
		char line[32] = "";
		char *end = line;

		if (!file->new_mode)
			continue;
		if (pread(merge->content_fd, line, sizeof(line) - 1, offset) > 0)
			file->size = strtoull(line, &end, 10);
		if (*end != '\n')
			return error_msg(err, "git has lost the merged %s", file->path);
		file->offset = offset + (end - line) + 1;
		offset = file->offset + (off_t)file->size + 1;
	}
	return 0;
}

/* Whether a renamed directory has taken a renamed file back to its old name. */
static bool has_rename_to_self(const struct strv *fields)
{
	for (size_t i = 2; i + 1 < fields->len; i++) {
		if (!streq(fields->items[i], "CONFLICT (directory rename suggested)"))
			continue;

		auto_free char *start =
			xasprintf("CONFLICT (file location): %s renamed to ", fields->items[i - 2]);

		if (text_after(fields->items[i + 1], start))
			return true;
	}
	return false;
}

static int merge_tree(const struct sides *sides, const char *setting, struct strv *fields,
                      struct error *err)
{
	auto_buf struct buf output = { 0 };
	const struct git_command command = {
		.args = GIT_ARGS("-c", setting, "merge-tree", "--write-tree", "--messages", "-z",
		                 "host", "agent"),
		.output = &output,
		.status_max = 1,
	};
	int status = sides_git(sides, command, err);

	strv_free(fields);
	git_output_split(&output, '\0', fields);
	return status;
}

/* On a file that directory renames take back to its old name, git may abort, or drop the file. */
static int run_merge(const struct sides *sides, struct strv *fields, struct error *err)
{
	int status = merge_tree(sides, "merge.directoryRenames=conflict", fields, err);

	if (status >= 0 && !has_rename_to_self(fields))
		return status;
	return merge_tree(sides, "merge.directoryRenames=false", fields, err);
}

static int merge_sides(const struct sides *sides, struct merge *merge, struct error *err)
{
	auto_strv struct strv fields = { 0 };
	auto_strv struct strv single = { 0 };
	int status = run_merge(sides, &fields, err);

	TRY(status);
	if (fields.len <= (size_t)status)
		return error_msg(err, "git cannot merge the files");
	TRY(add_differences(sides, fields.items[0], merge, err));
	add_messages(sides, add_conflicts(sides, fields.items + 1, &single, merge),
	             fields.items + fields.len, &single, merge);
	if (status > 0 && merge->conflicts.len == 0)
		return error_msg(err, "git reports a conflict, and names no file");
	add_strays(&sides->strays, merge);
	strv_sort_unique(&merge->conflicts);
	strv_sort_unique(&merge->marked);
	strv_sort_unique(&merge->moved);
	for (size_t i = 0; i < merge->paths.len; i++)
		if (work_leaves_out(sides->work, merge->paths.items[i]))
			return error_msg(err,
			                 "the merge would change %s, which is hidden or denied",
			                 merge->paths.items[i]);
	return fetch_contents(sides, merge, err);
}

int merge_work(const struct host_repositories *repositories, const struct work *work,
               int workspace_fd, struct merge *merge, struct error *err)
{
	__attribute__((cleanup(sides_free))) struct sides sides = {
		.sandbox = &repositories->sandbox,
		.repository = &repositories->items[0],
		.work = work,
		.workspace_fd = workspace_fd,
	};

	if (work_count_changes(work) == 0)
		return 0;
	TRY(sides_write(&sides, err));
	return merge_sides(&sides, merge, err);
}

void merge_free(struct merge *merge)
{
	strv_free(&merge->notes);
	strv_free(&merge->marked);
	strv_free(&merge->moved);
	strv_free(&merge->conflicts);
	strv_free(&merge->paths);
	strv_free(&merge->blobs);
	free(take_ptr(&merge->files));
	fd_close(&merge->content_fd);
}
