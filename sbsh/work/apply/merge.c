#include "work/apply/merge.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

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
		    !streq(merge->blobs.items[i], host.blob))
			return;
	if (!streq(host.blob, agent.blob))
		add_file(merge, (struct checkout_file){ .path = beside, .new_mode = agent.mode },
		         agent.blob);
}

/* Where a file meets a directory, git moves the file to a name that ends with its side. */
static char *without_side(const char *path)
{
	const char *tilde = strrchr(path, '~');
	bool has_side = tilde && (streq(tilde, "~host") || streq(tilde, "~agent"));

	return xstrndup(path, has_side ? (size_t)(tilde - path) : strlen(path));
}

static void add_conflicts(const struct sides *sides, char **entries, struct merge *merge)
{
	struct stage previous = { .path = "" };

	for (; *entries && **entries; entries++) {
		struct stage stage = parse_stage(sides, *entries);

		if (!streq(stage.path, previous.path))
			strv_push(&merge->conflicts, without_side(stage.path));
		else if (previous.number == STAGE_HOST && stage.number == STAGE_AGENT)
			keep_agents_side(merge, previous, stage);
		previous = stage;
	}
	strv_sort_unique(&merge->conflicts);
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
	                                    .input = { input.data, input.len },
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

int merge_sides(const struct sides *sides, struct merge *merge, struct error *err)
{
	auto_buf struct buf output = { 0 };
	auto_strv struct strv fields = { 0 };
	/* Git has too few files in sight to judge directories: host_renames_find_strays() does. */
	int status = sides_git(
		sides,
		(struct git_command){ .args = GIT_ARGS("-c", "merge.directoryRenames=false",
	                                               "merge-tree", "--write-tree",
	                                               "--no-messages", "-z", "host", "agent"),
	                              .output = &output,
	                              .status_max = 1 },
		err);

	TRY(status);
	git_output_split(&output, '\0', &fields);
	if (fields.len <= (size_t)status)
		return error_msg(err, "git cannot merge the files");
	TRY(add_differences(sides, fields.items[0], merge, err));
	add_conflicts(sides, fields.items + 1, merge);
	for (size_t i = 0; i < merge->paths.len; i++)
		if (work_leaves_out(sides->work, merge->paths.items[i]))
			return error_msg(err,
			                 "the merge would change %s, which is hidden or denied",
			                 merge->paths.items[i]);
	return fetch_contents(sides, merge, err);
}

void merge_free(struct merge *merge)
{
	strv_free(&merge->conflicts);
	strv_free(&merge->paths);
	strv_free(&merge->blobs);
	free(take_ptr(&merge->files));
	fd_close(&merge->content_fd);
}
