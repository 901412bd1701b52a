#include "session/git/history.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sha2.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "git/repository.h"

#define VIEW "/view"
/* Within GIT_SCRATCH. */
#define GIT_DIR "git"
#define BASE_DIR "base"
#define INDEX "index"
#define SCRATCH(name) GIT_SCRATCH "/" name

static int write_scratch(const struct history *history, const char *name, const struct buf *content)
{
	auto_close int fd = openat(history->sandbox.scratch_fd, name,
	                           O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	return fd < 0 ? -errno : fd_write_all(fd, content->data, content->len);
}

int history_load_index(const struct history *history)
{
	auto_buf struct buf content = { 0 };

	repositories_forget_indexes(history->mirror);

	const struct git_index *index = repository_view_index(history->mirror, history->repository);

	if (index->id_bytes > 0)
		git_index_write(index, &content);

	int result = content.len > 0 ? write_scratch(history, INDEX, &content) : 0;

	return result < 0 ? error_set(history->err, -result, "cannot copy git's index") : 0;
}

static bool uses_sha256(const struct mirror *mirror, struct repository *repository)
{
	size_t id_bytes = repository_view_index(mirror, repository)->id_bytes
	                          ?: repository_host_index(mirror, repository)->id_bytes;

	return id_bytes == SHA256_DIGEST_LENGTH;
}

/* The whole tree is bound, since the agent could have put a symlink at any path within it. */
int history_open(struct mirror *mirror, struct repository *repository, struct history *history,
                 struct error *err)
{
	const struct mirror_repository *paths = &repository->paths;
	const struct tree *tree = tree_of(mirror, paths->common_dir);

	*history = (struct history){ mirror, repository, GIT_SANDBOX_NONE,
		                     uses_sha256(mirror, repository), err };
	if (tree != tree_of(mirror, paths->git_dir))
		return error_msg(err, "%s lies outside %s", paths->git_dir, paths->common_dir);

	auto_free char *own = xasprintf(VIEW "%s", paths->git_dir + strlen(tree->path));
	auto_free char *common = xasprintf(VIEW "%s", paths->common_dir + strlen(tree->path));

	TRY(git_sandbox_open(&(struct git_bind){ tree->view_path, VIEW, false }, 1,
	                     &history->sandbox, err));
	TRY(git_sandbox_borrow(&history->sandbox, SCRATCH(GIT_DIR), history->sha256, own, common,
	                       err));
	if (mkdirat(history->sandbox.scratch_fd, HISTORY_WORK_TREE, 0700) < 0)
		return error_set(err, errno, "cannot make a directory for git");
	return history_load_index(history);
}

void history_close(struct history *history)
{
	if (history->mirror)
		git_sandbox_close(&history->sandbox);
}

int history_command(const struct history *history, struct git_command command)
{
	command.git_dir = SCRATCH(GIT_DIR);
	command.work_tree = SCRATCH(HISTORY_WORK_TREE);
	command.env = GIT_ARGS("GIT_INDEX_FILE=" SCRATCH(INDEX));
	command.status_max = 1;
	return git_run(&history->sandbox, &command, history->err);
}

int history_run(const struct history *history, const char *const *args, struct buf *output)
{
	return history_command(history, (struct git_command){ .args = args, .output = output });
}

static char *first_line(const struct buf *output)
{
	return xstrndup(buf_str(output), strcspn(buf_str(output), "\n"));
}

int history_ask(const struct history *history, const char *const *args, char **ret_line)
{
	auto_buf struct buf output = { 0 };
	int status = history_run(history, args, &output);

	TRY(status);
	*ret_line = first_line(&output);
	return status;
}

/* That of the repository BASE_DIR. */
static int resolve_head(const struct history *history, const struct git_sandbox *sandbox,
                        char **ret_commit)
{
	auto_buf struct buf output = { 0 };
	const struct git_command command = { .args = GIT_ARGS("rev-parse", "-q", "--verify",
		                                              "HEAD"),
		                             .git_dir = SCRATCH(BASE_DIR),
		                             .output = &output,
		                             .status_max = 1 };

	TRY(git_run(sandbox, &command, history->err));
	*ret_commit = first_line(&output);
	return 0;
}

/* In a sandbox of its own, where no symlink of the agent's leads git to the host's files. */
int history_host_head(const struct history *history, char **ret_commit)
{
	const struct mirror_repository *paths = &history->repository->paths;
	auto_free char *own = mirror_host_path(history->mirror, paths->git_dir);
	auto_free char *common = mirror_host_path(history->mirror, paths->common_dir);
	const struct git_bind binds[] = { { own, "/own", false }, { common, "/common", false } };
	auto_git_sandbox struct git_sandbox sandbox = GIT_SANDBOX_NONE;

	TRY(git_sandbox_open(binds, ARRAY_LEN(binds), &sandbox, history->err));
	TRY(git_sandbox_borrow(&sandbox, SCRATCH(BASE_DIR), history->sha256, "/own", "/common",
	                       history->err));
	return resolve_head(history, &sandbox, ret_commit);
}

static int write_base(const struct store *store, const struct node *node, int dir_fd)
{
	if (node_is_file(node))
		return store_write(store, &node->base, (struct timespec){ 0 }, dir_fd, node->name);
	if (!node_is_dir(node))
		return 0;
	TRY(dir_create(dir_fd, node->name, 0700));

	auto_close int fd = dir_open(dir_fd, node->name, O_PATH, RESOLVE_NO_SYMLINKS);

	TRY(fd);
	for (size_t i = 0; i < node->child_count; i++)
		TRY(write_base(store, node->children[i], fd));
	return 0;
}

static int write_base_reftables(const struct history *history, const struct node *own,
                                const struct node *common, int fd)
{
	const struct store *store = &history->mirror->store;

	TRY(write_base(store, node_child(own, "reftable"), fd));
	if (own != common) {
		TRY(dir_create(fd, GIT_COMMON_DIR, 0700));

		auto_close int common_fd = dir_open(fd, GIT_COMMON_DIR, O_PATH, 0);

		TRY(write_base(store, node_child(common, "reftable"), common_fd));
	}
	return git_sandbox_adopt_reftable(fd, history->sha256);
}

static int write_base_refs(const struct history *history)
{
	const struct mirror *mirror = history->mirror;
	const struct node *own = tree_node(mirror, history->repository->paths.git_dir);
	const struct node *common = tree_node(mirror, history->repository->paths.common_dir);
	const struct node *refs = node_child(common, "refs");
	auto_close int fd = dir_open(history->sandbox.scratch_fd, BASE_DIR, O_PATH, 0);

	if (!node_is_file(node_child(own, "HEAD")))
		return 0;
	TRY(dir_remove(fd, "HEAD"));
	TRY(write_base(&mirror->store, node_child(own, "HEAD"), fd));
	if (git_uses_reftable(fd))
		return write_base_reftables(history, own, common, fd);
	TRY(write_base(&mirror->store, node_child(common, "packed-refs"), fd));
	return node_is_dir(refs) ? write_base(&mirror->store, refs, fd) : 0;
}

int history_base_head(const struct history *history, char **ret_commit)
{
	TRY(git_sandbox_init(&history->sandbox, SCRATCH(BASE_DIR), history->sha256, history->err));

	int result = write_base_refs(history);

	if (result < 0)
		return error_set(history->err, -result, "cannot copy git's branches");
	return resolve_head(history, &history->sandbox, ret_commit);
}

int history_save_file(const struct history *history, const char *from, const char *to)
{
	struct store *store = &history->mirror->store;
	struct version version = { 0 };
	int result = store_add_below(store, history->sandbox.scratch_fd, from, &version);

	if (result == 0)
		result = tree_put(history->mirror, to, &version);
	store_release(store, &version);
	return result < 0 ? error_set(history->err, -result, "cannot write %s", to) : 0;
}

int history_save_index(const struct history *history)
{
	auto_free char *path = xasprintf("%s/index", history->repository->paths.git_dir);

	return history_save_file(history, INDEX, path);
}

int history_save_objects(const struct history *history)
{
	for (unsigned first_byte = 0; first_byte <= UINT8_MAX; first_byte++) {
		auto_free char *dir = xasprintf(GIT_DIR "/objects/%02x", first_byte);
		auto_strv struct strv names = { 0 };

		dir_list(history->sandbox.scratch_fd, dir, &names);
		for (size_t i = 0; i < names.len; i++) {
			auto_free char *from = xasprintf("%s/%s", dir, names.items[i]);
			auto_free char *to =
				xasprintf("%s%s", history->repository->paths.common_dir,
			                  from + strlen(GIT_DIR));

			TRY(history_save_file(history, from, to));
		}
	}
	return 0;
}

int history_diff(const struct history *history, const char *from, const char *to,
                 struct strv *files)
{
	auto_buf struct buf output = { 0 };

	TRY(history_run(history, GIT_ARGS("diff-tree", "-r", "-z", "--name-only", from, to),
	                &output));
	git_output_split(&output, '\0', files);
	strv_sort_unique(files);
	return 0;
}
