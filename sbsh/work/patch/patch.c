#include "work/patch.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "work/patch/parts.h"

#define PATHS_SHOWN_MAX 5
#define CHUNK_BYTES (64UL * 1024)
#define DIFF_TREE "-c", "core.bigFileThreshold=64m", "diff-tree", "-r", "-M100%"

static const char *const omission_notes[OMISSION_COUNT] = {
	[OMITTED_GIT] = "left out of the patch, as git's own",
	[OMITTED_IGNORED] = "left out of the patch, as ignored",
	[OMITTED_HIDDEN] = "left out of the patch, as hidden by the policy",
	[OMITTED_DENIED] = "left out of the patch, as the policy denies editing them",
	[OMITTED_SPECIAL] = "left out of the patch, as of a kind that git does not take",
	[OMITTED_UNREADABLE] = "the patch is incomplete; these cannot be read (try chmod u+rX)",
	[OMITTED_HOLLOW] =
		"the patch is incomplete; these are too large, as sparse files or hard links",
};

static void add_note(struct buf *notes, const char *note, const struct strv *paths)
{
	auto_buf struct buf text = { 0 };

	if (paths->len == 0)
		return;
	buf_printf(&text, "%s: ", note);
	for (size_t i = 0; i < paths->len && i < PATHS_SHOWN_MAX; i++)
		buf_printf(&text, "%s%.120s", i ? ", " : "", paths->items[i]);
	if (paths->len > PATHS_SHOWN_MAX)
		buf_printf(&text, " and %zu more", paths->len - PATHS_SHOWN_MAX);

	auto_free char *line = said(buf_str(&text));

	buf_add_str(notes, line);
}

/* Appends the lines on what is left out. */
static void work_note_omissions(const struct work *work, struct buf *notes)
{
	for (size_t i = 0; i < OMISSION_COUNT; i++)
		add_note(notes, omission_notes[i], &work->omitted[i]);
}

static void note_commits(const struct work *work, const char *command, struct buf *notes)
{
	auto_free char *note = xasprintf("a patch carries no commits; `%s` takes branches, and "
	                                 "tags and the stash stay in the "
	                                 "session",
	                                 command ?: "sbshctl apply");
	auto_strv struct strv names = { 0 };

	FOR_EACH(ref, work->refs, work->ref_count) {
		const char *name =
			text_after(ref->name, "refs/heads/") ?: text_after(ref->name, "refs/");

		if (work_ref_is_pending(ref))
			strv_push(&names,
			          xasprintf("%s%s%s", name ?: ref->name,
			                    ref->repository[0] ? " in " : "", ref->repository));
	}
	add_note(notes, note, &names);
}

/* `git apply` reads paths from the repository's top, wherever it is run. */
static int choose_files(struct patch *patch, const struct patch_options *options,
                        struct strv *contested, struct error *err)
{
	const struct work *work = patch->work;

	patch->files = xcalloc(work->file_count + 1, sizeof(*patch->files));
	FOR_EACH(file, work->files, work->file_count) {
		int host = HOST_UNCHANGED;

		if (!work_is_change(file))
			continue;
		if (options->host_fd >= 0)
			host = patch_compare_host(patch, file, options->host_fd, err);
		TRY(host);
		if (host == HOST_CHANGED)
			strv_add(contested, file->path);
		if (host != HOST_HAS_TAKEN)
			patch->files[patch->count++] = (struct patch_file){
				.file = file,
				.path = xasprintf("%s%s", options->summary ? "" : work->prefix,
				                  file->path)
			};
	}
	return 0;
}

static int write_out(int fd, const struct buf *text, struct error *err)
{
	int result = fd_write_all(fd, text->data, text->len);

	return result < 0 ? error_set(err, -result, "cannot write the patch") : 0;
}

static void add_for_terminal(struct buf *out, const char *text, size_t len)
{
	for (size_t start = 0, at = 0; at <= len; at++) {
		if (at < len && text[at] != '\n' && text[at] != '\t')
			continue;
		text_add_visible(out, text + start, at - start);
		buf_add(out, text + at, at < len);
		start = at + 1;
	}
}

/*
 * Git leaves a name with spaces unquoted, and `git apply` then cannot always tell where that ends.
 * Returns whether the line was such a header, with the same name twice.
 */
static bool add_quoted_header(struct buf *out, struct bytes line)
{
	static const char start[] = "diff --git a/";
	size_t fixed = strlen(start) + strlen(" b/\n");

	if (line.len <= fixed || !text_after(line.data, start))
		return false;

	int len = (int)(line.len - fixed) / 2;
	const char *name = line.data + strlen(start);
	auto_free char *header = xasprintf("%s%.*s b/%.*s\n", start, len, name, len, name);

	if (!memchr(name, ' ', (size_t)len) || strlen(header) != line.len ||
	    memcmp(line.data, header, line.len) != 0)
		return false;
	buf_printf(out, "diff --git \"a/%.*s\" \"b/%.*s\"\n", len, name, len, name);
	return true;
}

static int write_lines(struct bytes text, bool for_terminal, int out_fd, struct error *err)
{
	auto_buf struct buf out = { 0 };

	for (size_t at = 0, len; at < text.len; at += len) {
		const char *line = text.data + at;

		len = (size_t)((const char *)rawmemchr(line, '\n') - line) + 1;
		if (for_terminal)
			add_for_terminal(&out, line, len);
		else if (!add_quoted_header(&out, (struct bytes){ line, len }))
			buf_add(&out, line, len);
	}
	return write_out(out_fd, &out, err);
}

/* Git never holds the caller's descriptor, which may be a terminal. Its output ends in a newline.
 */
static int relay(int git_fd, bool for_terminal, int out_fd, struct error *err)
{
	auto_buf struct buf text = { 0 };

	for (;;) {
		char *next = buf_reserve(&text, CHUNK_BYTES);
		ssize_t len = TEMP_FAILURE_RETRY(read(git_fd, next, CHUNK_BYTES));

		if (len <= 0)
			return len < 0 ? error_set(err, errno, "cannot read git's output") : 0;
		buf_resize(&text, text.len + (size_t)len);

		const char *last = memrchr(next, '\n', (size_t)len);

		if (!last)
			continue;

		size_t whole = (size_t)(last - text.data) + 1;

		TRY(write_lines((struct bytes){ text.data, whole }, for_terminal, out_fd, err));
		buf_drop_front(&text, whole);
	}
}

static int write_diff(const struct patch *patch, const char *base, const char *work,
                      bool for_terminal, int out_fd, struct error *err)
{
	const struct git_command diff = { .args = GIT_ARGS(DIFF_TREE, "--binary", "--abbrev=12",
		                                           base, work),
		                          .git_dir = PATCH_REPOSITORY };
	struct git_process git;
	struct error ignored;

	TRY(git_start(&patch->sandbox, &diff, &git, err));

	int result = relay(git.fd, for_terminal, out_fd, err);
	int status = git_finish(&git, result < 0 ? &ignored : err);

	return result < 0 ? result : status;
}

static bool has_moved_head(const struct work *work)
{
	FOR_EACH(ref, work->refs, work->ref_count)
		if (patch_moves_head(work, ref))
			return true;
	return false;
}

static int write_patch(struct patch *patch, bool for_terminal, int out_fd, struct error *err)
{
	TRY(patch_find_conversions(patch, err));
	patch_find_moves(patch);
	TRY(patch_import(patch, err));
	unlinkat(patch->sandbox.root_fd, &PATCH_REPOSITORY "/info/attributes"[1], 0);
	TRY(write_diff(patch, PATCH_BASE, PATCH_WORK, for_terminal, out_fd, err));
	if (!has_moved_head(patch->work))
		return 0;
	TRY(patch_import_submodules(patch, err));
	return write_diff(patch, PATCH_BASE_SUBMODULES, PATCH_WORK_SUBMODULES, for_terminal, out_fd,
	                  err);
}

static int write_summary(struct patch *patch, int out_fd, struct error *err)
{
	auto_buf struct buf numstat = { 0 };
	auto_buf struct buf text = { 0 };
	const struct git_command diff = { .args = GIT_ARGS(DIFF_TREE, "--numstat", "-z", PATCH_BASE,
		                                           PATCH_WORK),
		                          .git_dir = PATCH_REPOSITORY,
		                          .output = &numstat };

	patch_find_moves(patch);
	TRY(patch_import(patch, err));
	TRY(git_run(&patch->sandbox, &diff, err));
	patch_summarise(patch->work, buf_bytes(&numstat), &text);
	return write_out(out_fd, &text, err);
}

static void patch_free(struct patch *patch)
{
	for (size_t i = 0; i < patch->count; i++)
		free(patch->files[i].path);
	free(patch->files);
	git_sandbox_close(&patch->sandbox);
}

#define auto_patch __attribute__((cleanup(patch_free)))

static int write_changes(const struct work *work, const struct patch_options *options, int out_fd,
                         struct strv *contested, struct error *err)
{
	auto_patch struct patch patch = { .work = work, .sandbox = GIT_SANDBOX_NONE };

	TRY(git_sandbox_open(NULL, 0, &patch.sandbox, err));
	TRY(git_sandbox_init(&patch.sandbox, PATCH_REPOSITORY, work->sha256, err));
	TRY(choose_files(&patch, options, contested, err));
	if (options->summary)
		return write_summary(&patch, out_fd, err);
	return write_patch(&patch, options->for_terminal, out_fd, err);
}

int work_patch(const struct work *work, const struct patch_options *options, int out_fd,
               struct buf *notes, struct error *err)
{
	auto_strv struct strv contested = { 0 };

	if (work_count_changes(work) > 0 || (!options->summary && has_moved_head(work)))
		TRY(write_changes(work, options, out_fd, &contested, err));
	work_note_omissions(work, notes);
	add_note(notes,
	         "the host has changed these too; `sbsh sync` or `sbshctl apply` merges them",
	         &contested);
	note_commits(work, options->apply_command, notes);
	return work->omitted[OMITTED_UNREADABLE].len + work->omitted[OMITTED_HOLLOW].len > 0;
}
