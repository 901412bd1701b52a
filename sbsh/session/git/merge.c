#include "session/git/merge.h"

#include <fcntl.h>
#include <unistd.h>

/* Git's status is the number of conflicts, or this for a binary file. */
#define STATUS_BINARY 255

static int write_input(const struct store *store, const struct git_sandbox *sandbox,
                       const char *name, const struct version *version)
{
	const struct version plain = { S_IFREG | 0600, version->offset, version->size };

	unlinkat(sandbox->scratch_fd, name, 0);
	return store_write(store, &plain, (struct timespec){ 0 }, sandbox->scratch_fd, name);
}

static uint32_t merge_modes(const struct merge *merge)
{
	bool agent_changed = (merge->agents.mode ^ merge->base->mode) & S_IXUSR;

	return agent_changed ? merge->agents.mode : merge->hosts->mode;
}

int merge_file(struct store *store, struct git_sandbox *sandbox, struct merge *merge,
               struct error *err)
{
	auto_buf struct buf text = { 0 };
	const struct git_command command = {
		.args = GIT_ARGS("merge-file", "--stdout", "yours", "base", "host"),
		.output = &text,
		.status_max = STATUS_BINARY,
	};

	if (sandbox->root_fd < 0)
		TRY(git_sandbox_open(NULL, 0, sandbox, err));
	TRY(write_input(store, sandbox, "yours", &merge->agents));
	TRY(write_input(store, sandbox, "base", merge->base));
	TRY(write_input(store, sandbox, "host", merge->hosts));

	int status = git_run(sandbox, &command, err);

	TRY(status);
	/* A conflict leaves markers, so git has failed if it printed nothing. */
	if (status > 0 && text.len == 0)
		return 0;
	merge->has_conflict = status > 0;
	return store_add_bytes(store, merge_modes(merge), buf_bytes(&text), &merge->result);
}
