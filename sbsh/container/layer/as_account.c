#include "container/layer/as_account.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"

#define OUTPUT_BYTES_MAX (1024UL * 1024 * 1024)

struct file_ids file_ids_of(const struct account *account)
{
	return (struct file_ids){ account->uid, account->gid, account->gids, account->groups.len };
}

static int become(const struct file_ids *ids, struct error *err)
{
	if (setgroups(ids->group_count, ids->groups) < 0 ||
	    setresgid(ids->gid, ids->gid, ids->gid) < 0 ||
	    setresuid(ids->uid, ids->uid, ids->uid) < 0)
		return error_set(err, errno, "cannot take on the rights of user %u", ids->uid);
	return 0;
}

/* The last byte says whether the others are the output or an error's text. */
static _Noreturn void send_result(int fd, int result, struct buf *output, const struct error *err)
{
	if (result < 0) {
		buf_resize(output, 0);
		buf_add_str(output, err->text);
	}
	buf_add_char(output, (char)(result == 0));
	_exit(fd_write_all(fd, output->data, output->len) < 0);
}

int as_account(const struct file_ids *ids, int keep_fd, account_work *work, const void *input,
               struct buf *output, struct error *err)
{
	int ends[2];
	int status = -1;

	if (geteuid() != 0 || ids->uid == 0)
		return work(input, output, err);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_set(err, errno, "cannot make a pipe");

	auto_close int read_fd = ends[0];
	auto_close int write_fd = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_set(err, errno, "cannot start a process as user %u", ids->uid);
	if (pid == 0) {
		if (fd_close_others((const int[]){ keep_fd, write_fd }, 2) < 0)
			_exit(1);
		send_result(write_fd, become(ids, err) ?: work(input, output, err), output, err);
	}
	fd_close(&write_fd);

	int result = fd_read_all(read_fd, OUTPUT_BYTES_MAX, output);

	fd_close(&read_fd);
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	if (result < 0 || status != 0 || output->len == 0)
		return error_msg(err, "the process that reads files as user %u has died", ids->uid);

	bool succeeded = output->data[output->len - 1];

	buf_resize(output, output->len - 1);
	return succeeded ? 0 : error_msg(err, "%s", output->data);
}
