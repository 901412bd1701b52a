#include "init/tracee.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include "base/fd.h"

#define AUXV_ENTRIES_MAX 128
/* How far below the stack pointer a message goes. exit_code() has this number in it. */
#define MESSAGE_ROOM 0x4000

static int read_registers(pid_t pid, struct user_regs_struct *ret_registers)
{
	struct iovec space = { ret_registers, sizeof(*ret_registers) };

	if (ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &space) < 0)
		return -errno;
	return space.iov_len == sizeof(*ret_registers) ? 0 : -ENOEXEC;
}

static int read_argv(int proc_fd, struct strv *argv)
{
	auto_buf struct buf text = { 0 };
	int result = file_read(proc_fd, "cmdline", ARGUMENT_BYTES_MAX, &text);

	for (size_t at = 0; result == 0 && at < text.len; at += strlen(text.data + at) + 1)
		strv_add(argv, text.data + at);
	if (argv->len == 0)
		strv_add(argv, "");
	return result;
}

/* In two parts, since the string may end just before the end of the stack. */
static int read_path_at(pid_t pid, uintptr_t address, char ret_path[PATH_MAX])
{
	size_t first = SMALLEST_PAGE - address % SMALLEST_PAGE;
	struct iovec local = { ret_path, PATH_MAX };
	struct iovec remote[] = { { (void *)address, first },
		                  { (void *)(address + first), PATH_MAX - first } };
	ssize_t got = process_vm_readv(pid, &local, 1, remote, ARRAY_LEN(remote), 0);
	bool ended = got > 0 && memchr(ret_path, '\0', (size_t)got);

	ret_path[PATH_MAX - 1] = '\0';
	if (got < 0)
		return -errno;
	return ended ? 0 : -ENAMETOOLONG;
}

int tracee_auxv(int proc_fd, uint64_t type, uintptr_t *ret_value)
{
	auto_close int fd = openat(proc_fd, "auxv", O_RDONLY | O_CLOEXEC);
	Elf64_auxv_t entries[AUXV_ENTRIES_MAX] = { 0 };

	if (fd < 0 || read(fd, entries, sizeof(entries)) < 0)
		return -errno;
	for (size_t i = 0; i < AUXV_ENTRIES_MAX && entries[i].a_type != AT_NULL; i++)
		if (entries[i].a_type == type)
			return *ret_value = entries[i].a_un.a_val, 0;
	return -ENOEXEC;
}

static int read_asked(pid_t pid, int proc_fd, char ret_path[PATH_MAX])
{
	uintptr_t address = 0;

	TRY(tracee_auxv(proc_fd, AT_EXECFN, &address));
	return read_path_at(pid, address, ret_path);
}

static int read_files(int proc_fd, struct loaded *loaded)
{
	if ((loaded->exe_fd = openat(proc_fd, "exe", O_RDONLY | O_CLOEXEC)) < 0 ||
	    (loaded->cwd_fd = openat(proc_fd, "cwd", O_PATH | O_CLOEXEC)) < 0 ||
	    readlinkat(proc_fd, "exe", loaded->exe_path, PATH_MAX - 1) < 0)
		return -errno;
	return 0;
}

static int open_proc(pid_t pid)
{
	char dir[32];

	snprintf(dir, sizeof(dir), "/proc/%d", pid);
	return open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int tracee_inspect(pid_t pid, struct loaded *ret_loaded, struct error *err)
{
	struct user_regs_struct registers;

	*ret_loaded = (struct loaded){ .exe_fd = -1, .cwd_fd = -1 };

	auto_close int proc_fd = open_proc(pid);
	int result = read_argv(proc_fd, &ret_loaded->argv);

	if (proc_fd < 0)
		return error_msg(err, "the program cannot be identified");
	if (result == 0 && (result = read_files(proc_fd, ret_loaded)) == 0 &&
	    (result = read_registers(pid, &registers)) == 0)
		result = read_asked(pid, proc_fd, ret_loaded->asked);
	if (result == -ENOEXEC)
		return error_msg(err, "only 64-bit programs run here");
	if (result == -EACCES || result == -EPERM)
		return error_msg(err,
		                 "a program that this account cannot read cannot be identified");
	return result < 0 ? error_set(err, -result, "the program cannot be identified") : 0;
}

void loaded_free(struct loaded *loaded)
{
	fd_close(&loaded->exe_fd);
	fd_close(&loaded->cwd_fd);
	strv_free(&loaded->argv);
}

/*
 * write(2, sp - MESSAGE_ROOM, len) and exit_group(status) as machine code, then a trap: the process
 * may have inherited a seccomp filter of the agent's own that makes the call return.
 */
struct exit_code {
	unsigned long words[5];
};

struct start {
	uintptr_t instruction;
	uintptr_t stack;
};

#if defined(__x86_64__)
#define USER_CS_64 0x33

static struct exit_code exit_code(unsigned char status, uint16_t len)
{
	/* clang-format off */
	const unsigned char bytes[sizeof(struct exit_code)] = {
		0xbf, STDERR_FILENO, 0, 0, 0,                /* mov $2, %edi */
		0x48, 0x8d, 0xb4, 0x24, 0, 0xc0, 0xff, 0xff, /* lea -0x4000(%rsp), %rsi */
		0xba, (uint8_t)len, (uint8_t)(len >> 8), 0, 0, /* mov $len, %edx */
		0xb8, SYS_write, 0, 0, 0,                    /* mov $write, %eax */
		0x0f, 0x05,                                  /* syscall */
		0xbf, status, 0, 0, 0,                       /* mov $status, %edi */
		0xb8, SYS_exit_group, 0, 0, 0,               /* mov $exit_group, %eax */
		0x0f, 0x05,                                  /* syscall */
		0x0f, 0x0b,                                  /* ud2 */
	};
	/* clang-format on */
	struct exit_code code;

	memcpy(&code, bytes, sizeof(code));
	return code;
}

/* A 32-bit program is switched to 64-bit mode, so that the same code ends it. */
static int read_start(pid_t pid, struct start *ret_start)
{
	errno = 0;
	ret_start->instruction =
		(uintptr_t)ptrace(PTRACE_PEEKUSER, pid, offsetof(struct user, regs.rip), 0L);
	ret_start->stack =
		(uintptr_t)ptrace(PTRACE_PEEKUSER, pid, offsetof(struct user, regs.rsp), 0L);
	if (errno || ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, regs.cs), (long)USER_CS_64))
		return -EIO;
	return 0;
}
#elif defined(__aarch64__)
static struct exit_code exit_code(unsigned char status, uint16_t len)
{
	const uint32_t instructions[] = {
		0xd2800000U | STDERR_FILENO << 5,    /* mov x0, #2 */
		0xd14013e1U,                         /* sub x1, sp, #0x4000 */
		0xd2800002U | (uint32_t)len << 5,    /* mov x2, #len */
		0xd2800008U | SYS_write << 5,        /* mov x8, #write */
		0xd4000001U,                         /* svc #0 */
		0xd2800000U | (uint32_t)status << 5, /* mov x0, #status */
		0xd2800008U | SYS_exit_group << 5,   /* mov x8, #exit_group */
		0xd4000001U,                         /* svc #0 */
		0,                                   /* udf */
		0,
	};
	struct exit_code code;

	memcpy(&code, instructions, sizeof(code));
	return code;
}

static int read_start(pid_t pid, struct start *ret_start)
{
	struct user_regs_struct registers = { 0 };
	int result = read_registers(pid, &registers);

	*ret_start = (struct start){ registers.pc, registers.sp };
	return result;
}
#endif

/* Writes whole words. The mapping is private, so a file and its other users see nothing of this. */
static bool poke(pid_t pid, uintptr_t address, const void *bytes, size_t len)
{
	for (size_t at = 0; at < len; at += sizeof(long)) {
		unsigned long word = 0;

		memcpy(&word, (const char *)bytes + at, MIN(sizeof(word), len - at));
		if (ptrace(PTRACE_POKETEXT, pid, address + at, word) < 0)
			return false;
	}
	return true;
}

/* A write that fails must not change the status, nor stop a background job. */
static bool block_write_signals(pid_t pid)
{
	uint64_t mask = 1ULL << (SIGPIPE - 1) | 1ULL << (SIGXFSZ - 1) | 1ULL << (SIGTTOU - 1);

	return ptrace(PTRACE_SETSIGMASK, pid, sizeof(mask), &mask) == 0;
}

bool tracee_evict(pid_t pid, unsigned char status, const char *message)
{
	size_t len = message ? strnlen(message, MESSAGE_ROOM) : 0;
	struct start start;
	bool is_readable = read_start(pid, &start) == 0;
	bool has_message = is_readable && block_write_signals(pid) && len > 0 &&
	                   poke(pid, start.stack - MESSAGE_ROOM, message, len);
	struct exit_code code = exit_code(status, has_message ? (uint16_t)len : 0);

	if (is_readable && poke(pid, start.instruction, &code, sizeof(code)))
		return has_message;
	kill(pid, SIGKILL);
	return false;
}

/* However short the path is, there is room: the kernel leaves a word free above it. */
void tracee_hide_asked(pid_t pid)
{
	auto_close int proc_fd = open_proc(pid);
	uintptr_t address = 0;

	if (tracee_auxv(proc_fd, AT_EXECFN, &address) < 0 ||
	    !poke(pid, address, "/proc/", sizeof("/proc/")))
		kill(pid, SIGKILL);
}

pid_t tracee_parent(pid_t pid)
{
	auto_free char *path = xasprintf("/proc/%d/stat", pid);
	auto_buf struct buf stat = { 0 };

	if (file_read(AT_FDCWD, path, SMALLEST_PAGE, &stat) < 0)
		return 0;

	/* PID (NAME) STATE PARENT, where the name may hold anything. */
	const char *name_end = strrchr(buf_str(&stat), ')');

	return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}
