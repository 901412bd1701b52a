/* sbshctl replay: a command's output at the pace at which it was recorded, or as an asciicast. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "audit/record.h"
#include "base/contract.h"
#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/log/selection.h"
#include "ctl/report/escape_filter.h"

#define DEFAULT_COLUMNS 80
#define DEFAULT_ROWS 24
#define SPEED_MIN 0.01
#define RESET_COLOURS "\033[0m"

static const char usage[] =
	"usage: sbshctl replay [--speed N | --asciicast] ID [FILE...]\n\n"
	"Plays back a command's output with its timing. Of its escape sequences, only\n"
	"colours and cursor movement are obeyed.\n\n"
	"  --speed N    N times as fast\n"
	"  --asciicast  print an asciicast (version 2) instead\n\n"
	"ID, FILE, --log, --host and --chain are as for sbshctl log.\n";

struct replay {
	bool is_export;
	double speed;
	bool has_begun;
	bool was_refused;
	uint64_t key;
	uint64_t others; /* Records of other commands. */
	uint64_t began_us;
	uint64_t played_us; /* Since then. */
	uint64_t not_captured;
	struct escape_filter filter;
};

static void print_json(json_t *value)
{
	json_dumpf(value, stdout, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
	putchar('\n');
	json_decref(value);
}

static void print_header(const struct replay *self, const json_t *start)
{
	auto_buf struct buf line = { 0 };
	auto_buf struct buf title = { 0 };

	field_decode(start, "command", json_object_get(start, "command"), &line);
	text_add_visible(&title, buf_str(&line), line.len);
	print_json(json_pack("{si sI sI sI ss}", "version", 2, "width",
	                     (json_int_t)(field_number(start, "columns") ?: DEFAULT_COLUMNS),
	                     "height", (json_int_t)(field_number(start, "rows") ?: DEFAULT_ROWS),
	                     "timestamp", (json_int_t)(self->began_us / 1000000), "title",
	                     buf_str(&title)));
}

static void begin(struct replay *self, const struct entry *entry, const json_t *record)
{
	self->has_begun = true;
	self->was_refused = streq(entry->event, "refuse");
	self->key = entry_command_key(entry);
	self->began_us = entry_time_us(entry);
	self->filter.adds_return = self->is_export && !field_number(record, "columns");
	if (self->is_export && !self->was_refused)
		print_header(self, record);
}

static void pause_for(double us)
{
	uint64_t whole_us = (uint64_t)us;

	nanosleep(&(struct timespec){ (time_t)(whole_us / 1000000),
	                              (long)(whole_us % 1000000 * 1000) },
	          NULL);
}

static void play(struct replay *self, const struct entry *entry, const json_t *record)
{
	uint64_t time_us = entry_time_us(entry);
	uint64_t now_us = self->began_us + self->played_us;
	uint64_t pause_us = time_us > now_us ? time_us - now_us : 0;
	auto_buf struct buf data = { 0 };
	auto_buf struct buf safe = { 0 };

	field_decode(record, "data", json_object_get(record, "data"), &data);
	escape_filter_add(&self->filter, data.data, data.len, &safe);
	self->played_us += pause_us;
	if (self->is_export) {
		print_json(json_pack("[fss]", (double)self->played_us / 1e6, "o", buf_str(&safe)));
		return;
	}
	pause_for((double)pause_us / self->speed);
	fputs(buf_str(&safe), stdout);
	fflush(stdout);
}

static bool take(void *context, const struct entry *entry)
{
	struct replay *self = context;

	if (self->has_begun && entry_command_key(entry) != self->key) {
		self->others++;
		return true;
	}
	if (!text_lists("start refuse output end", entry->event))
		return true;

	json_auto_t *record = entry_parse(entry);

	if (!record)
		return false;
	if (!self->has_begun)
		begin(self, entry, record);
	if (streq(entry->event, "output"))
		play(self, entry, record);
	self->not_captured += field_number(record, "not_captured");
	return true;
}

static void on_interrupt(int number)
{
	ssize_t written = write(STDOUT_FILENO, RESET_COLOURS "\n", sizeof(RESET_COLOURS "\n") - 1);

	_exit(written < 0 ? STATUS_FAILED : STATUS_SIGNAL_BASE + number);
}

static int read_speed(const char *text, double *ret_speed, struct error *err)
{
	char *end;

	*ret_speed = strtod(text, &end);
	if (*end || !(*ret_speed >= SPEED_MIN))
		return error_msg(err, "--speed needs a number of at least %g, such as 2",
		                 SPEED_MIN);
	return 0;
}

static int conclude(const struct replay *self, const char *id)
{
	fflush(stdout);
	if (self->others > 0)
		say("other commands match %s too; give more digits, --host or --chain", id);
	if (self->not_captured > 0)
		say("%" PRIu64 " bytes of this command's streams were not recorded",
		    self->not_captured);
	if (self->has_begun && !self->was_refused)
		return 0;
	say("%s is no command that ran, so there is nothing to play", id);
	return STATUS_NOT_FOUND;
}

static int run(struct log_flags *flags, struct error *err)
{
	struct replay self = { .is_export = flags->asciicast };
	struct selection selection = { .flags = flags, .context = &self, .take = take };
	bool resets_colours = !self.is_export && isatty(STDOUT_FILENO);
	auto_strv struct strv paths = { 0 };

	log_flags_take_id(flags);
	if (!flags->id)
		return error_msg(err, "replay needs a command's id, as sbshctl log shows it");
	TRY(read_speed(flags->speed ?: "1", &self.speed, err));
	TRY(log_flags_files(flags, &paths, err));
	if (resets_colours)
		signal(SIGINT, on_interrupt);

	int status = selection_read(&selection, &paths, err);

	if (resets_colours)
		fputs(RESET_COLOURS, stdout);
	return status == 0 ? conclude(&self, flags->id) : status;
}

int ctl_replay(int argc, char **argv)
{
	return log_command_main(
		&(struct log_command){ usage, " log id host chain speed asciicast ", run }, argc,
		argv);
}
