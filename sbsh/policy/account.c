#include "policy/account.h"

#include <grp.h>
#include <pwd.h>
#include <setjmp.h>
#include <shadow.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "policy/file/fault.h"

#define ENTRY_BYTES_MAX (64UL * 1024 * 1024)
#define GROUPS_MAX 65536
#define SECONDS_A_DAY 86400

static unsigned patience_seconds;
static sigjmp_buf waited_in_vain;

static void stop_waiting(int number)
{
	siglongjmp(waited_in_vain, number);
}

void account_bound_waits(unsigned seconds)
{
	patience_seconds = seconds;
	sigaction(SIGALRM,
	          &(struct sigaction){ .sa_handler = stop_waiting, .sa_flags = SA_NODEFER }, NULL);
}

/* Evaluates to the call's errno, or to ETIMEDOUT. Nothing else makes an NSS module give up. */
#define in_time(call) \
	({ \
		volatile int outcome = ETIMEDOUT; \
		if (patience_seconds == 0) { \
			outcome = (call); \
		} else if (sigsetjmp(waited_in_vain, 0) == 0) { \
			alarm(patience_seconds); \
			outcome = (call); \
			alarm(0); \
		} \
		outcome; \
	})

/* Room for the strings of one NSS entry. */
struct scratch {
	char *data;
	size_t size;
};

static void scratch_free(struct scratch *scratch)
{
	free(scratch->data);
}

#define auto_scratch __attribute__((cleanup(scratch_free)))

static bool scratch_grow(struct scratch *scratch)
{
	if (scratch->size >= ENTRY_BYTES_MAX)
		return false;
	scratch->size = scratch->size ? scratch->size * 4 : 4096;
	scratch->data = xreallocarray(scratch->data, scratch->size, 1);
	return true;
}

/* Calls a get*_r() function with room enough. Evaluates to 0, ENOENT or the look-up's errno. */
#define look_up(function, key, entry, scratch) \
	({ \
		__typeof__(entry) found = NULL; \
		int code = ERANGE; \
		while (code == ERANGE && scratch_grow(scratch)) \
			code = in_time( \
				function(key, entry, (scratch)->data, (scratch)->size, &found)); \
		found ? 0 : code ?: ENOENT; \
	})

static int add_group_name(struct account *account, gid_t gid, struct error *err)
{
	auto_scratch struct scratch scratch = { 0 };
	struct group entry;
	int result = look_up(getgrgid_r, gid, &entry, &scratch);

	/* Going on without the name would lose the denies of its [group] section. */
	if (result != 0 && result != ENOENT)
		return error_set(err, result, "cannot look up group %u of %s", gid, account->name);
	strv_push(&account->groups, result ? xasprintf("%u", gid) : xstrdup(entry.gr_name));
	return 0;
}

/* Each of these two fills in gids, and returns how many there are. */
static int list_groups(struct account *account, struct error *err)
{
	int count = 32;

	for (;;) {
		int room = count;

		account->gids = xreallocarray(account->gids, (size_t)room, sizeof(gid_t));

		int code = in_time(
			getgrouplist(account->name, account->gid, account->gids, &count) < 0 ? EIO
											     : 0);

		if (code == 0)
			return count;
		if (count <= room || count > GROUPS_MAX)
			return error_set(err, code, "cannot list the groups of %s", account->name);
	}
}

static int list_own_groups(struct account *account, struct error *err)
{
	int count = getgroups(0, NULL);
	gid_t *gids = account->gids = xcalloc(count < 0 ? 1 : (size_t)count + 1, sizeof(gid_t));
	int kept = 1;

	gids[0] = account->gid = getegid();
	if (count < 0 || (count = getgroups(count, gids + 1)) < 0)
		return error_set(err, errno, "cannot list the groups of this process");
	for (int i = 1; i <= count; i++)
		if (gids[i] != gids[0])
			gids[kept++] = gids[i];
	return kept;
}

static int account_from(const struct passwd *entry, bool is_own, struct account *ret_account,
                        struct error *err)
{
	auto_account struct account account = {
		.name = xstrdup(entry->pw_name),
		.home = xstrdup(entry->pw_dir ?: ""),
		.shell = xstrdup(entry->pw_shell ?: ""),
		.uid = entry->pw_uid,
		.gid = entry->pw_gid,
	};
	int count = (is_own ? list_own_groups : list_groups)(&account, err);

	TRY(count);
	for (int i = 0; i < count; i++)
		TRY(add_group_name(&account, account.gids[i], err));
	*ret_account = account;
	account = (struct account){ 0 };
	return 0;
}

static int find_by_uid(uid_t uid, bool is_own, struct account *ret_account, struct error *err)
{
	auto_scratch struct scratch scratch = { 0 };
	struct passwd entry;
	int result = look_up(getpwuid_r, uid, &entry, &scratch);

	if (result == ENOENT) {
		error_format(err, 0, "no account has the uid %u", uid);
		return -ENOENT;
	}
	if (result != 0)
		return error_set(err, result, "cannot look up the uid %u", uid);
	return account_from(&entry, is_own, ret_account, err);
}

int account_by_uid(uid_t uid, struct account *ret_account, struct error *err)
{
	return find_by_uid(uid, false, ret_account, err);
}

int account_of_process(struct account *ret_account, struct error *err)
{
	return find_by_uid(geteuid(), true, ret_account, err);
}

int account_by_name(const char *name, struct account *ret_account, struct error *err)
{
	auto_scratch struct scratch scratch = { 0 };
	struct passwd entry;
	int result = look_up(getpwnam_r, name, &entry, &scratch);

	if (result == ENOENT) {
		error_format(err, 0, "there is no account named %s", name);
		return -ENOENT;
	}
	if (result != 0)
		return error_set(err, result, "cannot look up the account %s", name);
	return account_from(&entry, false, ret_account, err);
}

int account_spelling(const char *name, bool is_group, char **ret_name, struct error *err)
{
	auto_scratch struct scratch scratch = { 0 };
	struct passwd user;
	struct group group;
	int result = is_group ? look_up(getgrnam_r, name, &group, &scratch)
	                      : look_up(getpwnam_r, name, &user, &scratch);

	if (result != 0)
		return error_set(err, result, "cannot look up %s", name);
	*ret_name = xstrdup(is_group ? group.gr_name : user.pw_name);
	return 0;
}

int account_is_listed_in(const struct account *account, const char *group, struct error *err)
{
	auto_scratch struct scratch scratch = { 0 };
	struct group entry;
	int result = look_up(getgrnam_r, group, &entry, &scratch);

	if (result == ENOENT)
		return 0;
	if (result != 0)
		return error_set(err, result, "cannot look up the group %s", group);
	for (char **member = entry.gr_mem; member && *member; member++)
		if (streq(*member, account->name))
			return 1;
	return 0;
}

void account_stand_in(const char *name, struct account *ret_account)
{
	*ret_account = (struct account){
		.name = xstrdup(name),
		.home = xasprintf("/home/%s", name),
		.shell = xstrdup(""),
		.uid = (uid_t)-1,
		.gid = (gid_t)-1,
	};
}

bool account_entry_is_current(const struct account *account)
{
	auto_scratch struct scratch scratch = { 0 };
	struct passwd entry;

	return look_up(getpwuid_r, account->uid, &entry, &scratch) == 0 &&
	       entry.pw_gid == account->gid && streq(entry.pw_name, account->name) &&
	       streq(entry.pw_dir ?: "", account->home) &&
	       streq(entry.pw_shell ?: "", account->shell);
}

bool account_equal(const struct account *one, const struct account *other)
{
	return one->uid == other->uid && one->gid == other->gid && streq(one->name, other->name) &&
	       streq(one->home, other->home) && strv_equal(&one->groups, &other->groups) &&
	       memcmp(one->gids, other->gids, one->groups.len * sizeof(gid_t)) == 0;
}

void account_free(struct account *account)
{
	free(account->name);
	free(account->home);
	free(account->shell);
	free(account->gids);
	strv_free(&account->groups);
	*account = (struct account){ 0 };
}

int account_check_expiry(const struct account *account, struct error *err)
{
	auto_scratch struct scratch scratch = { 0 };
	struct spwd entry;
	int result = look_up(getspnam_r, account->name, &entry, &scratch);

	if (result == ENOENT) /* Accounts from a directory service often have no entry. */
		return 0;
	if (result != 0)
		return error_set(err, result, "cannot look up when %s expires", account->name);
	/* Day 0 counts as a date, as it does for pam_unix. */
	if (entry.sp_expire < 0 || time(NULL) / SECONDS_A_DAY < entry.sp_expire)
		return 0;
	error_format(err, 0, "the account %s has expired; an admin can renew it with chage -E",
	             account->name);
	return -EKEYEXPIRED;
}
