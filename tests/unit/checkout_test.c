/* The all-or-nothing writer, on random trees. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "unit.h"
#include "work/apply/checkout.h"

#define ROUNDS 40
#define REGULAR 0100644

/* In git's order. Each may be a file, or a directory that holds the next ones. */
static const char *const paths[] = { "a", "a/a", "a/a/a", "a/a/b", "a/b", "b", "b/a", "c" };
#define PATH_COUNT ARRAY_LEN(paths)

struct tree {
	unsigned modes[PATH_COUNT];
	char contents[PATH_COUNT];
};

static char top[] = "/dev/shm/checkout-XXXXXX";
static int top_fd;
static int content_fd;
static struct error err;

static void set_up(void)
{
	umask(022);
	ck_assert(mkdtemp(top));
	top_fd = open(top, O_RDONLY | O_DIRECTORY);
	content_fd = memfd_create("contents", 0);
	ck_assert_int_eq(fd_write_all(content_fd, "xyz", 3), 0);
}

static void tear_down(void)
{
	dir_remove(AT_FDCWD, top);
}

static struct tree random_tree(void)
{
	static const unsigned modes[] = { 0, 0, 0, REGULAR, 0100755, S_IFLNK };
	struct tree tree = { 0 };

	for (size_t i = 0; i < PATH_COUNT; i++) {
		tree.modes[i] = modes[unit_random(ARRAY_LEN(modes))];
		for (size_t above = 0; above < i; above++)
			if (tree.modes[above] && path_below(paths[i], paths[above]))
				tree.modes[i] = 0;
		if (tree.modes[i])
			tree.contents[i] = "xyz"[unit_random(3)];
	}
	return tree;
}

static size_t count_entries(int dir_fd, const char *name)
{
	auto_close int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	auto_strv struct strv names = { 0 };
	size_t count = 0;

	dir_list(fd, ".", &names);
	for (size_t i = 0; i < names.len; i++)
		count += 1 + count_entries(fd, names.items[i]);
	return count;
}

static void assert_file(const char *path, unsigned mode, char content)
{
	auto_buf struct buf text = { 0 };
	struct stat st;

	ck_assert_int_eq(fstatat(top_fd, path, &st, AT_SYMLINK_NOFOLLOW), 0);
	ck_assert_uint_eq(S_ISLNK(st.st_mode) ? S_IFLNK : st.st_mode, mode);
	if (S_ISLNK(mode))
		buf_resize(&text, (size_t)readlinkat(top_fd, path, buf_reserve(&text, 8), 8));
	else
		file_read(top_fd, path, 8, &text);
	ck_assert_str_eq(buf_str(&text), ((char[]){ content, '\0' }));
}

/* These files, the directories that lead to them, and nothing else. */
static void assert_tree(const struct tree *tree)
{
	size_t entries = 0;

	for (size_t i = 0; i < PATH_COUNT; i++) {
		bool exists = false;

		for (size_t below = i; below < PATH_COUNT; below++)
			exists |= tree->modes[below] && path_below(paths[below], paths[i]);
		entries += exists;
		if (tree->modes[i])
			assert_file(paths[i], tree->modes[i], tree->contents[i]);
	}
	ck_assert_uint_eq(count_entries(top_fd, "."), entries);
}

static int stage(struct checkout *checkout, const struct tree *old, const struct tree *new)
{
	struct checkout_file files[PATH_COUNT];
	size_t count = 0;

	ck_assert_msg(checkout_lock(top_fd, checkout, &err) == 0, "%s", err.text);
	for (size_t i = 0; i < PATH_COUNT; i++) {
		struct stat st = { 0 };

		if (old->modes[i] == new->modes[i] && old->contents[i] == new->contents[i])
			continue;
		fstatat(top_fd, paths[i], &st, AT_SYMLINK_NOFOLLOW);
		files[count++] = (struct checkout_file){
			paths[i],      old->modes[i],          journal_stamp_of(&st),
			new->modes[i], new->contents[i] - 'x', 1
		};
	}
	return checkout_stage(checkout, files, count, content_fd, &err);
}

static void check_out(const struct tree *old, const struct tree *new)
{
	struct checkout checkout;

	ck_assert_msg(stage(&checkout, old, new) == 0, "%s", err.text);
	ck_assert_msg(checkout_swap(&checkout, &err) == 0, "%s", err.text);
	ck_assert_int_eq(checkout_commit(&checkout, &err), 0);
	ck_assert_int_eq(checkout_close(&checkout, &err), 0);
}

/* Returns false if there are fewer steps. */
static bool die_after_steps(const struct tree *old, const struct tree *new, size_t steps)
{
	struct checkout checkout;
	int status;

	if (fork() == 0) {
		ck_assert_int_eq(stage(&checkout, old, new), 0);
		if (steps > checkout.journal.len)
			_exit(1);
		checkout.journal.len = steps;
		ck_assert_int_eq(checkout_swap(&checkout, &err), 0);
		_exit(0);
	}
	wait(&status);
	return status == 0;
}

static void recover(void)
{
	struct checkout checkout;

	ck_assert_msg(checkout_resume(top_fd, &checkout, &err) == 0, "%s", err.text);
	ck_assert_int_eq(checkout_close(&checkout, &err), 0);
}

static void begin_next(void)
{
	struct checkout checkout;

	ck_assert_msg(checkout_lock(top_fd, &checkout, &err) == 0, "%s", err.text);
	ck_assert_int_eq(checkout_close(&checkout, &err), 0);
}

/* As by a process that dies before it has removed the journal. */
static void undo_steps(void)
{
	struct checkout checkout;

	ck_assert_int_eq(checkout_resume(top_fd, &checkout, &err), 0);
	ck_assert_int_eq(journal_undo(&checkout.journal, top_fd, &err), 0);
	journal_free(&checkout.journal);
	strv_free(&checkout.staging_dirs);
}

START_TEST(the_next_checkout_finishes_one_that_died_at_any_step)
{
	struct tree old = { 0 };

	for (int round = 0; round < ROUNDS; round++) {
		struct tree new = random_tree();

		for (size_t steps = 0; die_after_steps(&old, &new, steps); steps++) {
			if (unit_random(2))
				undo_steps();
			begin_next();
			assert_tree(&new);
			check_out(&new, &old);
		}
		begin_next();
		old = new;
	}
}
END_TEST

START_TEST(a_death_at_any_step_is_rolled_back_and_a_whole_run_gives_the_new_tree)
{
	struct tree old = { 0 };

	for (int round = 0; round < ROUNDS; round++) {
		struct tree new = random_tree();

		for (size_t steps = 0; die_after_steps(&old, &new, steps); steps++) {
			recover();
			assert_tree(&old);
		}
		recover();
		check_out(&old, &new);
		assert_tree(&new);
		old = new;
	}
}
END_TEST

static const struct tree nothing;
static const struct tree first = { { [5] = REGULAR, [7] = REGULAR }, { [5] = 'x', [7] = 'x' } };
static const struct tree second = { { [5] = REGULAR, [7] = REGULAR }, { [5] = 'y', [7] = 'y' } };

static void edit_last_file(void)
{
	ck_assert_int_eq(file_write(top_fd, "c", "z"), 0);
	ck_assert_int_eq(utimensat(top_fd, "c", (struct timespec[]){ { 1, 0 }, { 1, 0 } }, 0), 0);
}

START_TEST(an_edit_during_the_checkout_or_after_its_death_is_kept)
{
	struct checkout checkout;
	struct tree edited = first;

	edited.contents[7] = 'z';
	check_out(&nothing, &first);
	ck_assert_int_eq(stage(&checkout, &first, &second), 0);
	edit_last_file();
	ck_assert_int_lt(checkout_swap(&checkout, &err), 0);
	ck_assert_str_eq(err.text, "c was edited meanwhile; try again");
	ck_assert_int_eq(checkout_close(&checkout, &err), 0);
	assert_tree(&edited);

	ck_assert(die_after_steps(&edited, &second, 4));
	edit_last_file();
	recover();
	assert_tree(&edited);

	ck_assert(die_after_steps(&edited, &second, 2));
	ck_assert_int_eq(utimensat(top_fd, "c", NULL, 0), 0);
	begin_next();
	assert_tree(&edited);
}
END_TEST

START_TEST(nothing_is_written_through_a_symlink_or_into_git)
{
	static const char *const barred[] = { "link/x",   "../x", "/x",           ".git/x",
		                              "d/.GiT/x", "d//x", ".sbsh-apply/x" };
	struct checkout checkout;

	ck_assert_int_eq(mkdirat(top_fd, "real", 0755), 0);
	ck_assert_int_eq(symlinkat("real", top_fd, "link"), 0);
	for (size_t i = 0; i < ARRAY_LEN(barred); i++) {
		struct checkout_file file = { .path = barred[i], .new_mode = REGULAR, .size = 1 };

		ck_assert_int_eq(checkout_lock(top_fd, &checkout, &err), 0);
		ck_assert_msg(checkout_stage(&checkout, &file, 1, content_fd, &err) < 0 ||
		                      checkout_swap(&checkout, &err) < 0,
		              "%s was written", barred[i]);
		ck_assert_int_eq(checkout_close(&checkout, &err), 0);
		ck_assert_uint_eq(count_entries(top_fd, "."), 2);
	}
	ck_assert_int_eq(journal_open_parent(top_fd, "link/x"), -ELOOP);
}
END_TEST

START_TEST(a_private_file_stays_private)
{
	check_out(&nothing, &first);
	ck_assert_int_eq(fchmodat(top_fd, "c", 0600, 0), 0);
	check_out(&first, &second);
	assert_file("c", 0100600, 'y');
}
END_TEST

START_TEST(a_journal_that_came_with_a_copy_is_not_obeyed)
{
	auto_buf struct buf text = { 0 };
	struct checkout checkout;

	ck_assert(die_after_steps(&nothing, &first, 2));
	file_read(top_fd, STAGING_NAME "/journal", 4096, &text);

	auto_close int fd = openat(top_fd, "copy", O_WRONLY | O_CREAT, 0600);

	ck_assert_int_eq(fd_write_all(fd, text.data, text.len), 0);
	ck_assert_int_eq(renameat(top_fd, "copy", top_fd, STAGING_NAME "/journal"), 0);
	ck_assert_int_lt(checkout_lock(top_fd, &checkout, &err), 0);
	checkout_close(&checkout, &err);
	assert_file("c", REGULAR, 'x');
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests,
	               a_death_at_any_step_is_rolled_back_and_a_whole_run_gives_the_new_tree);
	tcase_add_test(tests, the_next_checkout_finishes_one_that_died_at_any_step);
	tcase_add_test(tests, an_edit_during_the_checkout_or_after_its_death_is_kept);
	tcase_add_test(tests, nothing_is_written_through_a_symlink_or_into_git);
	tcase_add_test(tests, a_private_file_stays_private);
	tcase_add_test(tests, a_journal_that_came_with_a_copy_is_not_obeyed);
}
