#include "init/preloaded_bash.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/text.h"
#include "init/listener.h"
#include "init/tracee.h"

#define LINE_ROOM 8192
/* It is ud2 on x86-64 and udf on arm64: SIGILL, with the program counter still at this word. */
#define ILLEGAL_WORD 0x0b0fL
#define EXEC_STOP (SIGTRAP | PTRACE_EVENT_EXEC << 8)
#define CALL_STOP (SIGTRAP | 0x80)

static char line[LINE_ROOM];

static bool stops_with(pid_t pid, int code)
{
	siginfo_t info = { 0 };

	/* WNOWAIT leaves a dead child unreaped, so that its pid stays safe to signal. */
	return waitid(P_PID, (id_t)pid, &info, WEXITED | WSTOPPED | WNOWAIT) == 0 &&
	       info.si_code == CLD_TRAPPED && info.si_status == code;
}

static bool run_to(pid_t pid, uintptr_t address)
{
	errno = 0;

	long word = ptrace(PTRACE_PEEKTEXT, pid, address, 0L);

	return errno == 0 && ptrace(PTRACE_POKETEXT, pid, address, ILLEGAL_WORD) == 0 &&
	       ptrace(PTRACE_CONT, pid, 0L, 0L) == 0 && stops_with(pid, SIGILL) &&
	       ptrace(PTRACE_POKETEXT, pid, address, word) == 0;
}

/* With these, setlocale() reads files of the agent's choice, and may load code. */
static bool steers_locale(const struct strv *env)
{
	for (size_t i = 0; i < env->len; i++) {
		const char *variable = env->items[i];
		bool names_locale = text_after(variable, "LANG") || text_after(variable, "LC_");

		if (text_after(variable, "LOCPATH=") || text_after(variable, "GCONV_PATH=") ||
		    (names_locale && strchr(variable, '/')))
			return true;
	}
	return false;
}

/* Bash first tries its terminal and loads its locale. Its next call is getuid(). */
static bool is_part_of_loading(uint64_t call)
{
	static const uint64_t calls[] = { SYS_openat, SYS_fstat, SYS_newfstatat, SYS_read,
		                          SYS_close,  SYS_ioctl, SYS_mmap,       SYS_munmap,
		                          SYS_brk,    SYS_futex, SYS_getrandom };

	for (size_t i = 0; i < ARRAY_LEN(calls); i++)
		if (calls[i] == call)
			return true;
	return false;
}

static bool run_past_locale(pid_t pid)
{
	struct __ptrace_syscall_info info;

	do {
		if (ptrace(PTRACE_SYSCALL, pid, 0L, 0L) < 0 || !stops_with(pid, CALL_STOP) ||
		    ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(info), &info) < 0)
			return false;
	} while (info.op == PTRACE_SYSCALL_INFO_EXIT || is_part_of_loading(info.entry.nr));
	return true;
}

/* The kernel lays out the arguments, the environment and the program's path end to end. */
static bool find_line(struct preloaded_bash *preloaded_bash, uintptr_t path_address)
{
	const struct strv *env = &preloaded_bash->expected_env.env;
	auto_free char *found = xmalloc(LINE_ROOM);

	preloaded_bash->line_address = path_address - LINE_ROOM;
	for (size_t i = 0; i < env->len; i++)
		preloaded_bash->line_address -= strlen(env->items[i]) + 1;
	return process_vm_readv(preloaded_bash->bash.pid, &(struct iovec){ found, LINE_ROOM }, 1,
	                        &(struct iovec){ (void *)preloaded_bash->line_address, LINE_ROOM },
	                        1, 0) == LINE_ROOM &&
	       memcmp(found, line, LINE_ROOM) == 0;
}

/* A bash without the gate is traced too, until bash_release() lets it go with its line. */
static bool run_to_exec(struct bash *bash)
{
	struct error ignored;

	if (!bash->is_gated && gate_attach(bash->pid, &ignored) < 0)
		return false;
	bash_release(bash);
	return (bash->is_gated || listener_pass_bash(bash->listener_fd, bash->pid)) &&
	       stops_with(bash->pid, EXEC_STOP);
}

static bool load(struct preloaded_bash *preloaded_bash)
{
	if (!run_to_exec(&preloaded_bash->bash))
		return false;

	auto_free char *dir = xasprintf("/proc/%d", preloaded_bash->bash.pid);
	auto_close int proc_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	uintptr_t path_address = 0;
	uintptr_t entry = 0;

	return tracee_auxv(proc_fd, AT_EXECFN, &path_address) == 0 &&
	       tracee_auxv(proc_fd, AT_ENTRY, &entry) == 0 &&
	       find_line(preloaded_bash, path_address) && run_to(preloaded_bash->bash.pid, entry) &&
	       (steers_locale(&preloaded_bash->expected_env.env) ||
	        run_past_locale(preloaded_bash->bash.pid));
}

static void end(struct preloaded_bash *preloaded_bash)
{
	int status = 0;

	if (preloaded_bash->bash.pid > 0 && kill(preloaded_bash->bash.pid, SIGKILL) == 0)
		while (waitpid(preloaded_bash->bash.pid, &status, 0) > 0 && WIFSTOPPED(status))
			continue;
	preloaded_bash->bash.pid = 0;
	fd_close(&preloaded_bash->bash.latch_fd);
	fd_close(&preloaded_bash->bash.listener_fd);
	streams_close(&preloaded_bash->streams);
}

void preloaded_bash_start(const struct message *expected_env, const struct ruleset *rules,
                          struct preloaded_bash *preloaded_bash)
{
	struct error ignored; /* The command's own bash will meet it again. */

	if (!command_unpack(expected_env, &preloaded_bash->expected_env) ||
	    streams_open(preloaded_bash->expected_env.streams, &preloaded_bash->streams, &ignored) <
	            0)
		return;
	preloaded_bash->expected_env.line = memset(line, ' ', LINE_ROOM - 1);
	preloaded_bash->bash = (struct bash){ .latch_fd = -1, .listener_fd = -1 };
	if (bash_prepare(&preloaded_bash->expected_env, &preloaded_bash->streams, rules,
	                 &preloaded_bash->bash, &ignored) < 0 ||
	    !load(preloaded_bash))
		end(preloaded_bash);
}

/* The unused part of the line's buffer shows only in /proc/PID/cmdline, as NULs. */
static bool suits(const struct preloaded_bash *preloaded_bash, const struct command *command)
{
	const struct command *expected_env = &preloaded_bash->expected_env;

	return strlen(command->line) < LINE_ROOM && !bash_takes_for_option(command->line) &&
	       !strstr(command->line, "cmdline") && command->args.len == 0 &&
	       command->shell_state.len == 0 && strv_equal(&command->env, &expected_env->env) &&
	       memcmp(command->streams, expected_env->streams, sizeof(command->streams)) == 0;
}

static bool write_line(const struct preloaded_bash *preloaded_bash, const char *text)
{
	memcpy(memset(line, 0, LINE_ROOM), text, strlen(text) + 1);
	return process_vm_writev(preloaded_bash->bash.pid, &(struct iovec){ line, LINE_ROOM }, 1,
	                         &(struct iovec){ (void *)preloaded_bash->line_address, LINE_ROOM },
	                         1, 0) == LINE_ROOM;
}

bool preloaded_bash_take(struct preloaded_bash *preloaded_bash, const struct command *command,
                         struct streams *ret_streams, struct bash *ret_bash)
{
	if (preloaded_bash->bash.pid == 0)
		return false;
	if (!suits(preloaded_bash, command) || !write_line(preloaded_bash, command->line)) {
		end(preloaded_bash);
		return false;
	}
	*ret_streams = preloaded_bash->streams;
	*ret_bash = preloaded_bash->bash;
	return true;
}
