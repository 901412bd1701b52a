/* sbshctl log: picks records, and hands them to one of three ways of showing them. */
#include <stdio.h>

#include "audit/record.h"
#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/log/detail.h"
#include "ctl/log/selection.h"
#include "ctl/log/transcript.h"

static const char usage[] =
	"usage: sbshctl log [OPTION...] [ID] [FILE...]\n\n"
	"Prints a line for each command, or with an ID, or its first digits, one in full.\n"
	"Reads your own log and its rotated files, or each FILE: a log or syslog's copy,\n"
	"compressed or not; - is standard input.\n\n"
	"  --log FILE     another log, with its rotated files\n"
	"  --id ID        the same as ID\n"
	"  --user NAME    only this account\n"
	"  --key KEY      only logins with this SSH key's fingerprint, or certificate's id\n"
	"  --session S    only this session; '' is the one without a name\n"
	"  --called HOST  only commands that called this host, or tried to\n"
	"  --host NAME    only what was logged on this host\n"
	"  --chain CHAIN  only this one of a host's logs\n"
	"  --since TIME   2026-01-31, '2026-01-31 14:00', today, yesterday, or 2h (ago)\n"
	"  --until TIME   only before then\n"
	"  --refused      only what was refused, wholly or in part\n"
	"  --follow, -f   go on as the log grows\n"
	"  --json         the records themselves, one a line\n";

struct listing {
	const struct log_flags *flags;
	struct transcript *transcript;
	struct detail detail;
};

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

static bool has_called(const struct entry *entry, const char *wanted)
{
	auto_buf struct buf host = { 0 };

	entry_called_host(entry, &host);
	return host.len > 0 && strcasecmp(host.data, wanted) == 0;
}

static bool take(void *context, const struct entry *entry)
{
	struct listing *self = context;
	const struct log_flags *flags = self->flags;
	bool is_sought = (!flags->refused || entry_is_refusal(entry)) &&
	                 (!flags->called || has_called(entry, flags->called));

	if (self->transcript)
		return transcript_add(self->transcript, entry, is_sought);
	if (!is_sought)
		return true;
	return flags->json ? print_json(entry) : detail_add(&self->detail, entry);
}

static bool caught_up(void *context)
{
	struct listing *self = context;

	if (self->transcript)
		transcript_flush(self->transcript);
	return fflush(stdout) == 0 && !self->detail.has_ended;
}

static int run(struct log_flags *flags, struct error *err)
{
	struct listing self = { .flags = flags };
	struct selection selection = {
		.flags = flags, .context = &self, .take = take, .caught_up = caught_up
	};
	auto_strv struct strv paths = { 0 };

	log_flags_take_id(flags);
	TRY(log_flags_files(flags, &paths, err));
	if (!flags->json && !flags->id)
		self.transcript = transcript_new(flags->refused || flags->called);

	int status = selection_read(&selection, &paths, err);

	if (self.transcript)
		transcript_free(self.transcript);
	detail_finish(&self.detail);
	fflush(stdout);
	if (self.detail.others > 0)
		say("other commands match %s too; give more digits, --host or --chain", flags->id);
	return status;
}

int ctl_log(int argc, char **argv)
{
	static const struct log_command command = {
		usage,
		" log id user key session called host chain since until refused follow json ", run
	};

	return log_command_main(&command, argc, argv);
}
