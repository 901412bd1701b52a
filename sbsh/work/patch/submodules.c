/* The commits that submodules point to. No tree can hold both those and the submodules' files. */
#include <fcntl.h>

#include "base/text.h"
#include "work/patch/parts.h"
#include "work/rules.h"

#define GITMODULES "gitmodules" /* Within GIT_SCRATCH, where git runs. */
#define SHA1_DIGITS 40

bool patch_moves_head(const struct work *work, const struct work_ref *ref)
{
	size_t digits = work->sha256 ? 2 * SHA256_DIGEST_LENGTH : SHA1_DIGITS;

	return ref->repository[0] && streq(ref->name, "HEAD") && work_ref_is_pending(ref) &&
	       strlen(ref->base) == digits && strlen(ref->work) == digits &&
	       !work_leaves_out(work, ref->repository);
}

/* As the host's .gitmodules has them, from the repository's top. */
static int list_submodules(const struct patch *patch, struct strv *paths, struct error *err)
{
	const struct work *work = patch->work;
	int top_len = (int)(strlen(work->workspace) - strlen(work->prefix));
	auto_free char *file = xasprintf("%.*s/.gitmodules", top_len, work->workspace);
	auto_buf struct buf output = { 0 };
	auto_strv struct strv settings = { 0 };
	const struct git_command read = { .args = GIT_ARGS("config", "--file", GITMODULES, "-z",
		                                           "--get-regexp",
		                                           "^submodule\\..*\\.path$"),
		                          .output = &output,
		                          .status_max = 128 };
	int copied = rules_copy(&patch->sandbox, AT_FDCWD, file, GIT_SCRATCH "/" GITMODULES, err);

	if (copied <= 0)
		return copied;
	TRY(git_run(&patch->sandbox, &read, err));
	git_output_split(&output, '\0', &settings);
	for (size_t i = 0; i < settings.len; i++)
		strv_add(paths, text_after(strchrnul(settings.items[i], '\n'), "\n") ?: "");
	return 0;
}

static void add_side(const struct work *work, const struct strv *submodules, bool is_base,
                     struct buf *input)
{
	buf_printf(input, "commit %s\ncommitter sbsh <> 0 +0000\ndata 0\n",
	           is_base ? PATCH_BASE_SUBMODULES : PATCH_WORK_SUBMODULES);
	FOR_EACH(ref, work->refs, work->ref_count) {
		auto_free char *path = xasprintf("%s%s", work->prefix, ref->repository);

		if (!patch_moves_head(work, ref) || !strv_contains(submodules, path))
			continue;
		buf_printf(input, "M 160000 %s ", is_base ? ref->base : ref->work);
		patch_add_path(input, path);
		buf_add_char(input, '\n');
	}
}

int patch_import_submodules(const struct patch *patch, struct error *err)
{
	auto_strv struct strv submodules = { 0 };
	auto_buf struct buf input = { 0 };

	TRY(list_submodules(patch, &submodules, err));
	add_side(patch->work, &submodules, true, &input);
	add_side(patch->work, &submodules, false, &input);
	return git_run(&patch->sandbox,
	               &(struct git_command){ .args = GIT_ARGS("fast-import", "--quiet"),
	                                      .git_dir = PATCH_REPOSITORY,
	                                      .input = buf_bytes(&input) },
	               err);
}
