/* What `hide` leaves in an account's sight and still looks like a credential. */
#include <fcntl.h>
#include <fts.h>
#include <grp.h>
#include <regex.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/token_mask.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/credentials.h"
#include "ctl/doctor/doctor.h"
#include "policy/file/value.h"
#include "supervisor/withhold.h"

#define LISTED_MAX 50
#define FILES_MAX 200000
#define REPORT_BYTES_MAX (1024UL * 1024)
/* A setting such as `password: VALUE`, whose value is no variable and no short word. */
#define ASSIGNMENT \
	"(passw(or)?d|secret|token|(api|access|secret)[_-]?key)[\"']?[ \t]*[=:][ \t]*[\"']?" \
	"[a-z0-9/+_!@#-]{3,}[0-9][a-z0-9/+_!@#-]{3,}"

struct survey {
	struct hide_spec hide;
	regex_t assignment;
	size_t files;
	struct strv paths;
	struct strv patterns; /* One for each path. */
	struct strv hidden;   /* What the default hides in the workspace, from its top. */
};

static bool is_hidden(const struct survey *survey, const char *path)
{
	return strv_find_sorted(&survey->hide.found, path);
}

static bool has_token(const struct buf *text)
{
	auto_buf struct buf masked = { 0 };

	buf_add(&masked, text->data, text->len);
	token_mask(masked.data, masked.len, TEXT_ENDS);
	return memcmp(masked.data, text->data, text->len) != 0;
}

static bool looks_like_credential(const struct survey *survey, const char *dir, const FTSENT *entry)
{
	enum credential_name kind = credential_file_name(dir, entry->fts_name);
	auto_buf struct buf text = { 0 };

	if (credential_read(AT_FDCWD, entry->fts_path, &text) < 0 || text.len == 0)
		return false;
	/* Most projects that track a .npmrc keep no login in it. */
	if (streq(entry->fts_name, ".npmrc"))
		kind = NAME_SETTINGS;

	struct bytes content = buf_bytes(&text);

	return credential_judge(kind ?: NAME_NEUTRAL, content) || has_token(&text) ||
	       (kind != NAME_HARMLESS && regexec(&survey->assignment, text.data, 0, NULL, 0) == 0);
}

static void add_finding(struct survey *survey, const char *top, const char *path)
{
	auto_strv struct strv glob = { 0 };
	struct buf pattern = { 0 };

	if (strv_contains(&survey->paths, path))
		return;
	hide_add(&glob, path_below(path, top), "");
	for (const char *at = glob.items[0]; *at; at++) {
		if (*at == ' ' || (at == glob.items[0] && strchr("~%$", *at)))
			buf_add_char(&pattern, '\\');
		buf_add_char(&pattern, *at);
	}
	strv_add(&survey->paths, path);
	strv_push(&survey->patterns, buf_take(&pattern));
}

static bool is_done(const struct survey *survey)
{
	return survey->paths.len > LISTED_MAX || survey->files > FILES_MAX;
}

static void survey_tree(struct survey *survey, char *top)
{
	FTS *walk = fts_open((char *[]){ top, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);

	for (FTSENT *entry; walk && !is_done(survey) && (entry = fts_read(walk));) {
		if (entry->fts_level == 0)
			continue;

		auto_free char *dir = xstrndup(
			entry->fts_path, (size_t)(entry->fts_pathlen - entry->fts_namelen - 1));

		if (is_hidden(survey, entry->fts_path) || streq(entry->fts_name, ".git") ||
		    credential_is_dependency_dir(dir, entry->fts_name))
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_F && ++survey->files &&
		         looks_like_credential(survey, dir, entry))
			add_finding(survey, top, entry->fts_path);
	}
	if (walk)
		fts_close(walk);
}

static void list_hidden(struct survey *survey, const char *workspace)
{
	const struct hide_spec *hide = &survey->hide;

	for (size_t i = 0; i < hide->found.len && survey->hidden.len <= LISTED_MAX; i++) {
		const char *below = path_below(hide->found.items[i], workspace);

		if (below && !hide_covers(&hide->globs, hide->found.items[i]))
			strv_add(&survey->hidden, below);
	}
}

static int survey_views(const struct profile *profile, const struct account *account,
                        struct survey *survey, struct error *err)
{
	char log_path[] = SYSTEM_LOG;

	if (setgroups(account->groups.len, account->gids) < 0 || setgid(account->gid) < 0 ||
	    setuid(account->uid) < 0 || unsetenv("HOME") < 0)
		return error_set(err, errno, "cannot become %s", account->name);
	if (regcomp(&survey->assignment, ASSIGNMENT, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
		out_of_memory();
	TRY(withhold_search(&(struct engine){ .log_path = log_path }, profile, false, &survey->hide,
	                    err));
	for (size_t i = 0; i < survey->hide.tops.len; i++) {
		auto_free char *top = xrealpath(survey->hide.tops.items[i]);

		if (top && i == 0)
			list_hidden(survey, top);
		if (top && strv_contains(&survey->hide.searched, top))
			survey_tree(survey, top);
	}
	return 0;
}

/* As the account, so that root reads none of its files, and the list has just what it can read. */
static _Noreturn void be_surveyor(const struct profile *profile, const struct account *account,
                                  int out_fd)
{
	static struct survey survey; /* It is never released. */
	static struct buf out;
	struct error err;

	pack_str(&out, survey_views(profile, account, &survey, &err) < 0 ? err.text : "");
	pack_u32(&out, survey.files > FILES_MAX);
	pack_strv(&out, &survey.paths);
	pack_strv(&out, &survey.patterns);
	pack_strv(&out, &survey.hidden);
	_exit(fd_write_all(out_fd, out.data, out.len) < 0);
}

static int ask_surveyor(const struct profile *profile, const struct account *account,
                        struct buf *report)
{
	int ends[2] = { -1, -1 };
	pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	int result = pid < 0 ? -errno : 0;

	if (pid == 0)
		be_surveyor(profile, account, ends[1]);
	fd_close(&ends[1]);
	if (pid > 0)
		result = fd_read_all(ends[0], REPORT_BYTES_MAX, report);
	fd_close(&ends[0]);
	if (pid > 0)
		waitpid(pid, NULL, 0);
	return result;
}

static void list_findings(struct exam *exam, const struct strv *paths, const struct strv *patterns)
{
	for (size_t i = 0; i < paths->len && i < patterns->len && i < LISTED_MAX; i++) {
		auto_buf struct buf item = { 0 };

		value_add_item(&item, patterns->items[i], true);
		doctor_find(exam, GRADE_WARN,
		            "%s looks like a credential, and the agent can read it",
		            paths->items[i]);
		/* Quotes around all of a value are read as enclosing a list. */
		doctor_fix("hide = %s%s", buf_str(&item), *buf_str(&item) == '"' ? "," : "");
	}
	if (paths->len > LISTED_MAX)
		doctor_skip(exam, "there are more than these %d", LISTED_MAX);
}

/* Lists the hidden paths, for a user who misses a file. */
static void tell_hidden(struct exam *exam, const struct strv *hidden)
{
	auto_buf struct buf list = { 0 };

	for (size_t i = 0; i < hidden->len; i++)
		buf_printf(&list, "%s%s", i ? ", " : "", i < LISTED_MAX ? hidden->items[i] : "...");
	if (hidden->len > 0)
		doctor_find(exam, GRADE_OK, "hidden by default, unless named in `show`: %s",
		            list.data);
}

void doctor_credentials(struct exam *exam)
{
	auto_profile struct profile *profile = NULL;
	auto_strv struct strv patterns = { 0 };
	auto_strv struct strv paths = { 0 };
	auto_strv struct strv hidden = { 0 };
	auto_buf struct buf report = { 0 };
	struct error err;

	if (!exam->policy || policy_resolve(exam->policy, exam->account, &profile, &err) < 0) {
		doctor_skip(exam, "the policy is broken");
		return;
	}

	int result = ask_surveyor(profile, exam->account, &report);
	struct reader in = reader_of(report.data, report.len);
	const char *failure = reader_str(&in);
	bool is_partial = reader_u32(&in);

	reader_strv(&in, &paths);
	reader_strv(&in, &patterns);
	reader_strv(&in, &hidden);
	if (result < 0 || !reader_finish(&in) || *failure) {
		doctor_skip(exam, "%s", *failure ? failure : "the search did not finish");
		return;
	}
	list_findings(exam, &paths, &patterns);
	if (is_partial)
		doctor_skip(exam, "only the first %d files were read", FILES_MAX);
	doctor_ok(exam, "nothing in sight looks like a credential");
	tell_hidden(exam, &hidden);
}
