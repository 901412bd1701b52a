/*
 * Linked into each program of the sanitised build. Most have no environment to take options from,
 * and no standard error that anybody reads.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A FIFO that `watch` makes. */
#define REPORTS "/usr/local/libexec/sbsh-reports"

static long reports_fd = -1;

static void open_reports(void)
{
	reports_fd = syscall(SYS_openat, AT_FDCWD, REPORTS, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
}

/* The others close what they do not know, and open it when they need it. */
__attribute__((constructor)) static void open_before_a_filter_forbids_it(void)
{
	if (strcmp(program_invocation_short_name, "sbsh-proxy") == 0)
		open_reports();
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the runtime and the linker choose these. */
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);
int __lsan_is_turned_off(void);
void __sanitizer_on_print(const char *text);
int __real_chroot(const char *path);
int __wrap_chroot(const char *path);
int __real_setrlimit(int resource, const struct rlimit *limit);
int __wrap_setrlimit(int resource, const struct rlimit *limit);

/* The core limit is the product's to set. A small quarantine keeps within the tests' limits. */
const char *__asan_default_options(void)
{
	return "disable_coredump=0:quarantine_size_mb=8:allocator_may_return_null=1";
}

const char *__ubsan_default_options(void)
{
	return "print_stacktrace=1";
}

/* The search for leaks needs ptrace, which the seccomp filters deny. */
int __lsan_is_turned_off(void)
{
	return prctl(PR_GET_SECCOMP) != 0;
}

/* The runtime is in the middle of a report, so this keeps clear of the functions that it watches.
 */
__attribute__((no_sanitize("address"))) void __sanitizer_on_print(const char *text)
{
	const volatile char *end = text;

	if (reports_fd < 0)
		open_reports();
	while (*end)
		end++;
	syscall(SYS_write, reports_fd, text, end - text);
}

int __wrap_chroot(const char *path)
{
	open_reports();
	return __real_chroot(path);
}

/* Init could not map its terabytes of shadow memory under the limit that stands in for a cgroup. */
int __wrap_setrlimit(int resource, const struct rlimit *limit)
{
	return resource == RLIMIT_DATA ? 0 : __real_setrlimit(resource, limit);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

/* The runtime's own does nothing, and tests look for locked secrets. */
int mlock(const void *addr, size_t len)
{
	return (int)syscall(SYS_mlock, addr, len);
}

/* The runtime asks this before each call that does not return, and dies if a filter refuses. */
int sigaltstack(const stack_t *ss, stack_t *oss)
{
	if (syscall(SYS_sigaltstack, ss, oss) == 0)
		return 0;
	if (ss || !oss)
		return -1;
	*oss = (stack_t){ .ss_flags = SS_DISABLE };
	return 0;
}
