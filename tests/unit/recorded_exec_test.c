/* The test reads calls that it could itself have made, and compares with the kernel's answers. */
#include "init/exec_call.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "unit.h"

#define auto_exec_call __attribute__((cleanup(exec_call_free)))

static int read_call(const char *path, const void *argv, struct exec_call *ret_call)
{
	struct seccomp_notif request = {
		.pid = (uint32_t)getpid(),
		.data = { .nr = SYS_execve, .args = { (uintptr_t)path, (uintptr_t)argv } },
	};

	return exec_call_read(&request, ret_call);
}

START_TEST(arguments_come_back_whole_at_any_alignment)
{
	for (int round = 0; round < 50; round++) {
		auto_strv struct strv argv = { 0 };
		auto_exec_call struct exec_call call;
		auto_buf struct buf pointers = { 0 };
		size_t offset = unit_random(8);

		for (uint32_t left = 1 + unit_random(700); left > 0; left--)
			strv_push(&argv,
			          xasprintf("%*u", (int)unit_random(left % 50 ? 9 : 9000), left));
		buf_add(&pointers, "padding", offset);
		buf_add(&pointers, argv.items, (argv.len + 1) * sizeof(*argv.items));
		ck_assert_int_eq(read_call("/bin/sh", pointers.data + offset, &call), 0);
		ck_assert(strv_equal(&call.argv, &argv));
		ck_assert_int_eq(call.pid, getpid());
		ck_assert_int_eq(call.parent, getppid());
	}
}

START_TEST(a_string_may_end_with_its_mapping_but_not_run_past_it)
{
	size_t page = (size_t)getpagesize();
	char *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	auto_exec_call struct exec_call whole;
	auto_exec_call struct exec_call endless;

	ck_assert_int_eq(mprotect(pages + page, page, PROT_NONE), 0);

	char *path = memcpy(pages + page - sizeof("/bin/sh"), "/bin/sh", sizeof("/bin/sh"));

	ck_assert_int_eq(read_call(path, NULL, &whole), 0);
	ck_assert_uint_eq(whole.argv.len, 0);
	pages[page - 1] = 'x';
	ck_assert_int_eq(read_call(path, NULL, &endless), -EFAULT);
}

static void add_random_path(struct buf *path)
{
	static const char *const names[] = { "dir",      "program", "text", "link",
		                             "dangling", "none",    ".",    "" };

	buf_add_char(path, '.');
	for (uint32_t left = 1 + unit_random(4); left > 0; left--)
		buf_printf(path, "/%s", names[unit_random(ARRAY_LEN(names))]);
}

static void make_tree(void)
{
	ck_assert_int_eq(mkdir("dir", 0755), 0);
	ck_assert_int_eq(file_create(AT_FDCWD, "dir/program", 0755, "no format"), 0);
	ck_assert_int_eq(file_create(AT_FDCWD, "text", 0644, ""), 0);
	ck_assert_int_eq(symlink("dir", "link"), 0);
	ck_assert_int_eq(symlink("dir/program", "program"), 0);
	ck_assert_int_eq(symlink("none", "dangling"), 0);
}

START_TEST(a_call_is_failed_only_as_the_kernel_would_fail_it)
{
	char top[] = "/tmp/sbsh-exec-XXXXXX";
	char *const argv[] = { top, NULL };
	int failed = 0;

	ck_assert(mkdtemp(top) && chdir(top) == 0);
	make_tree();
	for (int round = 0; round < 2000; round++) {
		auto_buf struct buf path = { 0 };
		auto_exec_call struct exec_call call;

		add_random_path(&path);

		int result = read_call(path.data, argv, &call);
		int kernels = execv(path.data, argv) < 0 ? -errno : 0;

		failed += result < 0;
		ck_assert_msg(result == 0 || result == kernels, "%s", path.data);
		if (kernels == -ENOEXEC)
			ck_assert_ptr_nonnull(strstr(call.path, "/dir/program"));
	}
	ck_assert_int_gt(failed, 0);
	ck_assert_int_eq(dir_remove(AT_FDCWD, top), 0);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, arguments_come_back_whole_at_any_alignment);
	tcase_add_test(tests, a_string_may_end_with_its_mapping_but_not_run_past_it);
	tcase_add_test(tests, a_call_is_failed_only_as_the_kernel_would_fail_it);
}
