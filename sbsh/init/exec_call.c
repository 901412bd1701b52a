#include "init/exec_call.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "init/tracee.h"
#include "verdict/path_trust.h"

#define STATUS_BYTES_MAX (1024UL * 1024)
/* The kernel's MAX_ARG_STRLEN. */
#define ARGUMENT_PAGES_MAX 32

/* A thread's memory, with the page that was read last. */
struct memory {
	pid_t thread;
	bool has_page;
	uint64_t page_address;
	char page[SMALLEST_PAGE];
};

/* The bytes from address to the end of its page. */
static int read_rest_of_page(struct memory *memory, uint64_t address, struct bytes *ret_bytes)
{
	size_t offset = address % SMALLEST_PAGE;
	struct iovec local = { memory->page, SMALLEST_PAGE };
	struct iovec remote = { (void *)(address - offset), SMALLEST_PAGE };

	if (!memory->has_page || memory->page_address != address - offset) {
		memory->page_address = address - offset;
		memory->has_page = process_vm_readv(memory->thread, &local, 1, &remote, 1, 0) > 0;
		if (!memory->has_page)
			return errno == EPERM || errno == EACCES ? -EPERM : -EFAULT;
	}
	*ret_bytes = (struct bytes){ memory->page + offset, SMALLEST_PAGE - offset };
	return 0;
}

static int read_string(struct memory *memory, uint64_t address, size_t max, struct buf *out)
{
	struct bytes rest = { "", 0 };

	while (out->len < max) {
		TRY(read_rest_of_page(memory, address + out->len, &rest));

		size_t len = strnlen(rest.data, rest.len);

		buf_add(out, rest.data, len);
		if (len < rest.len)
			break;
	}
	return out->len < max ? 0 : -E2BIG;
}

/* The pointer may be unaligned, and so lie on two pages. */
static int read_pointer(struct memory *memory, uint64_t address, uint64_t *ret_pointer)
{
	struct bytes rest = { "", 0 };

	for (size_t i = 0; i < sizeof(*ret_pointer); i++) {
		TRY(read_rest_of_page(memory, address + i, &rest));
		((char *)ret_pointer)[i] = *(const char *)rest.data;
	}
	return 0;
}

static int read_argv(struct memory *strings, uint64_t address, struct strv *argv)
{
	struct memory pointers = { .thread = strings->thread };
	size_t argument_max = ARGUMENT_PAGES_MAX * (size_t)getpagesize();
	uint64_t pointer = 0;

	for (size_t total = 0; address; address += sizeof(pointer)) {
		auto_buf struct buf argument = { 0 };

		TRY(read_pointer(&pointers, address, &pointer));
		if (!pointer)
			break;
		TRY(read_string(strings, pointer, argument_max, &argument));
		total += sizeof(pointer) + argument.len + 1;
		if (total > ARGUMENT_BYTES_MAX)
			return -E2BIG;
		strv_add(argv, buf_str(&argument));
	}
	return 0;
}

static pid_t status_field(const struct buf *status, const char *label)
{
	const char *line = strstr(buf_str(status), label);

	return line ? (pid_t)strtol(line + strlen(label), NULL, 10) : 0;
}

static void read_family(pid_t thread, struct exec_call *call)
{
	auto_free char *path = xasprintf("/proc/%d/status", thread);
	auto_buf struct buf status = { 0 };

	(void)file_read(AT_FDCWD, path, STATUS_BYTES_MAX, &status);
	call->pid = status_field(&status, "\nTgid:") ?: thread;
	call->parent = status_field(&status, "\nPPid:");
}

/* The links in /proc/self would lead to init's files, and not to the caller's. */
static int open_outside_proc(int dir_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS };
	auto_close int fd = (int)syscall(SYS_openat2, dir_fd, path, &how, sizeof(how));
	struct statfs fs;

	return fd >= 0 && fstatfs(fd, &fs) == 0 && fs.f_type != PROC_SUPER_MAGIC ? take_fd(&fd)
	                                                                         : -1;
}

/* Whether a part of the path is absent from a directory that is the same for the caller. */
static bool is_missing(int dir_fd, const char *path)
{
	auto_free char *prefix = xstrdup(path);

	for (char *name; *(name = (char *)path_name(prefix));) {
		bool is_absent =
			faccessat(dir_fd, prefix, F_OK, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT;

		*name = '\0';

		auto_close int parent_fd = open_outside_proc(dir_fd, *prefix ? prefix : ".");

		if (!is_absent || parent_fd >= 0)
			return is_absent;
		while (name > prefix && name[-1] == '/')
			*--name = '\0';
	}
	return false;
}

/* Opens the usual ways for a process to name its own program or descriptor. -1 for other paths. */
static int open_own(pid_t thread, const char *path)
{
	const char *in_proc = text_after(path, "/proc/self/");
	const char *in_dev = text_after(path, "/dev/fd/");

	if (!in_proc && !in_dev)
		return -1;

	auto_free char *own =
		xasprintf("/proc/%d/%s%s", thread, in_dev ? "fd/" : "", in_dev ?: in_proc);

	return open(own, O_PATH | O_CLOEXEC);
}

static int open_start(pid_t thread, int callers_fd)
{
	auto_free char *path = callers_fd == AT_FDCWD
	                               ? xasprintf("/proc/%d/cwd", thread)
	                               : xasprintf("/proc/%d/fd/%d", thread, callers_fd);

	return open(path, O_PATH | O_CLOEXEC);
}

static bool is_executable(int fd)
{
	auto_free char *path = xasprintf("/proc/self/fd/%d", fd);
	struct stat st;

	return fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && access(path, X_OK) == 0;
}

static int find_program(pid_t thread, int callers_fd, const char *asked, char **ret_path)
{
	auto_close int start_fd = asked[0] == '/' ? -1 : open_start(thread, callers_fd);
	auto_close int fd = asked[0] ? open_outside_proc(start_fd, asked) : take_fd(&start_fd);

	if (fd < 0 && is_missing(start_fd, asked))
		return -ENOENT;
	if (fd < 0)
		fd = open_own(thread, asked);
	if (fd >= 0 && !is_executable(fd))
		return -EACCES;
	*ret_path = (fd >= 0 ? path_of_fd(fd) : NULL) ?: xstrdup(asked);
	return 0;
}

int exec_call_read(const struct seccomp_notif *request, struct exec_call *ret_call)
{
	bool is_at = request->data.nr == SYS_execveat;
	const __u64 *args = request->data.args;
	struct memory memory = { .thread = (pid_t)request->pid };
	auto_buf struct buf asked = { 0 };

	*ret_call = (struct exec_call){ 0 };
	read_family(memory.thread, ret_call);

	int result = read_string(&memory, args[is_at ? 1 : 0], PATH_MAX, &asked);

	if (result < 0)
		return result == -E2BIG ? -ENAMETOOLONG : result;
	if (asked.len == 0 && !(is_at && (args[4] & AT_EMPTY_PATH)))
		return -ENOENT;
	TRY(find_program(memory.thread, is_at ? (int)args[0] : AT_FDCWD, buf_str(&asked),
	                 &ret_call->path));
	return read_argv(&memory, args[is_at ? 2 : 1], &ret_call->argv);
}

void exec_call_free(struct exec_call *call)
{
	free(call->path);
	strv_free(&call->argv);
}
