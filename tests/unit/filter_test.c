/* What the seccomp filters let through, against the same calls without them. */
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/fd.h"
#include "container/filter.h"
#include "unit.h"

static int terminal;

static bool read_a_file(void)
{
	return open("/dev/null", O_RDONLY) >= 0;
}

static bool write_a_file(void)
{
	return open("/dev/null", O_WRONLY) >= 0;
}

static bool reach_the_network(void)
{
	return socket(AF_INET, SOCK_STREAM, 0) >= 0;
}

static bool reach_a_local_service(void)
{
	return socket(AF_UNIX, SOCK_STREAM, 0) >= 0;
}

static bool start_a_process(void)
{
	return fork() >= 0;
}

static bool start_a_program(void)
{
	return execl("/bin/true", "true", NULL) == 0;
}

static bool send_a_signal(void)
{
	return kill(0, 0) == 0;
}

static bool set_a_limit(void)
{
	return setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) == 0;
}

static bool map_code(void)
{
	return mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

static bool ask_the_terminal(void)
{
	return ioctl(terminal, TIOCGWINSZ, &(struct winsize){ 0 }) == 0;
}

static bool read_the_terminal(void)
{
	return read(terminal, &(char){ 0 }, 0) == 0;
}

static bool change_the_terminal(void)
{
	struct termios modes;

	if (tcgetattr(terminal, &modes) < 0)
		return false;
	modes.c_cc[VERASE]++;

	cc_t wanted = modes.c_cc[VERASE];

	return tcsetattr(terminal, TCSADRAIN, &modes) == 0 && tcgetattr(terminal, &modes) == 0 &&
	       modes.c_cc[VERASE] == wanted;
}

static const struct {
	bool (*act)(void);
	bool editor;
	bool proxy;
	bool ssh_agent;
	bool daemon;
	bool runner;
} actions[] = {
	{ read_a_file, .proxy = true, .ssh_agent = true, .daemon = true },
	{ write_a_file, .ssh_agent = true, .daemon = true },
	{ reach_the_network, .proxy = true, .daemon = true },
	{ reach_a_local_service, .ssh_agent = true, .daemon = true },
	{ start_a_process, .ssh_agent = true, .daemon = true },
	{ start_a_program, .ssh_agent = true },
	{ send_a_signal, .daemon = true },
	{ set_a_limit, .ssh_agent = true, .daemon = true },
	{ map_code, .proxy = true, .ssh_agent = true, .daemon = true, .runner = true },
	{ ask_the_terminal, .editor = true, .runner = true },
	{ read_the_terminal, .proxy = true, .ssh_agent = true, .daemon = true, .runner = true },
	{ change_the_terminal, .editor = false },
};

static bool succeeds(bool (*act)(void), const enum filter *filter)
{
	pid_t pid = fork();
	struct error err;
	int status;

	if (pid == 0)
		syscall(SYS_exit_group, filter && filter_load(*filter, &err) < 0 ? 2 : !act());
	ck_assert(waitpid(pid, &status, 0) == pid && WIFEXITED(status) && WEXITSTATUS(status) < 2);
	return status == 0;
}

START_TEST(a_helper_can_do_only_its_job)
{
	auto_close int fd = terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);

	ck_assert(fd >= 0 && succeeds(actions[_i].act, NULL));
	ck_assert(succeeds(actions[_i].act, &(enum filter){ FILTER_EDITOR }) == actions[_i].editor);
	ck_assert(succeeds(actions[_i].act, &(enum filter){ FILTER_PROXY }) == actions[_i].proxy);
	ck_assert(succeeds(actions[_i].act, &(enum filter){ FILTER_SSH_AGENT }) ==
	          actions[_i].ssh_agent);
	ck_assert(succeeds(actions[_i].act, &(enum filter){ FILTER_DAEMON }) == actions[_i].daemon);
	ck_assert(succeeds(actions[_i].act, &(enum filter){ FILTER_RUNNER }) == actions[_i].runner);
}

#define BAD_TYPE 0xff0
/* With CLONE_SIGHAND but no CLONE_VM, nothing is cloned. */
#define BAD_CLONE(flags) \
	SYS_clone, \
	{ \
		(flags) | CLONE_SIGHAND \
	}

/* The kernel itself rejects each of these, but in other words than the filter's. */
static const struct call {
	enum filter filter;
	int refusal;
	long number;
	long args[3];
} calls[] = {
	{ FILTER_CONTAINER, ENOSYS, SYS_name_to_handle_at, { -1 } },
	{ FILTER_CONTAINER, ENOSYS, SYS_clone3, { 0 } },
	{ FILTER_CONTAINER, EPERM, SYS_setns, { -1 } },
	{ FILTER_CONTAINER, EPERM, SYS_pidfd_getfd, { -1 } },
	{ FILTER_CONTAINER, ENOSYS, BAD_CLONE(CLONE_NEWUSER) },
	{ FILTER_CONTAINER, ENOSYS, BAD_CLONE(CLONE_NEWNET) },
	{ FILTER_CONTAINER, ENOSYS, SYS_socket, { AF_VSOCK, BAD_TYPE } },
	{ FILTER_CONTAINER, ENOSYS, SYS_socket, { AF_PACKET, BAD_TYPE } },
	{ FILTER_CONTAINER, ENOSYS, SYS_socket, { AF_NETLINK, BAD_TYPE, NETLINK_NETFILTER } },
	{ FILTER_COMMAND, EPERM, BAD_CLONE(CLONE_NEWUSER) },
	{ FILTER_COMMAND, EPERM, SYS_ioctl, { -1, TIOCSTI } },
	{ FILTER_COMMAND, EPERM, SYS_ioctl, { -1, 1L << 32 | TIOCSTI } },
	{ FILTER_COMMAND, EPERM, SYS_ioctl, { -1, TIOCLINUX } },
	{ FILTER_COMMAND, EPERM, SYS_ioctl, { -1, TIOCSETD } },
	{ FILTER_RUNNER, ENOSYS, SYS_ioctl, { -1, TIOCSTI } },
	{ FILTER_SESSION, ENOSYS, SYS_ioctl, { -1, TIOCSTI } },
	{ FILTER_SESSION, ENOSYS, SYS_socket, { AF_INET, BAD_TYPE } },
	{ FILTER_SESSION, ENOSYS, SYS_ptrace, { -1 } },
	{ FILTER_SUPERVISOR, EPERM, SYS_kill, { 0, -1 } },
	{ FILTER_SUPERVISOR, EPERM, SYS_fcntl, { -1, F_SETOWN } },
	{ FILTER_SUPERVISOR, EPERM, SYS_prlimit64, { -1 } },
	{ FILTER_SUPERVISOR, EPERM, BAD_CLONE(0) },
	{ FILTER_DAEMON, ENOSYS, BAD_CLONE(CLONE_NEWUSER) },
	{ FILTER_TRACED, EPERM, SYS_ioctl, { -1, TIOCSTI } },
	{ FILTER_TRACED, EPERM, SYS_ptrace, { -1, -1 } },
	{ FILTER_TRACED, EPERM, BAD_CLONE(CLONE_UNTRACED) },
	{ FILTER_TRACED, EPERM, BAD_CLONE(CLONE_FS) },
};

static const struct call *call;

static bool meet_refusal(void)
{
	return syscall(call->number, call->args[0], call->args[1], call->args[2], 0, 0) < 0 &&
	       errno == call->refusal;
}

START_TEST(each_rule_stops_its_call)
{
	call = &calls[_i];
	ck_assert(succeeds(meet_refusal, &call->filter));
	/* A filter around this test, such as Docker's, may refuse it too. */
	ck_assert(!succeeds(meet_refusal, NULL) || prctl(PR_GET_SECCOMP) > 0);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_helper_can_do_only_its_job, 0, ARRAY_LEN(actions));
	tcase_add_loop_test(tests, each_rule_stops_its_call, 0, ARRAY_LEN(calls));
}
