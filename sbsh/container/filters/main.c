/*
 * Prints the seccomp filters as C arrays, for the architecture named by its argument, or with
 * `docker` the container's filter as a profile for Docker. It runs when sbsh is built, since
 * compiling them takes longer than starting a container.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "container/filters/rules.h"

#define API_WITH_NOTIFY 5
#define BINARY_TREE 2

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
void add_rule(scmp_filter_ctx filter, uint32_t action, const char *name, unsigned count,
              const struct scmp_arg_cmp *args)
{
	int number = seccomp_syscall_resolve_name(name);

	if (filter)
		must(seccomp_rule_add_array(filter, action, number, count, args), name);
	else
		print_rule(action, name, count, args);
}

void add_all(scmp_filter_ctx filter, uint32_t action, const char *names)
{
	while (*names) {
		char name[64];
		int len = (int)strcspn(names, " ");

		snprintf(name, sizeof(name), "%.*s", len, names);
		add_rule(filter, action, name, 0, NULL);
		names += len + (names[len] == ' ');
	}
}

static void print_program(scmp_filter_ctx filter, const char *name)
{
	struct sock_filter step;
	FILE *file = tmpfile();

	if (!file)
		err(EXIT_FAILURE, "tmpfile");
	must(seccomp_export_bpf(filter, fileno(file)), name);
	must(fseek(file, 0, SEEK_SET), name);
	printf("static struct sock_filter %s_filter[] = {\n", name);
	while (fread(&step, sizeof(step), 1, file) == 1)
		printf("\t{ %#x, %u, %u, %#x },\n", step.code, step.jt, step.jf, step.k);
	must(feof(file) ? 0 : -EIO, name);
	fclose(file);
	printf("};\n");
}

static void print_filter(enum filter id, const char *name, uint32_t arch,
                         void (*add_rules)(scmp_filter_ctx filter))
{
	/* These lie on top of another filter, and only forbid. */
	bool forbids = id >= FILTER_COMMAND && id <= FILTER_SUPERVISOR;
	scmp_filter_ctx filter = seccomp_init(forbids ? SCMP_ACT_ALLOW : SCMP_ACT_ERRNO(ENOSYS));

	must(filter ? 0 : -ENOMEM, name);
	must(seccomp_arch_remove(filter, SCMP_ARCH_NATIVE), name);
	must(seccomp_arch_add(filter, arch), name);
	/* 32-bit and x32 calls have other numbers, which the rules would misread. */
	must(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), name);
	must(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, BINARY_TREE), name);
	add_rules(filter);
	print_program(filter, name);
	seccomp_release(filter);
}

static void print_docker_profile(void)
{
	printf("static const char docker_seccomp[] = \"{\\\"defaultAction\\\":"
	       "\\\"SCMP_ACT_ERRNO\\\",\\\"defaultErrnoRet\\\":%d,\\\"syscalls\\\":[\"\n",
	       ENOSYS);
	container_rules(NULL);
	printf("\t\"]}\";\n");
}

static void print_filters(uint32_t arch)
{
	if (arch != SCMP_ARCH_X86_64 && arch != SCMP_ARCH_AARCH64)
		errx(EXIT_FAILURE, "sbsh builds for x86_64 and aarch64");
	/* Else libseccomp asks the kernel that builds, which qemu-user hides. */
	must(seccomp_api_set(API_WITH_NOTIFY), "seccomp_api_set");
#define PRINT_FILTER(ID, name) print_filter(FILTER_##ID, #name, arch, name##_rules);
	FILTERS(PRINT_FILTER)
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
