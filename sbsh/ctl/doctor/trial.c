/* The doctor's real commands, and what their records say. */
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/record.h"
#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/cgroup.h"
#include "ctl/doctor/doctor.h"

#define PATIENCE_MS 120000
#define OUTPUT_MAX (1024UL * 1024)
/* Needs no rule, and fails on the host. */
#define CONFINED_LINE "[[ ! -w / && -e " INSIDE_SBSH " ]]"
/* For `shell = plain`, which admits no test. */
#define PLAIN_LINE "sbsh help"

static _Noreturn void become(const char *const *argv, const struct account *account, int out_fd)
{
	int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	auto_free char *home = xasprintf("HOME=%s", account ? account->home : getenv("HOME") ?: "/");

	if (null_fd < 0 || dup2(null_fd, STDIN_FILENO) < 0 || dup2(out_fd, STDOUT_FILENO) < 0 ||
	    dup2(out_fd, STDERR_FILENO) < 0 || setsid() < 0 || chdir("/") < 0)
		_exit(STATUS_FAILED);
	if (!account || (setgroups(account->groups.len, account->gids) == 0 &&
	                 setgid(account->gid) == 0 && setuid(account->uid) == 0))
		execve(argv[0], (char *const *)argv, (char *[]){ "PATH=" IMAGE_PATH, home, NULL });
	dprintf(STDERR_FILENO, "cannot run %s: %s", argv[0], strerror(errno));
	_exit(STATUS_FAILED);
}

/* Returns whether the output came to its end. */
static bool collect(int fd, struct buf *out)
{
	uint64_t deadline = clock_deadline(PATIENCE_MS);
	struct pollfd watched = { fd, POLLIN, 0 };

	while (out->len < OUTPUT_MAX && poll(&watched, 1, clock_ms_until(deadline)) > 0) {
		char chunk[PIPE_BUF];
		ssize_t len = read(fd, chunk, sizeof(chunk));

		if (len <= 0)
			return true;
		buf_add(out, chunk, (size_t)len);
	}
	return false;
}

int doctor_run(const char *const *argv, const struct account *account, struct buf *out)
{
	int ends[2] = { -1, -1 };
	int status = 0;
	pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	auto_close int read_fd = ends[0];

	if (pid == 0)
		become(argv, account, ends[1]);
	fd_close(&ends[1]);
	if (pid < 0) {
		buf_printf(out, "cannot start %s: %s", argv[0], strerror(errno));
		return STATUS_FAILED;
	}

	bool ended = collect(read_fd, out);

	if (!ended)
		kill(pid, SIGKILL);
	waitpid(pid, &status, 0);
	while (out->len > 0 && strchr("\r\n", out->data[out->len - 1]))
		buf_resize(out, out->len - 1);
	if (!ended)
		return STATUS_TIMEOUT;
	return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL_BASE + WTERMSIG(status);
}

/* sbsh's own messages are "CAUSE; REMEDY". */
static void report_failure(struct exam *exam, int status, const struct buf *out)
{
	const char *text = text_after(buf_str(out), "sbsh: ") ?: buf_str(out);
	const char *remedy = strstr(text, "; ");

	doctor_find(exam, GRADE_FAIL, "a trial command ended with %d: %.*s", status,
	            (int)(remedy ? (size_t)(remedy - text) : strlen(text)), text);
	doctor_fix("%s",
	           remedy ? remedy + 2 : "mend that and what is listed above; see sbshd's log");
}

/* Beside sbshctl in the build tree, and in bin/ once installed. */
static char *find_agent_sandbox(void)
{
	auto_free char *self = realpath("/proc/self/exe", NULL);
	const char *path = self ?: "";

	return xasprintf("%.*s../bin/agent-sandbox", (int)(path_name(path) - path), path);
}

/* With an empty policy and a workspace of its own, so that this tries the kernel alone. */
static int try_sandbox(const char *dir, struct buf *out)
{
	auto_free char *program = find_agent_sandbox();
	auto_free char *config = xasprintf("%s/empty.conf", dir);
	const char *line = CONFINED_LINE;
	const char *argv[] = { program, "--config", config, "--dir", dir, "-c", line, NULL };

	/* If either fails, agent-sandbox says what is wrong. */
	(void)chmod(dir, 0755);
	(void)file_create(AT_FDCWD, config, 0644, "[default]\n");

	int status = doctor_run(argv, NULL, out);

	unlink(config);
	return status;
}

void doctor_sandbox(struct exam *exam)
{
	auto_buf struct buf out = { 0 };
	char dir[] = "/tmp/sbsh-doctor-XXXXXX";

	if (!mkdtemp(dir)) {
		doctor_skip(exam, "cannot make a workspace in /tmp: %s", strerror(errno));
		return;
	}

	int status = try_sandbox(dir, &out);

	rmdir(dir);
	if (status != 0)
		report_failure(exam, status, &out);
	doctor_ok(exam, "agent-sandbox ran a confined command");
}

static json_t *find_start(off_t offset, const char *marker)
{
	FILE *log = fopen(SYSTEM_LOG, "re");
	auto_free char *line = NULL;
	json_t *found = NULL;
	size_t size = 0;
	struct stat st;
	ssize_t len;

	if (!log)
		return NULL;
	if (fstat(fileno(log), &st) == 0 && st.st_size > offset)
		fseeko(log, offset, SEEK_SET);
	while (!found && (len = getline(&line, &size, log)) > 0)
		if (strstr(line, marker) && strstr(line, "\"event\":\"start\""))
			found = record_parse(line, (size_t)len);
	fclose(log);
	return found;
}

static int try_line(const struct account *account, const char *line, const char *marker,
                    struct buf *out)
{
	auto_free char *marked = xasprintf("%s # sbshctl doctor %s", line, marker);

	buf_free(out);
	return doctor_run((const char *[]){ account->shell, "-c", marked, NULL }, account, out);
}

void doctor_command(struct exam *exam)
{
	auto_buf struct buf out = { 0 };
	char marker[RECORD_ID_SIZE];
	struct stat st;

	if (!streq(path_name(exam->account->shell), SBSH_SHELL)) {
		doctor_skip(exam, "its shell is not sbsh");
		return;
	}
	record_new_id(marker);

	off_t offset = stat(SYSTEM_LOG, &st) == 0 ? st.st_size : 0;
	int status = try_line(exam->account, CONFINED_LINE, marker, &out);

	if (status == STATUS_REFUSED)
		status = try_line(exam->account, PLAIN_LINE, marker, &out);
	if (status != 0) {
		report_failure(exam, status, &out);
	} else if (!(exam->start = find_start(offset, marker))) {
		doctor_find(exam, GRADE_WARN,
		            "a command ran, but its record is not in " SYSTEM_LOG);
		doctor_fix("unless that is meant, start sbshd without --log");
	}
	doctor_ok(exam, "sbshd ran a confined command, and recorded it");
}

static void check_digest(struct exam *exam)
{
	const char *digest = json_string_value(json_object_get(exam->start, "policy"));
	auto_profile struct profile *profile = NULL;
	struct error ignored;

	if (!exam->policy || !digest ||
	    policy_resolve(exam->policy, exam->account, &profile, &ignored) < 0 ||
	    streq(profile->digest, digest))
		return;
	doctor_find(exam, GRADE_WARN, "sbshd runs with another policy than " SYSTEM_POLICY);
	doctor_fix("systemctl reload sbshd");
}

void doctor_protections(struct exam *exam)
{
	json_t *protections = json_object_get(exam->start, "protections");
	auto_buf struct buf list = { 0 };
	const char *name;
	json_t *value;

	if (!protections) {
		doctor_skip(exam, "there is no record to read them from");
		return;
	}
	check_digest(exam);
	for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
		const char *kind =
			json_string_value(json_object_get(protections, controller_names[i]));

		if (kind && text_after(kind, "cgroup"))
			continue;
		doctor_find(exam, GRADE_WARN, "no cgroup limits its %s", controller_names[i]);
		doctor_fix("run sbshd from its systemd unit, or in a cgroup of its own");
	}
	json_object_foreach(protections, name, value) {
		if (json_is_true(value) || json_is_string(value))
			buf_printf(&list, "%s%s", list.len ? ", " : "", name);
		if (json_is_string(value))
			buf_printf(&list, ": %s", json_string_value(value));
	}
	doctor_ok(exam, "%s", buf_str(&list));
}
