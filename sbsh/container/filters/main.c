/*
 * Prints the seccomp filters as C arrays, for the architecture named by its argument, or with
 * `docker` the container's filter as a profile for Docker. It runs when sbsh is built, since
 * compiling them takes longer than starting a container.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "container/filters/compact.h"
#include "container/filters/syscalls.h"

#define DENY SCMP_ACT_ERRNO(EPERM)
#define PRETEND SCMP_ACT_ERRNO(0)
#define API_WITH_KILL_PROCESS 3
#define BINARY_TREE 2
/* glibc's headers hide these, which it uses from 2.42 on: TCGETS2 and TCSETSW2. */
#define GET_MODES_2 0x802c542a
#define SET_MODES_2 0x402c542c

/* The kernel ignores the upper half of an int argument, so a denial must too. */
#define INT_IS(arg, value) SCMP_CMP(arg, SCMP_CMP_MASKED_EQ, 0xffffffffU, value)
#define BITS_ARE(arg, mask, value) SCMP_CMP(arg, SCMP_CMP_MASKED_EQ, mask, value)

static const unsigned long namespace_flags[] = {
	CLONE_NEWUSER, CLONE_NEWNS,  CLONE_NEWPID,    CLONE_NEWNET,
	CLONE_NEWIPC,  CLONE_NEWUTS, CLONE_NEWCGROUP,
};

static void must(int result, const char *what)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", what, strerror(-result));
}

/* As part of a C string that holds JSON. The container's filter needs no other forms. */
static void print_rule(uint32_t action, const char *name, unsigned count,
                       const struct scmp_arg_cmp *args)
{
	static const char *joint = "";

	must(action == SCMP_ACT_ALLOW || action == DENY ? 0 : -EINVAL, name);
	printf("\t\"%s{\\\"names\\\":[\\\"%s\\\"],\\\"action\\\":\\\"SCMP_ACT_%s\\\"", joint, name,
	       action == DENY ? "ERRNO" : "ALLOW");
	if (action == DENY)
		printf(",\\\"errnoRet\\\":%d", EPERM);
	for (unsigned i = 0; i < count; i++) {
		must(args[i].op == SCMP_CMP_MASKED_EQ ? 0 : -EINVAL, name);
		printf("%s{\\\"index\\\":%u,\\\"op\\\":\\\"SCMP_CMP_MASKED_EQ\\\","
		       "\\\"value\\\":%" PRIu64 ",\\\"valueTwo\\\":%" PRIu64 "}",
		       i ? "," : ",\\\"args\\\":[", args[i].arg, args[i].datum_a, args[i].datum_b);
	}
	printf("%s}\"\n", count ? "]" : "");
	joint = ",";
}

/* With no filter, the rule goes to Docker's profile. */
static void add_rule(scmp_filter_ctx filter, uint32_t action, const char *name, unsigned count,
                     const struct scmp_arg_cmp *args)
{
	int number = seccomp_syscall_resolve_name(name);

	if (filter)
		must(seccomp_rule_add_array(filter, action, number, count, args), name);
	else
		print_rule(action, name, count, args);
}

#define RULE(filter, action, name, count, ...) \
	add_rule(filter, action, #name, count, (const struct scmp_arg_cmp[]){ __VA_ARGS__ })

static void add_all(scmp_filter_ctx filter, uint32_t action, const char *names)
{
	while (*names) {
		char name[64];
		int len = (int)strcspn(names, " ");

		snprintf(name, sizeof(name), "%.*s", len, names);
		add_rule(filter, action, name, 0, NULL);
		names += len + (names[len] == ' ');
	}
}

/* clone3() is left out: its flags lie in memory, where no filter can see them. */
static void state_container(scmp_filter_ctx filter)
{
	unsigned long namespaces = 0;

	for (size_t i = 0; i < ARRAY_LEN(namespace_flags); i++)
		namespaces |= namespace_flags[i];
	add_all(filter, SCMP_ACT_ALLOW, allowed_syscalls);
	add_all(filter, DENY, privileged_syscalls);
	RULE(filter, SCMP_ACT_ALLOW, clone, 1, BITS_ARE(0, namespaces, 0));
	RULE(filter, SCMP_ACT_ALLOW, unshare, 1, BITS_ARE(0, namespaces, 0));
	/* Other families, such as AF_VSOCK, are not confined by a network namespace. */
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_UNIX));
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_INET));
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_INET6));
	RULE(filter, SCMP_ACT_ALLOW, socket, 2, INT_IS(0, AF_NETLINK), INT_IS(2, NETLINK_ROUTE));
	RULE(filter, SCMP_ACT_ALLOW, socket, 2, INT_IS(0, AF_NETLINK),
	     INT_IS(2, NETLINK_SOCK_DIAG));
	RULE(filter, SCMP_ACT_ALLOW, socketpair, 1, INT_IS(0, AF_UNIX));
}

static void state_command(scmp_filter_ctx filter)
{
	/* The container's filter stops these too, but with a misleading ENOSYS. */
	for (size_t i = 0; i < ARRAY_LEN(namespace_flags); i++) {
		RULE(filter, DENY, clone, 1, BITS_ARE(0, namespace_flags[i], namespace_flags[i]));
		RULE(filter, DENY, unshare, 1, BITS_ARE(0, namespace_flags[i], namespace_flags[i]));
	}
	RULE(filter, DENY, ioctl, 1, INT_IS(1, TIOCSTI));
	RULE(filter, DENY, ioctl, 1, INT_IS(1, TIOCLINUX));
	RULE(filter, DENY, ioctl, 1, INT_IS(1, TIOCSETD));
	/* Starving init of descriptors or memory. */
	RULE(filter, DENY, prlimit64, 2, INT_IS(0, 1), SCMP_CMP(2, SCMP_CMP_NE, 0));
	/* A core limit of 0 would let dumps reach a pipe, but gpg and others insist on setting it.
	 */
	RULE(filter, PRETEND, setrlimit, 1, INT_IS(0, RLIMIT_CORE));
	RULE(filter, PRETEND, prlimit64, 2, INT_IS(1, RLIMIT_CORE), SCMP_CMP(2, SCMP_CMP_NE, 0));
}

static void state_traced(scmp_filter_ctx filter)
{
	state_command(filter);
	add_all(filter, DENY, "ptrace process_vm_readv process_vm_writev");
	RULE(filter, DENY, clone, 1, BITS_ARE(0, CLONE_UNTRACED, CLONE_UNTRACED));
	/* Another process could change the working directory while the gate judges a script. */
	RULE(filter, DENY, clone, 1, BITS_ARE(0, CLONE_FS | CLONE_THREAD, CLONE_FS));
}

/* It can write to the terminal and ask about it, but neither read it nor change its modes. */
static void state_editor(scmp_filter_ctx filter)
{
	add_all(filter, SCMP_ACT_ALLOW, editor_syscalls);
	RULE(filter, SCMP_ACT_ALLOW, mmap, 2, BITS_ARE(2, PROT_EXEC, 0),
	     BITS_ARE(3, MAP_ANONYMOUS, MAP_ANONYMOUS));
	RULE(filter, SCMP_ACT_ALLOW, ioctl, 1, INT_IS(1, TIOCGWINSZ));
	RULE(filter, SCMP_ACT_ALLOW, ioctl, 1, INT_IS(1, TCGETS));
	RULE(filter, SCMP_ACT_ALLOW, ioctl, 1, INT_IS(1, GET_MODES_2));
	RULE(filter, PRETEND, ioctl, 1, INT_IS(1, TCSETSW));
	RULE(filter, PRETEND, ioctl, 1, INT_IS(1, SET_MODES_2));
}

static void state_proxy(scmp_filter_ctx filter)
{
	add_all(filter, SCMP_ACT_ALLOW, proxy_syscalls);
	RULE(filter, SCMP_ACT_ALLOW, openat, 1, BITS_ARE(2, O_ACCMODE | O_CREAT | O_TRUNC, 0));
	/* Not AF_UNIX, behind which Docker and systemd would start programs for it. */
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_INET));
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_INET6));
	RULE(filter, SCMP_ACT_ALLOW, socket, 2, INT_IS(0, AF_NETLINK), INT_IS(2, NETLINK_ROUTE));
	RULE(filter, SCMP_ACT_ALLOW, clone, 1, BITS_ARE(0, CLONE_THREAD, CLONE_THREAD));
	RULE(filter, SCMP_ACT_ALLOW, ioctl, 1, INT_IS(1, FIONREAD));
	RULE(filter, SCMP_ACT_ALLOW, fcntl, 1, INT_IS(1, F_GETFD));
	RULE(filter, SCMP_ACT_ALLOW, fcntl, 1, INT_IS(1, F_SETFD));
	RULE(filter, SCMP_ACT_ALLOW, fcntl, 1, INT_IS(1, F_GETFL));
	RULE(filter, SCMP_ACT_ALLOW, fcntl, 1, INT_IS(1, F_SETFL));
	RULE(filter, SCMP_ACT_ALLOW, prlimit64, 1, SCMP_CMP(2, SCMP_CMP_EQ, 0));
	/* By which getaddrinfo_a() says that it has an answer. */
	RULE(filter, SCMP_ACT_ALLOW, rt_sigqueueinfo, 1, INT_IS(1, SIGUSR1));
}

static void print_program(scmp_filter_ctx filter, const char *name, uint32_t arch)
{
	static struct program program;
	FILE *file = tmpfile();

	if (!file)
		err(EXIT_FAILURE, "tmpfile");
	must(seccomp_export_bpf(filter, fileno(file)), name);
	must(fseek(file, 0, SEEK_SET), name);
	program.len = fread(program.steps, sizeof(*program.steps), ARRAY_LEN(program.steps), file);
	must(feof(file) ? 0 : -E2BIG, name);
	fclose(file);
	compact(&program, arch);
	printf("static struct sock_filter %s_filter[] = {\n", name);
	for (const struct sock_filter *step = program.steps; step < program.steps + program.len;
	     step++)
		printf("\t{ %#x, %u, %u, %#x },\n", step->code, step->jt, step->jf, step->k);
	printf("};\n");
}

static void print_filter(const char *name, uint32_t arch, uint32_t otherwise,
                         void (*state)(scmp_filter_ctx filter))
{
	scmp_filter_ctx filter = seccomp_init(otherwise);

	must(filter ? 0 : -ENOMEM, name);
	must(seccomp_arch_remove(filter, SCMP_ARCH_NATIVE), name);
	must(seccomp_arch_add(filter, arch), name);
	/* 32-bit and x32 calls have other numbers, which the rules would misread. */
	must(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), name);
	must(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, BINARY_TREE), name);
	state(filter);
	print_program(filter, name, arch);
	seccomp_release(filter);
}

static void print_docker_profile(void)
{
	printf("static const char docker_seccomp[] = \"{\\\"defaultAction\\\":"
	       "\\\"SCMP_ACT_ERRNO\\\",\\\"defaultErrnoRet\\\":%d,\\\"syscalls\\\":[\"\n",
	       ENOSYS);
	state_container(NULL);
	printf("\t\"]}\";\n");
}

static void print_filters(uint32_t arch)
{
	if (arch != SCMP_ARCH_X86_64 && arch != SCMP_ARCH_AARCH64)
		errx(EXIT_FAILURE, "sbsh builds for x86_64 and aarch64");
	/* Else libseccomp asks the kernel that builds, which qemu-user hides. */
	must(seccomp_api_set(API_WITH_KILL_PROCESS), "seccomp_api_set");
	print_filter("container", arch, SCMP_ACT_ERRNO(ENOSYS), state_container);
	print_filter("command", arch, SCMP_ACT_ALLOW, state_command);
	print_filter("traced", arch, SCMP_ACT_ALLOW, state_traced);
	print_filter("editor", arch, SCMP_ACT_ERRNO(ENOSYS), state_editor);
	print_filter("proxy", arch, SCMP_ACT_ERRNO(ENOSYS), state_proxy);
}

int main(int argc, char **argv)
{
	const char *target = argc == 2 ? argv[1] : "";

	if (strcmp(target, "docker") == 0)
		print_docker_profile();
	else
		print_filters(seccomp_arch_resolve_name(target));
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
