/* The files of saved work. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "unit.h"
#include "work/git_sandbox.h"
#include "work/work.h"

#define FILES 3

static struct error err;
static int dir_fd;

static void make_dir(void)
{
	auto_git_sandbox struct git_sandbox sandbox = GIT_SANDBOX_NONE;

	ck_assert_msg(git_sandbox_open(NULL, 0, &sandbox, &err) == 0, "%s", err.text);
	dir_fd = take_fd(&sandbox.scratch_fd);
}

/* Gives each of a few files the same content: size times the byte. */
static int save(char byte, size_t size, uint64_t max_bytes)
{
	auto_work struct work work = WORK_NONE;
	auto_free char *text = memset(xmalloc(size), byte, size);

	TRY(work_edit(dir_fd, &work, &err));
	work.max_bytes = max_bytes;
	for (int i = 0; i < FILES; i++) {
		const char name[] = { (char)('a' + i), '\0' };
		struct work_file *file = work_find(&work, name) ?: work_append_file(&work, name);

		TRY(work_add_bytes(&work, (struct bytes){ text, size }, S_IFREG | 0644, &file->work,
		                   &err));
	}
	return work_commit(&work, &err);
}

/* The byte that all the files of the work consist of. */
static char byte_of(const struct work *work)
{
	auto_buf struct buf all = { 0 };

	ck_assert_uint_eq(work_count_changes(work), FILES);
	for (int i = 0; i < FILES; i++)
		ck_assert_int_eq(work_read(work, &work->files[i].work, &all, &err), 0);
	ck_assert_uint_eq(strspn(all.data, (char[]){ all.data[0], '\0' }), all.len);
	return all.data[0];
}

static char saved_byte(void)
{
	auto_work struct work work = WORK_NONE;

	ck_assert_msg(work_open(dir_fd, &work, &err) == 0, "%s", err.text);
	return byte_of(&work);
}

static int check_whole(void)
{
	auto_work struct work work = WORK_NONE;

	TRY(work_open(dir_fd, &work, &err));
	return work_verify(&work, &err);
}

static off_t bytes_on_disk(void)
{
	auto_strv struct strv names = { 0 };
	off_t total = 0;
	struct stat st;

	dir_list(dir_fd, ".", &names);
	for (size_t i = 0; i < names.len; i++)
		total += fstatat(dir_fd, names.items[i], &st, 0) == 0 ? st.st_size : 0;
	return total;
}

START_TEST(a_writer_that_is_killed_leaves_the_old_or_the_new)
{
	ck_assert_int_eq(save('a', 10, 0), 0);
	for (int round = 0; round < 40; round++) {
		pid_t pid = fork();

		if (pid == 0) {
			for (unsigned i = 0; save((char)('a' + i % 26), 100000, 0) >= 0; i++)
				continue;
			_exit(1);
		}
		usleep(unit_random(20000));
		saved_byte();
		kill(pid, SIGKILL);

		int status;

		ck_assert(waitpid(pid, &status, 0) == pid && WIFSIGNALED(status));
		saved_byte();
	}
}

START_TEST(any_damage_is_noticed)
{
	static const char *const names[] = { "state", "data.0" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		auto_buf struct buf good = { 0 };

		ck_assert_int_eq(work_remove(dir_fd, &err), 0);
		ck_assert_int_eq(check_whole(), -ENOENT);
		ck_assert_int_eq(save('a', 10, 0), 0);
		ck_assert_int_eq(file_read(dir_fd, names[i], 4096, &good), 0);

		auto_close int fd = openat(dir_fd, names[i], O_WRONLY | O_CLOEXEC);

		for (size_t at = 0; at < good.len; at++) {
			ck_assert_int_eq(
				fd_write_at(fd, &(char){ (char)~good.data[at] }, 1, (off_t)at), 0);
			ck_assert_int_eq(check_whole(), -EBADMSG);
			ck_assert_int_eq(ftruncate(fd, (off_t)at), 0);
			ck_assert_int_eq(check_whole(), -EBADMSG);
			ck_assert_int_eq(fd_write_at(fd, good.data, good.len, 0), 0);
			ck_assert_int_eq(check_whole(), 0);
		}
	}
	unlinkat(dir_fd, "data.0", 0);
	ck_assert_int_eq(check_whole(), -EBADMSG);
	ck_assert_int_eq(save('b', 10, 0), -EBADMSG);
}

START_TEST(another_version_is_named_as_such)
{
	ck_assert_int_eq(save('a', 10, 0), 0);

	auto_close int fd = openat(dir_fd, "state", O_WRONLY | O_CLOEXEC);

	fd_write_at(fd, &(uint32_t){ WORK_VERSION + 1 }, 4, sizeof("sbsh saved work"));
	ck_assert_int_eq(check_whole(), -EBADMSG);
	ck_assert_ptr_nonnull(strstr(err.text, "another version"));
}

START_TEST(old_contents_go_and_a_reader_keeps_its_own)
{
	auto_work struct work first = WORK_NONE;

	ck_assert_int_eq(save('A', 100000, 0), 0);
	ck_assert_int_eq(work_open(dir_fd, &first, &err), 0);
	for (int byte = 'a'; byte <= 'z'; byte++) {
		ck_assert_int_eq(save((char)byte, 100000, 0), 0);
		ck_assert_int_lt(bytes_on_disk(), 2000000);
	}
	ck_assert_int_eq(saved_byte(), 'z');
	ck_assert_int_eq(byte_of(&first), 'A');
}

START_TEST(at_the_bound_the_old_work_stays)
{
	ck_assert_int_eq(save('a', 1000, 4000), 0);

	off_t before = bytes_on_disk();

	ck_assert_int_eq(save('b', 2000, 4000), -EDQUOT);
	ck_assert_int_eq(saved_byte(), 'a');
	ck_assert_int_eq(bytes_on_disk(), before);
	ck_assert_int_eq(save('c', 1000, 4000), 0);
	ck_assert_int_eq(bytes_on_disk(), before);
}

START_TEST(applying_advances_the_base_and_keeps_later_work)
{
	auto_work struct work applied = WORK_NONE;
	auto_work struct work now = WORK_NONE;
	auto_buf struct buf base = { 0 };

	ck_assert_int_eq(save('a', 2, 0), 0);
	ck_assert_int_eq(work_open(dir_fd, &applied, &err), 0);
	ck_assert_int_eq(save('b', 2, 0), 0);
	ck_assert_int_eq(work_advance_base(dir_fd, &applied, &(struct strv){ 0 }, &err), 0);
	ck_assert_int_eq(work_open(dir_fd, &now, &err), 0);
	ck_assert_int_eq(work_read(&now, &now.files[0].base, &base, &err), 0);
	ck_assert_str_eq(buf_str(&base), "aa");
	ck_assert_int_eq(byte_of(&now), 'b');
}

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, make_dir, NULL);
	tcase_add_test(tests, a_writer_that_is_killed_leaves_the_old_or_the_new);
	tcase_add_test(tests, any_damage_is_noticed);
	tcase_add_test(tests, another_version_is_named_as_such);
	tcase_add_test(tests, old_contents_go_and_a_reader_keeps_its_own);
	tcase_add_test(tests, at_the_bound_the_old_work_stays);
	tcase_add_test(tests, applying_advances_the_base_and_keeps_later_work);
}
