#include "work/apply/commits.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "work/apply/journal.h"
#include "work/apply/rewrite.h"

int commits_git(const struct commits *commits, struct git_command command, char **ret_line,
                struct error *err)
{
	auto_buf struct buf output = { 0 };

	command.git_dir = command.git_dir ?: commits->quarantine;
	command.env = (const char *const *)commits->repository->env.items;
	command.output = command.output ?: &output;
	TRY(git_run(commits->sandbox, &command, err));
	if (ret_line)
		*ret_line = xstrndup(buf_str(&output), strcspn(buf_str(&output), "\n"));
	return 0;
}

static void add_lines(struct buf *out, const char *prefix, const struct strv *lines)
{
	for (size_t i = 0; i < lines->len; i++)
		buf_printf(out, "%s%s\n", prefix, lines->items[i]);
}

/* Gives the command, as its input, what leads to tips and lies beyond the boundary. */
static int walk(const struct commits *commits, const struct strv *tips, struct git_command command,
                struct error *err)
{
	auto_buf struct buf input = { 0 };

	add_lines(&input, "", tips);
	add_lines(&input, "^", &commits->boundary);
	command.input = buf_bytes(&input);
	return commits_git(commits, command, NULL, err);
}

static int list_new(const struct commits *commits, const char *git_dir, const struct strv *tips,
                    struct strv *list, struct error *err)
{
	auto_buf struct buf output = { 0 };

	TRY(walk(commits, tips,
	         (struct git_command){
			 .args = GIT_ARGS("rev-list", "--topo-order", "--reverse", "--stdin"),
			 .git_dir = git_dir,
			 .output = &output },
	         err));
	git_output_split(&output, '\n', list);
	return 0;
}

/* The person's refs, and those commits of theirs that an amend or a rebase has left without one. */
static int find_boundary(struct commits *commits, const char *agent_dir, const struct strv *tips,
                         struct error *err)
{
	auto_strv struct strv beyond = { 0 };
	auto_strv struct strv answers = { 0 };
	auto_buf struct buf input = { 0 };

	TRY(host_repository_git(commits->sandbox, commits->repository,
	                        GIT_ARGS("rev-parse", "--all"), "", &commits->boundary, err));

	int result = list_new(commits, agent_dir, tips, &beyond, err);

	if (result < 0) {
		error_advise(err, "if the commits that the agent's build on have been pruned, "
		                  "`sbshctl diff` still gives its files");
		return result;
	}
	add_lines(&input, "", &beyond);

	auto_buf struct buf output = { 0 };

	/* The quarantine is still empty, so what it finds is the person's. */
	TRY(commits_git(
		commits,
		(struct git_command){ .args = GIT_ARGS("cat-file", "--batch-check=%(objectname)"),
	                              .input = buf_bytes(&input),
	                              .output = &output },
		NULL, err));
	git_output_split(&output, '\n', &answers);
	for (size_t i = 0; i < answers.len; i++)
		if (!strchr(answers.items[i], ' '))
			strv_add(&commits->boundary, answers.items[i]);
	return 0;
}

static int transfer(const struct commits *commits, const struct strv *tips, const char *from,
                    struct git_command receiver, struct error *err)
{
	auto_close int pack_fd = memfd_create("pack", MFD_CLOEXEC);

	if (pack_fd < 0)
		return error_set(err, errno, "cannot hold the commits");
	TRY(walk(commits, tips,
	         (struct git_command){ .args = GIT_ARGS("pack-objects", "--revs", "--stdout", "-q"),
	                               .git_dir = from,
	                               .output_fd = pack_fd },
	         err));
	lseek(pack_fd, 0, SEEK_SET);
	receiver.input_fd = pack_fd;
	return commits_git(commits, receiver, NULL, err);
}

static int export_objects(const struct commits *commits, const struct work *work,
                          const char *git_dir, const char *agent_dir, struct error *err)
{
	auto_free char *objects = xasprintf("%s/objects", agent_dir + 1);

	TRY(git_sandbox_init(commits->sandbox, agent_dir, commits->repository->sha256, err));

	auto_close int fd = dir_open(commits->sandbox->root_fd, objects, O_RDONLY | O_DIRECTORY, 0);

	if (fd < 0)
		return error_set(err, -fd, "cannot hold the commits");
	return work_export_objects(work, git_dir, fd, err);
}

/* The agent may have stored anything under any name. index-pack names each object by content. */
static int fill_quarantine(struct commits *commits, const struct work *work, const char *git_dir,
                           const struct strv *tips, struct error *err)
{
	static unsigned count;
	auto_free char *agent_dir = xasprintf(GIT_SCRATCH "/agent-%u", ++count);

	commits->quarantine = xasprintf(GIT_SCRATCH "/quarantine-%u", count);
	TRY(git_sandbox_init(commits->sandbox, commits->quarantine, commits->repository->sha256,
	                     err));
	TRY(export_objects(commits, work, git_dir, agent_dir, err));
	TRY(find_boundary(commits, agent_dir, tips, err));
	return transfer(
		commits, tips, agent_dir,
		(struct git_command){ .args = GIT_ARGS("index-pack", "--stdin", "--fsck-objects") },
		err);
}

static int check_path(struct commits *commits, const struct work *work, const char *commit,
                      const char *path, struct error *err)
{
	const struct host_repository *repository = commits->repository;
	const char *inside = text_after(path, repository->prefix);

	if (!inside)
		return error_msg(err,
		                 "commit %.12s touches %s, which is outside the workspace; have "
		                 "the agent undo that commit, or take its files with sbshctl diff",
		                 commit, path);
	if (!journal_may_change(inside))
		return error_msg(err, "commit %.12s touches %s, which no commit may", commit, path);

	auto_free char *in_workspace =
		xasprintf("%s%s%s", repository->name, *repository->name ? "/" : "", inside);

	if (work_leaves_out(work, in_workspace))
		strv_add(&commits->left_out, path);
	return 0;
}

/* In the output, a commit's name is followed by pairs of a field that has a colon, and a path. */
static int check_changes(struct commits *commits, const struct work *work, const struct strv *tips,
                         const char *which, const char *how, struct error *err)
{
	auto_buf struct buf output = { 0 };
	auto_strv struct strv fields = { 0 };
	const char *commit = "";

	TRY(walk(commits, tips,
	         (struct git_command){ .args = GIT_ARGS("log", which, how, "--raw", "-z",
	                                                "--no-renames", "--ignore-submodules=none",
	                                                "--format=%H", "--stdin"),
	                               .output = &output },
	         err));
	git_output_split(&output, '\0', &fields);
	for (size_t i = 0; i < fields.len; i++) {
		if (!strchr(fields.items[i], ':'))
			commit = fields.items[i];
		else if (++i < fields.len)
			TRY(check_path(commits, work, commit, fields.items[i], err));
	}
	return 0;
}

int commits_check(struct commits *commits, const struct work *work, const char *git_dir,
                  struct strv *tips, struct error *err)
{
	TRY(fill_quarantine(commits, work, git_dir, tips, err));
	TRY(list_new(commits, NULL, tips, &commits->new, err));
	/* A merge touches what it has beyond git's own merge, which git redoes for two parents. */
	TRY(check_changes(commits, work, tips, "--max-parents=2", "--diff-merges=remerge", err));
	TRY(check_changes(commits, work, tips, "--min-parents=3", "--diff-merges=separate", err));
	strv_sort_unique(&commits->left_out);
	return commits->left_out.len ? rewrite_commits(commits, tips, err) : 0;
}

int commits_import(const struct commits *commits, const struct strv *tips, struct error *err)
{
	if (commits->new.len == 0)
		return 0;
	return transfer(commits, tips, commits->quarantine,
	                (struct git_command){ .args = GIT_ARGS("index-pack", "--stdin"),
	                                      .git_dir = commits->repository->git_dir },
	                err);
}

void commits_free(struct commits *commits)
{
	free(take_ptr(&commits->quarantine));
	strv_free(&commits->boundary);
	strv_free(&commits->new);
	strv_free(&commits->left_out);
}
