#include "ctl/log/selection.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>

#include "audit/read/open_commands.h"
#include "audit/read/scan.h"
#include "base/text.h"
#include "ctl/log/time_option.h"

#define FINGERPRINT_PREFIX "SHA256:"

struct reading {
	struct selection *selection;
	char since[ENTRY_WORD_SIZE]; /* As records have it, so that text can be compared. */
	char until[ENTRY_WORD_SIZE];
	struct open_commands matching; /* Those whose `start` has the --key and --session. */
	uint64_t picked;
	bool met_host;
	bool met_user;
	bool has_checked_user;
};

static bool has_field(const struct entry *entry, const char *key, const char *wanted)
{
	auto_buf struct buf value = { 0 };

	entry_field_text(entry, key, &value);
	return streq(buf_str(&value), wanted);
}

/* A fingerprint may lack its prefix. */
static bool has_key(const struct entry *entry, const char *key)
{
	auto_free char *fingerprint = xasprintf(FINGERPRINT_PREFIX "%s", key);

	return has_field(entry, "key", key) || has_field(entry, "key", fingerprint);
}

/* Only a command's first record names the key and the session. */
static bool matches_login(struct reading *self, const struct entry *entry)
{
	const struct log_flags *flags = self->selection->flags;
	int slot = open_commands_find(&self->matching, entry);

	if (slot >= 0 && streq(entry->event, "end"))
		open_commands_remove(&self->matching, slot);
	if (slot >= 0)
		return true;
	if (!text_lists("start refuse drop apply reset", entry->event) ||
	    (flags->key && !has_key(entry, flags->key)) ||
	    (flags->session && !has_field(entry, "session", flags->session)))
		return false;
	if (streq(entry->event, "start"))
		open_commands_add(&self->matching, entry);
	return true;
}

static bool is_picked(struct reading *self, const struct entry *entry)
{
	const struct log_flags *flags = self->selection->flags;
	bool is_users = !flags->user || streq(entry->user, flags->user);
	bool is_hosts = !flags->host || entry_is_from(entry, flags->host);

	self->met_user |= is_users;
	self->met_host |= is_hosts;
	return is_users && is_hosts && (!flags->id || text_after(entry->id, flags->id)) &&
	       (!flags->chain || text_after(entry->chain, flags->chain)) &&
	       (!(flags->key || flags->session) || matches_login(self, entry)) &&
	       strcmp(entry->time, self->since) >= 0 &&
	       (!flags->until || strcmp(entry->time, self->until) < 0);
}

static void take(void *context, const struct entry *entry)
{
	struct reading *self = context;
	struct selection *selection = self->selection;

	if (entry->kind == ENTRY_RECORD) {
		if (!is_picked(self, entry))
			return;
		self->picked++;
		if (selection->take(selection->context, entry))
			return;
	}
	if (selection->damaged++ == 0)
		say("%s:%" PRIu64 ": not a whole record, so passed over", entry->path,
		    entry->number);
}

bool selection_is_unknown_account(const char *user)
{
	if (!user || getpwnam(user))
		return false;
	say("unknown account '%s': this host has no such user, and no record names it", user);
	return true;
}

/* A fleet's log has accounts that this host lacks. */
static bool reports_unknown_user(struct reading *self)
{
	bool has_checked = self->has_checked_user;

	self->has_checked_user = true;
	return !has_checked && !self->met_user &&
	       selection_is_unknown_account(self->selection->flags->user);
}

static bool caught_up(void *context)
{
	struct reading *self = context;

	reports_unknown_user(self);
	return self->selection->caught_up(self->selection->context);
}

static int conclude(struct reading *self)
{
	const struct selection *selection = self->selection;
	const struct log_flags *flags = selection->flags;

	fflush(stdout);
	if (selection->damaged > 1)
		say("lines passed over in all: %" PRIu64, selection->damaged);
	if (selection->lost > 0)
		say("records left out because syslog's copy lacks a part: %" PRIu64,
		    selection->lost);
	if (flags->host && !self->met_host)
		say("no record was written on %s; `sbshctl log --called` finds the calls to a host",
		    flags->host);
	if (reports_unknown_user(self))
		return STATUS_NOT_FOUND;
	if (!flags->id || self->picked > 0)
		return 0;
	say("no record has the id %s", flags->id);
	return STATUS_NOT_FOUND;
}

int selection_read(struct selection *selection, const struct strv *paths, struct error *err)
{
	const struct log_flags *flags = selection->flags;
	auto_free struct reading *self = xcalloc(1, sizeof(*self));

	self->selection = selection;
	TRY(time_option_read(flags->since, self->since, err));
	TRY(time_option_read(flags->until, self->until, err));

	struct scan *scan =
		scan_new(&(struct scan_sink){ self, take, flags->follow ? caught_up : NULL });
	int result = scan_files(scan, paths, err);

	selection->lost = scan_finish(scan);
	return result < 0 ? result : conclude(self);
}
