/* sbshctl ps and kill: the commands under way. */
#include <poll.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/log/flags.h"
#include "ctl/log/running.h"
#include "ctl/log/selection.h"
#include "ctl/log/show.h"
#include "policy/file/fault.h"

#define KILL_PATIENCE_MS 30000
#define LOOK_AGAIN_MS 10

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
	return !flags->user || streq(entry->user, flags->user);
}

static bool names_unknown_account(const struct running_commands *commands,
                                  const struct log_flags *flags)
{
	for (size_t i = 0; i < commands->len; i++)
		if (is_users(&commands->entries[i], flags))
			return false;
	return selection_is_unknown_account(flags->user);
}

static void print_entry(const struct running_command *entry, bool as_json)
{
	time_t started = (time_t)(entry->started_us / 1000000);
	struct timespec now = { 0 };
	auto_buf struct buf line = { 0 };

	clock_gettime(CLOCK_REALTIME, &now);

	uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
	uint64_t ms = now_ms > entry->started_us / 1000 ? now_ms - entry->started_us / 1000 : 0;

	if (as_json) {
		json_auto_t *object =
			json_pack("{s:s,s:i}", "id", entry->id, "pid", (int)entry->pid);

		record_text(object, "user", entry->user);
		record_number(object, "duration_ms", ms);
		record_text(object, "command", entry->line);
		record_dump(object, &line);
	} else {
		auto_buf struct buf duration = { 0 };

		show_duration(&duration, ms);
		show_time(&line, started);
		show_word(&line, entry->id, 0);
		show_word(&line, entry->user, strlen("USER    "));
		buf_printf(&line, "%7u %7s  ", entry->pid, buf_str(&duration));
		show_brief(&line, entry->line, strlen(entry->line), entry->line_len);
	}
	show_line(&line);
}

static int run_ps(struct log_flags *flags, struct error *err)
{
	auto_running_commands struct running_commands running_commands = { 0 };

	if (flags->operands.len > 0)
		return error_msg(err, "unexpected argument '%s'; see sbshctl ps --help",
		                 flags->operands.items[0]);
	TRY(read_running_commands(&running_commands, flags, err));
	if (names_unknown_account(&running_commands, flags))
		return STATUS_NOT_FOUND;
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

static bool is_listed(const struct running_commands *commands, const char *id)
{
	for (size_t i = 0; i < commands->len; i++)
		if (streq(commands->entries[i].id, id))
			return true;
	return false;
}

/* Tells those that still run to stop, and returns how many they are. */
static int stop_targets(const struct running_commands *targets, const struct log_flags *flags,
                        bool is_last_look, struct error *err)
{
	auto_running_commands struct running_commands now = { 0 };
	int left = 0;

	TRY(read_running_commands(&now, flags, err));
	for (size_t i = 0; i < targets->len; i++) {
		const char *id = targets->entries[i].id;

		if (!is_target(&targets->entries[i], flags))
			continue;
		if (is_listed(&now, id)) {
			TRY(running_command_stop(flags->log, id, err));
			left++;
		}
		if (is_last_look && is_listed(&now, id))
			say("%s was told to stop, but is still there", id);
		else if (is_last_look)
			printf("stopped %s\n", id);
	}
	return left;
}

/* They are told again and again, since a supervisor may be between two loggers. */
static int stop_and_wait(const struct running_commands *targets, const struct log_flags *flags,
                         struct error *err)
{
	uint64_t deadline = clock_deadline(KILL_PATIENCE_MS);
	int pause_ms = 0;
	int left;

	while ((left = stop_targets(targets, flags, false, err)) > 0 &&
	       clock_ms_until(deadline) > 0)
		poll(NULL, 0, pause_ms += LOOK_AGAIN_MS);
	TRY(left);
	return stop_targets(targets, flags, true, err);
}

static int run_kill(struct log_flags *flags, struct error *err)
{
	auto_running_commands struct running_commands running_commands = { 0 };
	int status = 0;

	if (flags->operands.len == 0 && !flags->user)
		return error_msg(err, "kill needs an id or --user; see sbshctl kill --help");
	TRY(read_running_commands(&running_commands, flags, err));
	if (names_unknown_account(&running_commands, flags))
		return STATUS_NOT_FOUND;
	for (size_t i = 0; i < flags->operands.len; i++) {
		int result = check_id(&running_commands, flags, flags->operands.items[i], err);

		if (result < 0)
			return result;
		status |= result;
	}

	int left = stop_and_wait(&running_commands, flags, err);

	TRY(left);
	return left > 0 ? STATUS_FAILED : status;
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
