/*
 * sbsh-diff: `sbsh diff`. It runs in the container with the agent's rights. It is static and does
 * without git, so it works in any image and obeys nothing that the agent has configured.
 */
#include <fcntl.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/glob.h"
#include "diff/patch.h"
#include "diff/renames.h"
#include "diff/repository.h"

#define ABOUT_BYTES_MAX (64UL * 1024 * 1024)
#define PATHS_SHOWN_MAX 5

static const char usage[] = "usage: sbsh diff [--stat]\n"
			    "Print the changes to the workspace as a patch for `git apply`.\n"
			    "  --stat  print a line for each file instead\n";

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

/* To deny a symlink of the host's, or a path through one, denies where it leads. */
static void add_link_targets(struct trees *trees)
{
	for (size_t i = 0, count = trees->denied.len; i < count; i++) {
		const char *glob =
			text_after(trees->denied.items[i], "**/") ?: trees->denied.items[i];
		const char *rest = glob + glob_literal_len(glob);

		while (*rest && *rest != '/' && rest > glob)
			rest--;

		auto_free char *path = xstrndup(glob, (size_t)(rest - glob));
		auto_free char *target = tree_resolve(trees->fds[OLD], path);

		if (target && *target && !streq(target, path))
			hide_add(&trees->denied, target, rest);
	}
}

static int open_trees(struct trees *trees, struct error *err)
{
	const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
	auto_buf struct buf about = { 0 };
	int result = file_read(AT_FDCWD, INSIDE_CHANGES "/" CHANGES_ABOUT, ABOUT_BYTES_MAX, &about);
	struct reader in = reader_of(about.data, about.len);
	const char *workspace = reader_str(&in);

	trees->began.tv_sec = (time_t)reader_u64(&in);
	trees->began.tv_nsec = (long)reader_u64(&in);
	reader_strv(&in, &trees->hidden);
	reader_strv(&in, &trees->hidden_parents);
	reader_strv(&in, &trees->denied);
	if (result < 0 || !reader_finish(&in))
		return error_msg(err, "sbsh-diff works only as `sbsh diff`, where `writes` is set");
	if ((trees->fds[NEW] = open(workspace, flags)) < 0 ||
	    (trees->fds[OLD] = open(INSIDE_CHANGES "/" CHANGES_BASE, flags)) < 0 ||
	    (trees->overwritten_files_fd = open(INSIDE_CHANGES "/" CHANGES_OVERWRITTEN, flags)) <
	            0 ||
	    (trees->upper_fd = open(INSIDE_CHANGES "/" CHANGES_UPPER, flags)) < 0)
		return error_set(err, errno, "cannot open the workspace");
	trees->workspace = xstrdup(workspace);
	trees->repository = repository_place(trees->fds[OLD], workspace);
	add_link_targets(trees);
	return 0;
}

static void tell(const char *note, const struct strv *paths)
{
	auto_buf struct buf text = { 0 };

	for (size_t i = 0; i < paths->len && i < PATHS_SHOWN_MAX; i++)
		buf_printf(&text, "%s%.120s", i ? ", " : "", paths->items[i]);
	if (paths->len > PATHS_SHOWN_MAX)
		buf_printf(&text, " and %zu more", paths->len - PATHS_SHOWN_MAX);
	if (paths->len > 0)
		say("%s: %s", note, buf_str(&text));
}

/* Returns whether the two sides differ. */
static bool add_blobs(struct patch *patch, const char *const paths[SIDE_COUNT],
                      const struct blob blobs[SIDE_COUNT])
{
	const struct blob *old = &blobs[OLD];
	const struct blob *new = &blobs[NEW];

	if (old->mode == new->mode && streq(paths[OLD], paths[NEW]) && blob_equal(old, new))
		return false;
	if (old->mode && new->mode && (old->mode == MODE_LINK) != (new->mode == MODE_LINK)) {
		patch_add(patch, paths, (const struct blob[SIDE_COUNT]){ [OLD] = *old });
		patch_add(patch, paths, (const struct blob[SIDE_COUNT]){ [NEW] = *new });
	} else {
		patch_add(patch, paths, blobs);
	}
	return true;
}

/* The two are the same change, unless this is a rename. */
static void add_change(struct patch *patch, const struct trees *trees, const struct change *old,
                       const struct change *new, struct changes *changes, struct strv *contested)
{
	const char *const paths[] = { old->path, new->path };
	struct blob blobs[SIDE_COUNT] = { 0 };

	if (blob_open(trees->fds[OLD], old->path, old->modes[OLD], &blobs[OLD]) < 0 ||
	    blob_open(trees->fds[NEW], new->path, new->modes[NEW], &blobs[NEW]) < 0)
		strv_add(&changes->omitted[OMITTED_UNREADABLE], new->path);
	else if (add_blobs(patch, paths, blobs) && (old->host_changed || new->host_changed))
		strv_add(contested, (new->host_changed ? new : old)->path);
	blob_close(&blobs[OLD]);
	blob_close(&blobs[NEW]);
}

static int print_changes(struct patch *patch, const struct trees *trees, struct changes *changes)
{
	auto_free const struct change **partners = renames_find(trees, changes);
	auto_strv struct strv contested = { 0 };

	for (size_t i = 0; i < changes->len; i++) {
		const struct change *change = &changes->items[i];

		if (!partners[i] || change->modes[NEW])
			add_change(patch, trees, partners[i] ? partners[i] : change, change,
			           changes, &contested);
	}
	patch_finish(patch);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		say("cannot write the patch");
		return STATUS_FAILED;
	}
	for (size_t i = 0; i < OMISSION_COUNT; i++)
		tell(omission_notes[i], &changes->omitted[i]);
	tell("the host has changed these too since the session began, and the patch may undo that",
	     &contested);
	return changes->omitted[OMITTED_UNREADABLE].len + changes->omitted[OMITTED_HOLLOW].len > 0
	               ? STATUS_FAILED
	               : 0;
}

int main(int argc, char **argv)
{
	static struct trees trees; /* It is never released. */
	struct patch patch = { .out = stdout, .for_terminal = isatty(STDOUT_FILENO) };
	struct changes changes;
	struct error err;

	if (argc == 2 && streq(argv[1], "--help"))
		return fputs(usage, stdout) < 0 ? STATUS_FAILED : 0;
	patch.summary = argc > 1 && streq(argv[1], "--stat");
	if (argc > 1 + patch.summary) {
		say("`sbsh diff` takes --stat and nothing else, not '%s'", argv[1 + patch.summary]);
		return STATUS_FAILED;
	}
	if (open_trees(&trees, &err) < 0) {
		say("%s", err.text);
		return STATUS_FAILED;
	}
	patch.sha256 = repository_uses_sha256(trees.fds[OLD]);
	changes_find(&trees, &changes);

	int status = print_changes(&patch, &trees, &changes);

	changes_free(&changes);
	return status;
}
