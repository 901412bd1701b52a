/* The doctor's check of syslog: whether whole records reach the private copy. */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <poll.h>
#include <pwd.h>
#include <regex.h>
#include <sys/stat.h>
#include <sys/syslog.h>
#include <unistd.h>

#include "audit/logger_client.h"
#include "audit/syslog.h"
#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/helper.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"

#define RSYSLOGD "/usr/sbin/rsyslogd"
#define RSYSLOG_FILE "/etc/rsyslog.d/sbsh.conf"
#define LOGROTATE_FILE "/etc/logrotate.d/sbsh"
#define COPY SYSLOG_COPY_DIR "/" SYSLOG_SYSTEM_COPY
#define SETTINGS_BYTES_MAX (1024UL * 1024)
#define COPY_PATIENCE_MS 10000
#define LOOK_AGAIN_MS 10
#define READ_BYTES (64UL * 1024)

/* The file's lines that are no comments; nothing if it cannot be read. */
static void read_settings(const char *path, struct buf *out)
{
	auto_buf struct buf text = { 0 };

	if (file_read(AT_FDCWD, path, SETTINGS_BYTES_MAX, &text) < 0)
		return;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
		if (line[strspn(line, " \t")] != '#')
			buf_printf(out, "%s\n", line);
}

static bool settings_have(const char *path, const char *text)
{
	auto_buf struct buf settings = { 0 };

	read_settings(path, &settings);
	return strstr(buf_str(&settings), text);
}

static void suggest_setup(void)
{
	auto_free char *setup = helper_path("syslog-setup");

	doctor_fix("%s", setup ?: "syslog-setup");
}

/* Such a rule was written when /dev/log carried whole records. */
static bool expects_whole_records(const char *path)
{
	return settings_have(path, "$programname == \"sbsh\"") &&
	       (streq(path, RSYSLOG_FILE) || settings_have(path, "$!uid") ||
	        settings_have(path, "_UID") || settings_have(path, COPY));
}

/* Whether a line compares the sender's uid with this number. */
static bool compares_uid(const char *settings, uid_t uid)
{
	auto_free char *pattern = xasprintf("(\\$!uid|_UID)[ \t]*==[ \t]*[\"']?%u([^0-9]|$)", uid);
	regex_t regex;

	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB | REG_NEWLINE) != 0)
		out_of_memory();

	bool matches = regexec(&regex, settings, 0, NULL, 0) == 0;

	regfree(&regex);
	return matches;
}

static uid_t uid_of(const char *name)
{
	const struct passwd *user = getpwnam(name);

	return user ? user->pw_uid : NOBODY;
}

/* Such a rule was written when root and sbshd sent the records. */
static void check_senders(struct exam *exam, const char *path)
{
	auto_buf struct buf settings = { 0 };
	uid_t logger = uid_of(LOGGER_NAME);

	read_settings(path, &settings);

	const char *text = buf_str(&settings);
	bool names_earlier_sender = compares_uid(text, uid_of(DAEMON_USER)) ||
	                            (strstr(text, "sbsh") && compares_uid(text, 0));

	if (!names_earlier_sender || compares_uid(text, logger))
		return;
	doctor_find(exam, GRADE_FAIL,
	            "%s picks records by a uid that no longer sends them, so its rule matches none",
	            path);
	doctor_fix("in that rule, put %u, the uid of " LOGGER_NAME ", and restart rsyslog", logger);
}

static void check_rules(struct exam *exam)
{
	glob_t paths = { 0 };

	glob("/etc/rsyslog{.conf,.d/*.conf}", GLOB_BRACE, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		if (!expects_whole_records(paths.gl_pathv[i])) {
			check_senders(exam, paths.gl_pathv[i]);
			continue;
		}
		doctor_find(exam, GRADE_FAIL,
		            "%s picks records by their tag, so it keeps or forwards only summaries",
		            paths.gl_pathv[i]);
		doctor_fix("use the " RSYSLOG_FILE " of this version, move your own actions into "
		           "its ruleset `sbsh`, and restart rsyslog");
	}
	globfree(&paths);
}

static void check_rotation(struct exam *exam)
{
	auto_buf struct buf settings = { 0 };
	struct stat st;

	read_settings(LOGROTATE_FILE, &settings);

	const char *section = strstr(buf_str(&settings), COPY);
	const char *owner = section ? strstr(section, "create 0600 root") : NULL;

	if (!owner || owner > strchrnul(section, '}') || stat(COPY, &st) < 0 || st.st_uid == 0)
		return;
	doctor_find(exam, GRADE_FAIL, "the next rotation takes " COPY " away from rsyslog's user");
	doctor_fix("in " LOGROTATE_FILE ", give that file `create` with no arguments");
}

static bool listens(const char *path)
{
	auto_close int fd = syslog_connect(path);

	return fd >= 0;
}

static bool logger_may_send(void)
{
	const struct passwd *user = getpwnam(LOGGER_NAME);
	struct stat st;

	return !user || (stat(SYSLOG_SYSTEM_SOCKET_DIR, &st) == 0 && st.st_gid == user->pw_gid &&
	                 (st.st_mode & S_IXGRP));
}

/* Reads what is added to the copy past that offset. */
static bool await_in_copy(off_t offset, const char *text)
{
	uint64_t deadline = clock_deadline(COPY_PATIENCE_MS);
	auto_free char *data = xmalloc(READ_BYTES);
	size_t len = strlen(text);

	while (clock_ms_until(deadline) > 0) {
		auto_close int fd = open(COPY, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		ssize_t got = pread(fd, data, READ_BYTES, offset);

		if (got > 0 && memmem(data, (size_t)got, text, len))
			return true;
		if (got > (ssize_t)len)
			offset += got - (ssize_t)len;
		else
			poll(NULL, 0, LOOK_AGAIN_MS);
	}
	return false;
}

static int connect_logger(void *context, struct error *err)
{
	(void)context;
	return logger_connect(SYSTEM_LOG, &(struct logger_binding){ .role = LOGGER_OWNER }, err);
}

/* rsyslog takes records even when it cannot write them, so only a trial tells. */
static void try_record(struct exam *exam)
{
	json_auto_t *record = record_fields("doctor");
	auto_logger_client struct logger_client logger = logger_client_of(-1);
	struct stat before = { 0 };
	struct error err;

	(void)stat(COPY, &before);
	logger.connect = connect_logger;

	int result = logger_append(&logger, record, &err);
	bool was_taken = logger.receipt.is_in_syslog;
	auto_free char *start = xasprintf("\"seq\":%" PRIu64 ",\"time\":", logger.receipt.seq);

	if (result < 0) {
		doctor_skip(exam, "%s", err.text);
	} else if (was_taken && !settings_have(RSYSLOG_FILE, COPY)) {
		doctor_ok(exam, "rsyslog takes whole records, and keeps no local copy");
	} else if (was_taken && await_in_copy(before.st_size, start)) {
		doctor_ok(exam, "whole records reach " COPY);
	} else {
		doctor_find(exam, GRADE_FAIL, "rsyslog has not written a trial record to " COPY);
		suggest_setup();
	}
}

static void check_whole_copy(struct exam *exam, bool has_rsyslog)
{
	bool is_root = geteuid() == 0;
	const char *socket = syslog_whole_socket(geteuid());

	if (!listens(socket)) {
		doctor_find(exam, GRADE_WARN,
		            "rsyslog does not listen on %s, so the audit log has no whole copy, "
		            "and alone has input, output and bodies",
		            socket);
		if (has_rsyslog && settings_have(RSYSLOG_FILE, socket))
			suggest_setup();
		else
			doctor_fix("install and start rsyslog, with sbsh's " RSYSLOG_FILE);
	} else if (!is_root) {
		doctor_ok(exam, "rsyslog listens; as root, this also tries a record");
	} else if (!logger_may_send()) {
		doctor_find(exam, GRADE_FAIL, LOGGER_NAME " cannot reach %s", socket);
		suggest_setup();
	} else {
		try_record(exam);
	}
}

void doctor_syslog(struct exam *exam)
{
	bool has_rsyslog = access(RSYSLOGD, F_OK) == 0;

	if (!listens(_PATH_LOG)) {
		doctor_find(exam, GRADE_WARN,
		            "nothing listens on " _PATH_LOG ", so syslog hears of no command");
		doctor_fix("install and start rsyslog");
	}
	if (has_rsyslog) {
		check_rules(exam);
		check_rotation(exam);
	}
	check_whole_copy(exam, has_rsyslog);
}
