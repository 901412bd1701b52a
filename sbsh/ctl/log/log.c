/* sbshctl log: picks records, and hands them to one of three ways of showing them. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "audit/read/scan.h"
#include "audit/record.h"
#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/log/detail.h"
#include "ctl/log/flags.h"
#include "ctl/log/time_option.h"
#include "ctl/log/transcript.h"
#include "policy/file/fault.h"

#define STATUS_NOT_FOUND 1
#define ID_DIGITS_MIN 4

static const char usage[] =
	"usage: sbshctl log [OPTION...] [ID] [FILE...]\n\n"
	"Prints a line for each command, or with an ID, or its first digits, one in full.\n"
	"Reads your own log and its rotated files, or each FILE: a log or syslog's copy,\n"
	"compressed or not; - is standard input.\n\n"
	"  --log FILE     another log, with its rotated files\n"
	"  --id ID        the same as ID\n"
	"  --user NAME    only this account\n"
	"  --host NAME    only this host\n"
	"  --chain CHAIN  only this one of a host's logs\n"
	"  --since TIME   2026-01-31, '2026-01-31 14:00', today, yesterday, or 2h (ago)\n"
	"  --until TIME   only before then\n"
	"  --refused      only what was refused, wholly or in part\n"
	"  --follow, -f   go on as the log grows\n"
	"  --json         the records themselves, one a line\n";

struct listing {
	const struct log_flags *flags;
	char since[ENTRY_WORD_SIZE]; /* As records have it, so that text can be compared. */
	char until[ENTRY_WORD_SIZE];
	struct transcript *transcript;
	struct detail detail;
	uint64_t picked;
	uint64_t damaged;
};

static bool is_picked(const struct listing *self, const struct entry *entry)
{
	const struct log_flags *flags = self->flags;

	return (!flags->user || streq(entry->user, flags->user)) &&
	       (!flags->id || text_after(entry->id, flags->id)) &&
	       (!flags->host || entry_is_from(entry, flags->host)) &&
	       (!flags->chain || text_after(entry->chain, flags->chain)) &&
	       strcmp(entry->time, self->since) >= 0 &&
	       (!flags->until || strcmp(entry->time, self->until) < 0) &&
	       (!flags->refused || self->transcript || entry_is_refusal(entry));
}

static bool is_printable_ascii(struct bytes text)
{
	for (size_t i = 0; i < text.len; i++)
		if ((unsigned char)(text.data[i] - ' ') > '~' - ' ')
			return false;
	return true;
}

/* The line's own bytes where they are harmless, so that its hash still fits. */
static bool print_json(const struct entry *entry)
{
	bool is_harmless = is_printable_ascii(entry->text);
	bool is_trusted = is_harmless && entry->as_written && !entry->from_syslog;
	json_auto_t *record = is_trusted ? NULL : entry_parse(entry);
	auto_buf struct buf line = { 0 };

	if (!is_trusted && !record)
		return false;
	if (is_harmless) {
		fwrite(entry->text.data, 1, entry->text.len, stdout);
	} else {
		record_dump(record, &line);
		for (const char *next = buf_str(&line); *next; next++)
			*next == '\x7f' ? fputs("\\u007f", stdout) : putchar_unlocked(*next);
	}
	putchar('\n');
	return true;
}

static bool show(struct listing *self, const struct entry *entry)
{
	self->picked++;
	if (self->transcript)
		return transcript_add(self->transcript, entry);
	return self->flags->json ? print_json(entry) : detail_add(&self->detail, entry);
}

static void take(void *context, const struct entry *entry)
{
	struct listing *self = context;

	if (entry->kind == ENTRY_RECORD && (!is_picked(self, entry) || show(self, entry)))
		return;
	if (self->damaged++ == 0)
		say("%s:%" PRIu64 ": not a whole record, so passed over", entry->path,
		    entry->number);
}

static bool caught_up(void *context)
{
	struct listing *self = context;

	if (self->transcript)
		transcript_flush(self->transcript);
	return fflush(stdout) == 0 && !self->detail.has_ended;
}

static void take_id_operand(struct log_flags *flags, char ret_id[RECORD_ID_SIZE])
{
	struct strv *operands = &flags->operands;
	size_t len = operands->len ? strspn(operands->items[0], "0123456789abcdef") : 0;

	if (flags->id || len < ID_DIGITS_MIN || len >= RECORD_ID_SIZE || operands->items[0][len] ||
	    access(operands->items[0], F_OK) == 0)
		return;
	flags->id = memcpy(ret_id, operands->items[0], len + 1);
	free(operands->items[0]);
	memmove(operands->items, operands->items + 1, operands->len-- * sizeof(char *));
}

static int conclude(const struct listing *self, uint64_t lost)
{
	fflush(stdout);
	if (self->damaged > 1)
		say("lines passed over in all: %" PRIu64, self->damaged);
	if (lost > 0)
		say("records left out because syslog's copy lacks a part: %" PRIu64, lost);
	if (self->detail.others > 0)
		say("other commands match %s too; give more digits, --host or --chain",
		    self->flags->id);
	if (!self->flags->id || self->picked > 0)
		return 0;
	say("no record has the id %s", self->flags->id);
	return STATUS_NOT_FOUND;
}

static int run(struct log_flags *flags, struct error *err)
{
	struct listing self = { .flags = flags };
	auto_strv struct strv paths = { 0 };
	static char id[RECORD_ID_SIZE];

	take_id_operand(flags, id);
	TRY(time_option_read(flags->since, self.since, err));
	TRY(time_option_read(flags->until, self.until, err));
	TRY(log_flags_files(flags, &paths, err));
	if (!flags->json && !flags->id)
		self.transcript = transcript_new(flags->refused);

	struct scan *scan =
		scan_new(&(struct scan_sink){ &self, take, flags->follow ? caught_up : NULL });
	int result = scan_files(scan, &paths, err);
	uint64_t lost = scan_finish(scan);

	if (self.transcript)
		transcript_free(self.transcript);
	detail_finish(&self.detail);
	return result < 0 ? result : conclude(&self, lost);
}

int ctl_log(int argc, char **argv)
{
	static const struct log_command command = {
		usage, " log id user host chain since until refused follow json ", run
	};

	return log_command_main(&command, argc, argv);
}
