/* sbshctl ps and kill: the commands under way. */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/log/flags.h"
#include "ctl/log/show.h"
#include "policy/file/fault.h"
#include "supervisor/running_commands.h"

#define STATUS_NOT_FOUND 1
#define KILL_PATIENCE_MS 30000

static const char ps_usage[] =
	"usage: sbshctl ps [--log FILE] [--user NAME] [--json]\n\n"
	"Lists the running commands that write to your own log, or to FILE.\n";

static const char kill_usage[] =
	"usage: sbshctl kill [--log FILE] ID... | --user NAME\n\n"
	"Ends the commands with these ids, or their first digits, or all of an account's,\n"
	"and waits until they are gone. The account can still start new ones.\n";

/* A log that was never written has no commands. One that was named must exist. */
static int read_running_commands(struct running_commands *running_commands,
                                 const struct log_flags *flags, struct error *err)
{
	int result = running_commands_read(running_commands, flags->log, err);

	return result == -ENOENT && !flags->names_log ? 0 : result;
}

static bool is_users(const struct running_command *entry, const struct log_flags *flags)
{
	return !flags->user || streq(entry->label.user, flags->user);
}

static void print_entry(const struct running_command *entry, bool as_json)
{
	const struct command_label *label = &entry->label;
	time_t started = (time_t)(label->started_us / 1000000);
	struct timespec now = { 0 };
	auto_buf struct buf line = { 0 };

	clock_gettime(CLOCK_REALTIME, &now);

	uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
	uint64_t ms = now_ms > label->started_us / 1000 ? now_ms - label->started_us / 1000 : 0;

	if (as_json) {
		json_auto_t *object = json_pack("{s:s,s:i}", "id", entry->id, "pid", entry->pid);

		record_text(object, "user", label->user);
		record_number(object, "duration_ms", ms);
		record_text(object, "command", label->line);
		record_dump(object, &line);
	} else {
		auto_buf struct buf duration = { 0 };

		show_duration(&duration, ms);
		show_time(&line, started);
		show_word(&line, entry->id, 0);
		show_word(&line, label->user, strlen("USER    "));
		buf_printf(&line, "%7d %7s  ", entry->pid, buf_str(&duration));
		show_brief(&line, label->line, strlen(label->line), label->line_len);
	}
	show_line(&line);
}

static int run_ps(struct log_flags *flags, struct error *err)
{
	auto_running_commands struct running_commands running_commands = { .dir_fd = -1 };

	if (flags->operands.len > 0)
		return error_msg(err, "unexpected argument '%s'; see sbshctl ps --help",
		                 flags->operands.items[0]);
	TRY(read_running_commands(&running_commands, flags, err));
	if (!flags->json)
		printf("%-19s  %-16s  %-8s  %7s %7s  %s\n", "STARTED", "ID", "USER", "PID", "TIME",
		       "COMMAND");
	for (size_t i = 0; i < running_commands.len; i++)
		if (is_users(&running_commands.entries[i], flags))
			print_entry(&running_commands.entries[i], flags->json);
	return 0;
}

static bool is_target(const struct running_command *entry, const struct log_flags *flags)
{
	bool is_named = flags->operands.len == 0;

	for (size_t i = 0; i < flags->operands.len; i++)
		is_named = is_named || text_after(entry->id, flags->operands.items[i]);
	return is_named && is_users(entry, flags);
}

static int check_id(const struct running_commands *running_commands, const struct log_flags *flags,
                    const char *id, struct error *err)
{
	size_t count = 0;

	for (size_t i = 0; *id && i < running_commands->len; i++)
		count += text_after(running_commands->entries[i].id, id) &&
		         is_users(&running_commands->entries[i], flags);
	if (count > 1 || !*id)
		return error_msg(err, "'%s' is not the id of just one command; give more digits",
		                 id);
	if (count == 0)
		say("no running command has the id %s; see sbshctl ps", id);
	return count ? 0 : STATUS_NOT_FOUND;
}

/* Returns whether the command is gone. pidfd is what running_commands_stop() gave. */
static bool await_end(const struct running_command *entry, int pidfd, uint64_t deadline)
{
	struct pollfd gone = { .fd = pidfd, .events = POLLIN };

	if (pidfd == -ESRCH)
		return true;
	if (pidfd < 0) {
		say("cannot stop %s: %s", entry->id,
		    pidfd == -EREMOTE ? "it runs in another PID namespace" : strerror(-pidfd));
		return false;
	}

	bool is_gone = poll(&gone, 1, clock_ms_until(deadline)) == 1;

	close(pidfd);
	if (is_gone)
		printf("stopped %s\n", entry->id);
	else
		say("%s was told to stop, but is still there", entry->id);
	return is_gone;
}

/* All are told before any is waited for, a batch at a time to spare descriptors. */
static bool stop_batch(const struct running_commands *running_commands,
                       const struct log_flags *flags, size_t *next)
{
	int pidfds[256];
	size_t first = *next;
	size_t count = 0;
	bool all_gone = true;

	for (; count < ARRAY_LEN(pidfds) && *next < running_commands->len; count++, ++*next) {
		const struct running_command *entry = &running_commands->entries[*next];

		pidfds[count] = is_target(entry, flags)
		                        ? running_commands_stop(running_commands, entry)
		                        : -ESRCH;
	}

	uint64_t deadline = clock_deadline(KILL_PATIENCE_MS);

	for (size_t i = 0; i < count; i++)
		all_gone &= await_end(&running_commands->entries[first + i], pidfds[i], deadline);
	return all_gone;
}

static int run_kill(struct log_flags *flags, struct error *err)
{
	auto_running_commands struct running_commands running_commands = { .dir_fd = -1 };
	int status = 0;

	if (flags->operands.len == 0 && !flags->user)
		return error_msg(err, "kill needs an id or --user; see sbshctl kill --help");
	TRY(read_running_commands(&running_commands, flags, err));
	for (size_t i = 0; i < flags->operands.len; i++) {
		int result = check_id(&running_commands, flags, flags->operands.items[i], err);

		if (result < 0)
			return result;
		status |= result;
	}
	for (size_t next = 0; next < running_commands.len;)
		if (!stop_batch(&running_commands, flags, &next))
			status = STATUS_FAILED;
	return status;
}

int ctl_ps(int argc, char **argv)
{
	return log_command_main(&(struct log_command){ ps_usage, " log user json ", run_ps }, argc,
	                        argv);
}

int ctl_kill(int argc, char **argv)
{
	return log_command_main(&(struct log_command){ kill_usage, " log user ", run_kill }, argc,
	                        argv);
}
