#include "init/leftovers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"

#define DESCRIPTORS_MAX 256
#define STAT_BYTES_MAX 4096
/* In /proc/PID/stat, counted from the field after the name: utime, stime, cutime and cstime. */
#define FIRST_TIME_FIELD 11
#define TIME_FIELDS 4

void baseline_take(const int streams[STREAM_COUNT], int script_fd, struct baseline *ret_baseline)
{
	*ret_baseline = (struct baseline){ 0 };
	for (int i = 0; i < STREAM_COUNT; i++)
		fstat(streams[i], &ret_baseline->streams[i]);
	if (script_fd >= 0)
		fstat(script_fd, &ret_baseline->script);
	statvfs("/tmp", &ret_baseline->tmp);
}

static void add_limit(struct buf *out, char kind, char option, rlim_t value, rlim_t unit)
{
	buf_printf(out, "builtin ulimit -%c%c ", kind, option);
	if (value == RLIM_INFINITY)
		buf_add_str(out, "unlimited\n");
	else
		buf_printf(out, "%llu\n", (unsigned long long)(value / unit));
}

/* Only those that differ from init's, so that the others follow the policy. */
static void find_limits(pid_t bash, struct buf *out)
{
	static const struct {
		int resource;
		char option;
		rlim_t unit;
	} table[] = {
		{ RLIMIT_DATA, 'd', 1024 },    { RLIMIT_NICE, 'e', 1 },
		{ RLIMIT_FSIZE, 'f', 1024 },   { RLIMIT_SIGPENDING, 'i', 1 },
		{ RLIMIT_MEMLOCK, 'l', 1024 }, { RLIMIT_RSS, 'm', 1024 },
		{ RLIMIT_NOFILE, 'n', 1 },     { RLIMIT_MSGQUEUE, 'q', 1 },
		{ RLIMIT_RTPRIO, 'r', 1 },     { RLIMIT_RTTIME, 'R', 1 },
		{ RLIMIT_STACK, 's', 1024 },   { RLIMIT_CPU, 't', 1 },
		{ RLIMIT_NPROC, 'u', 1 },      { RLIMIT_AS, 'v', 1024 },
		{ RLIMIT_LOCKS, 'x', 1 },
	};

	for (size_t i = 0; i < ARRAY_LEN(table); i++) {
		struct rlimit own;
		struct rlimit its;

		if (getrlimit(table[i].resource, &own) < 0 ||
		    prlimit(bash, table[i].resource, NULL, &its) < 0)
			continue;
		if (its.rlim_cur != own.rlim_cur)
			add_limit(out, 'S', table[i].option, its.rlim_cur, table[i].unit);
		if (its.rlim_max != own.rlim_max)
			add_limit(out, 'H', table[i].option, its.rlim_max, table[i].unit);
	}
}

static bool is_same(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* The order of the redirections, in which each still finds the stream that it copies. */
enum stage {
	STAGE_FURTHER,
	STAGE_STANDARD,
	STAGE_SILENCED,
	STAGE_COUNT
};

/* Returns false for a descriptor that another container cannot have. file is NULL if closed. */
static bool describe(const struct baseline *baseline, int fd, const struct stat *file,
                     struct buf stages[STAGE_COUNT])
{
	struct buf *copies = &stages[fd < STREAM_COUNT ? STAGE_STANDARD : STAGE_FURTHER];
	struct stat null;

	if (!file)
		return buf_printf(&stages[STAGE_SILENCED], " %d>&-", fd), true;
	if (is_same(file, fd < STREAM_COUNT ? &baseline->streams[fd] : &baseline->script))
		return true;
	if (stat("/dev/null", &null) == 0 && is_same(file, &null))
		return buf_printf(&stages[STAGE_SILENCED], " %d<>/dev/null", fd), true;
	if (fd < STREAM_COUNT && copies->len > 0) /* They may have been swapped. */
		return false;
	for (int i = STREAM_COUNT - 1; i >= 0; i--)
		if (is_same(file, &baseline->streams[i]))
			return buf_printf(copies, " %d>&%d", fd, i), true;
	return false;
}

static bool find_redirections(const struct baseline *baseline, int proc_fd, struct buf *out)
{
	auto_close int dir_fd = openat(proc_fd, "fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct buf stages[STAGE_COUNT] = { 0 };
	auto_strv struct strv names = { 0 };
	bool is_complete = dir_list(proc_fd, "fd", &names) == 0 && names.len <= DESCRIPTORS_MAX;

	for (int fd = 0; fd < STREAM_COUNT; fd++)
		strv_push(&names, xasprintf("%d", fd));
	strv_sort_unique(&names);
	for (size_t i = 0; i < names.len && is_complete; i++) {
		struct stat file;
		bool is_open = fstatat(dir_fd, names.items[i], &file, 0) == 0;

		is_complete = (is_open || errno == ENOENT) &&
		              describe(baseline, (int)strtol(names.items[i], NULL, 10),
		                       is_open ? &file : NULL, stages);
	}
	for (int i = 0; i < STAGE_COUNT; i++) {
		buf_add_str(out, is_complete ? buf_str(&stages[i]) : "");
		buf_free(&stages[i]);
	}
	return is_complete;
}

static bool has_other_process(pid_t bash, pid_t waiter)
{
	auto_strv struct strv names = { 0 };

	if (dir_list(AT_FDCWD, "/proc", &names) < 0)
		return true;
	for (size_t i = 0; i < names.len; i++) {
		long pid = strtol(names.items[i], NULL, 10);

		if (pid > 1 && pid != bash && pid != waiter)
			return true;
	}
	return false;
}

static uint64_t find_cpu_us(int proc_fd)
{
	auto_buf struct buf text = { 0 };
	char *rest = file_read(proc_fd, "stat", STAT_BYTES_MAX, &text) == 0 && text.len
	                     ? strrchr(text.data, ')')
	                     : NULL;
	uint64_t ticks = 0;

	strsep(&rest, " ");
	for (int i = 0; rest && i < FIRST_TIME_FIELD + TIME_FIELDS; i++) {
		const char *field = strsep(&rest, " ");

		ticks += i < FIRST_TIME_FIELD ? 0 : strtoull(field, NULL, 10);
	}
	return ticks * 1000000 / (uint64_t)sysconf(_SC_CLK_TCK);
}

void leftovers_find(const struct baseline *baseline, pid_t bash, pid_t waiter,
                    struct leftovers *ret_leftovers)
{
	auto_free char *path = xasprintf("/proc/%d", bash);
	auto_close int proc_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statvfs tmp = { 0 };
	struct stat cwd;

	statvfs("/tmp", &tmp);
	*ret_leftovers = (struct leftovers){
		.has_processes = has_other_process(bash, waiter),
		.is_in_removed_directory =
			fstatat(proc_fd, "cwd", &cwd, 0) == 0 && cwd.st_nlink == 0,
		.has_written = tmp.f_ffree != baseline->tmp.f_ffree ||
		               tmp.f_bfree != baseline->tmp.f_bfree,
		.cpu_us = find_cpu_us(proc_fd),
	};
	ret_leftovers->has_open_files =
		!find_redirections(baseline, proc_fd, &ret_leftovers->redirections);
	find_limits(bash, &ret_leftovers->limits);
}

void leftovers_free(struct leftovers *leftovers)
{
	buf_free(&leftovers->limits);
	buf_free(&leftovers->redirections);
}

static bool is_among(const struct stat *file, const struct stat files[STREAM_COUNT])
{
	for (int i = 0; i < STREAM_COUNT; i++)
		if (is_same(file, &files[i]))
			return true;
	return false;
}

void filters_find(const struct baseline *baseline, pid_t bash, struct filters *filters)
{
	for (int fd = STDOUT_FILENO; fd < STREAM_COUNT; fd++) {
		auto_free char *path = xasprintf("/proc/%d/fd/%d", bash, fd);
		struct stat file;

		if (stat(path, &file) == 0 && S_ISFIFO(file.st_mode) &&
		    !is_among(&file, baseline->streams))
			filters->pipes[fd] = file;
	}
}

static bool has_no_writer(const char *pipe_path)
{
	auto_close int fd = open(pipe_path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	return poll(&(struct pollfd){ .fd = fd }, 1, 0) == 1;
}

bool filters_are_finishing(const struct filters *filters)
{
	auto_strv struct strv names = { 0 };

	(void)dir_list(AT_FDCWD, "/proc", &names);
	for (size_t i = 0; i < names.len; i++) {
		auto_free char *path = xasprintf("/proc/%s/fd/0", names.items[i]);
		struct stat input;

		if (stat(path, &input) == 0 && is_among(&input, filters->pipes) &&
		    has_no_writer(path))
			return true;
	}
	return false;
}
