#include "session/git/pin.h"

#include "base/text.h"
#include "session/git/history.h"

#define PIN_BYTES_MAX (2UL << 20)
#define GIT_SECONDS 5

/* How many commits to copy: the first of these whose objects fit. */
static const unsigned depths[] = { 50, 5, 1 };

static int walk(const struct history *history, const char *const *args, const char *revisions,
                struct buf *output)
{
	return history_command(history,
	                       (struct git_command){ .args = args,
	                                             .input = { revisions, strlen(revisions) },
	                                             .output = output,
	                                             .seconds = GIT_SECONDS });
}

/* The input for a walk that stops at that depth, or at what was pinned last. */
static int list_revisions(const struct history *history, const char *commit, unsigned depth,
                          struct buf *revisions)
{
	auto_free char *ancestor = xasprintf("%s~%u", commit, depth);
	const char *const ends[] = { ancestor, history->repository->pinned };

	buf_printf(revisions, "%s\n", commit);
	for (size_t i = 0; i < ARRAY_LEN(ends) && ends[i]; i++) {
		auto_free char *name = xasprintf("%s^{commit}", ends[i]);
		auto_free char *end = NULL;

		TRY(history_ask(history, GIT_ARGS("rev-parse", "-q", "--verify", name), &end));
		if (*end)
			buf_printf(revisions, "^%s\n", end);
	}
	return 0;
}

/* Git takes a pack for present once it has its index, so that comes last. */
static int write_pack(const struct history *history, const char *revisions)
{
	static const char *const suffixes[] = { "pack", "idx" };
	const char *prefix = GIT_SCRATCH "/pinned";
	auto_buf struct buf id = { 0 };

	TRY(walk(history, GIT_ARGS("pack-objects", "-q", "--revs", "--window=0", prefix), revisions,
	         &id));
	for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
		auto_free char *name = xasprintf("pinned-%.*s.%s", (int)strcspn(buf_str(&id), "\n"),
		                                 buf_str(&id), suffixes[i]);
		auto_free char *path = xasprintf("%s/objects/pack/pack-%s",
		                                 history->repository->paths.common_dir, name);

		TRY(history_save_file(history, name, path));
	}
	return 0;
}

/* Returns 1 if it has written a pack. */
static int pin_commit(const struct history *history, const char *commit)
{
	for (size_t i = 0; i < ARRAY_LEN(depths); i++) {
		auto_buf struct buf revisions = { 0 };
		auto_buf struct buf size = { 0 };

		TRY(list_revisions(history, commit, depths[i], &revisions));
		TRY(walk(history, GIT_ARGS("rev-list", "--objects", "--disk-usage", "--stdin"),
		         buf_str(&revisions), &size));

		uint64_t bytes = strtoull(buf_str(&size), NULL, 10);

		if (bytes == 0)
			return 0;
		if (bytes <= PIN_BYTES_MAX) {
			TRY(write_pack(history, buf_str(&revisions)));
			return 1;
		}
	}
	return 0;
}

static int pin(struct mirror *mirror, struct repository *repository, struct error *err)
{
	auto_history struct history history = { 0 };
	auto_free char *commit = NULL;

	TRY(history_open(mirror, repository, &history, err));
	TRY(history_base_head(&history, &commit));
	if (!*commit || streq(commit, repository->pinned ?: ""))
		return 0;

	int result = pin_commit(&history, commit);

	free(repository->pinned);
	repository->pinned = take_ptr(&commit);
	return result;
}

bool pin_histories(struct mirror *mirror)
{
	bool has_written = false;
	struct error ignored;

	for (size_t i = 0; i < mirror->repositories.len; i++) {
		struct repository *repository = mirror->repositories.items[i];

		if (repository->paths.is_held && !repository->is_pinned)
			has_written |= pin(mirror, repository, &ignored) > 0;
		repository->is_pinned = repository->paths.is_held;
	}
	repositories_forget_indexes(mirror);
	return has_written;
}
