/* sbshctl verify: whether a log's chain is whole, and whether syslog's copy bears it out. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "audit/files.h"
#include "audit/read/ledger.h"
#include "audit/read/lines.h"
#include "audit/read/rotation.h"
#include "audit/read/scan.h"
#include "audit/read/verify.h"
#include "audit/syslog.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/log/flags.h"
#include "ctl/log/show.h"
#include "policy/file/fault.h"

#define STATUS_BROKEN 1

static const char usage[] =
	"usage: sbshctl verify [OPTION...] [FILE...]\n\n"
	"Checks the hash chain of your own log and its rotated files, or of each FILE in turn,\n"
	"and names the first bad line; - is standard input. Of a file that syslog collected,\n"
	"it checks each host's chains.\n\n"
	"  --log FILE      another log, with its rotated files\n"
	"  --against COPY  compare the log with syslog's copy; may be repeated\n"
	"  --syslog        the files are syslog's copy, though they lack its headers\n"
	"  --host NAME     of syslog's copy, only this host\n"
	"  --chain CHAIN   of syslog's copy, only this one of a host's logs\n";

struct copy {
	const struct log_flags *flags;
	struct ledger *ledger;
	uint64_t damaged;
};

static void take_copy(void *context, const struct entry *entry)
{
	struct copy *copy = context;
	const struct log_flags *flags = copy->flags;

	if (flags->host && !entry_is_from(entry, flags->host))
		return;
	if (entry->kind != ENTRY_RECORD)
		copy->damaged++;
	else if (!flags->chain || text_after(entry->chain, flags->chain))
		copy->damaged += !ledger_add(copy->ledger, entry);
}

static int read_copy(struct ledger *ledger, const struct log_flags *flags, const struct strv *paths,
                     struct error *err)
{
	struct copy copy = { flags, ledger, 0 };
	struct scan *scan = scan_new(&(struct scan_sink){ &copy, take_copy, NULL });
	int result = scan_files(scan, paths, err);
	uint64_t lost = scan_finish(scan);

	/* Anyone can send syslog such lines. If one was a record, its chain shows the gap. */
	if (copy.damaged + lost > 0)
		say("passed over in syslog's copy, as not whole records: %" PRIu64,
		    copy.damaged + lost);
	ledger_close(ledger);
	return result;
}

static void print_span(uint64_t records, uint64_t first_seq, uint64_t last_seq)
{
	printf("ok: %" PRIu64 " records", records);
	if (records > 0)
		printf(", seq %" PRIu64 " to %" PRIu64, first_seq, last_seq);
	if (first_seq > 1)
		printf("; earlier ones are not here");
}

static void print_chain_name(const struct ledger_chain *chain)
{
	auto_free char *name = xasprintf("%s/%s", chain->host, chain->name);
	auto_buf struct buf shown = { 0 };

	show_word(&shown, name, 0);
	fputs(buf_str(&shown), stdout);
}

static int check_chains(const struct ledger *ledger)
{
	int status = 0;

	if (ledger->len == 0) {
		say("syslog's copy has no such records");
		return STATUS_BROKEN;
	}
	for (size_t i = 0; i < ledger->len; i++) {
		const struct ledger_chain *chain = &ledger->chains[i];
		auto_buf struct buf fault = { 0 };
		struct error err;

		print_chain_name(chain);
		if (ledger_check(chain, &err) == 0) {
			print_span(chain->len, chain->links[0].seq,
			           chain->links[chain->len - 1].seq);
		} else {
			buf_add_str(&fault, "BROKEN: ");
			text_add_visible(&fault, err.text, strlen(err.text));
			status = STATUS_BROKEN;
		}
		show_line(&fault);
	}
	return status;
}

static bool read_head(const char *path, struct chain_head *ret_head)
{
	auto_free char *dir = audit_state_dir(path);
	auto_free char *file = xasprintf("%s/" AUDIT_HEAD_FILE, dir);
	auto_close int fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	*ret_head = (struct chain_head){ 0 };
	return fd >= 0 && fd_lock(fd, LOCK_SH) == 0 && chain_head_read(fd, ret_head);
}

/* ledger is NULL where there is no copy to compare with. */
static int check_line(struct verifier *verifier, struct ledger *ledger, struct bytes line,
                      struct error *err)
{
	TRY(verify_line(verifier, line.data, line.len, err));
	if (!ledger || verifier->pending_torn)
		return 0;

	struct entry entry = { .number = verifier->line };

	entry_read_joined(&entry, line);
	return ledger_compare(ledger, &entry, err);
}

static int check_file(struct verifier *verifier, struct ledger *ledger, const char *path,
                      struct error *err)
{
	auto_lines struct lines lines;
	struct bytes line;
	int result;

	verifier->line = 0;
	TRY(lines_open(&lines, path, err));
	while ((result = lines_next(&lines, &line, err)) > 0)
		if (check_line(verifier, ledger, line, err) < 0)
			return STATUS_BROKEN;
	/* Past the head, a line without its end is one that is being written. */
	if (result < 0 || (verifier->head.seq && verifier->seq >= verifier->head.seq))
		return result;
	return lines_rest(&lines, &line) && check_line(verifier, ledger, line, err) < 0
	               ? STATUS_BROKEN
	               : 0;
}

static void print_comparison(const struct verifier *verifier, const struct ledger *ledger)
{
	const char *host = NULL;

	printf("in the copy, and the same: %" PRIu64 "\n", ledger->matched);
	if (ledger->unconfirmed > 0)
		printf("at the end, and not in the copy: %" PRIu64 "\n", ledger->unconfirmed);
	for (size_t i = 0; i < ledger->len; i++) {
		const struct ledger_chain *chain = &ledger->chains[i];

		if (chain->compared_seq == 0)
			continue;
		host = chain->host;
		if (chain->links[0].seq < verifier->first_seq)
			printf("only the copy has seq %" PRIu64 " to %" PRIu64 "\n",
			       chain->links[0].seq, verifier->first_seq - 1);
	}
	for (size_t i = 0; host && i < ledger->len; i++) {
		if (ledger->chains[i].compared_seq > 0 || !streq(ledger->chains[i].host, host))
			continue;
		print_chain_name(&ledger->chains[i]);
		printf("is another log of that host, and was not compared\n");
	}
}

static int check_log(const struct strv *paths, struct ledger *ledger)
{
	struct verifier verifier = { 0 };
	const char *path = NULL;
	struct error err;
	int result = 0;

	for (size_t i = 0; i < paths->len && result == 0; i++) {
		path = paths->items[i];
		/* The head comes first, since the log may grow meanwhile. */
		read_head(path, &verifier.head);
		result = check_file(&verifier, ledger, path, &err);
		/* After a rotation, the next record makes the file. */
		if (result == -ENOENT && i > 0 && verifier.head.seq > 0)
			result = 0;
	}
	if (result == 0 && (verify_finish(&verifier, &err) < 0 ||
	                    (ledger && ledger_compare_end(ledger, &err) < 0)))
		result = STATUS_BROKEN;
	if (result != 0) {
		say("%s: %s", path, err.text);
		return result < 0 ? STATUS_FAILED : result;
	}
	print_span(verifier.records, verifier.first_seq, verifier.seq);
	if (verifier.torn_lines > 0)
		printf("; lines torn by a crash: %" PRIu64, verifier.torn_lines);
	printf("\n");
	if (ledger)
		print_comparison(&verifier, ledger);
	return 0;
}

/* A log that sbsh writes is held to its own rules, whatever it has been made to look like. */
static bool is_collected(const struct log_flags *flags, const struct strv *paths)
{
	struct chain_head head;

	if ((!flags->names_log && flags->operands.len == 0) ||
	    read_head(paths->items[paths->len - 1], &head))
		return false;
	for (size_t i = 0; i < paths->len; i++)
		if (syslog_is_copy_name(path_name(paths->items[i])) ||
		    scan_is_syslog(paths->items[i]))
			return true;
	return flags->syslog || flags->host || flags->chain;
}

static int run(struct log_flags *flags, struct error *err)
{
	auto_strv struct strv paths = { 0 };
	auto_ledger struct ledger ledger = { 0 };

	TRY(log_flags_files(flags, &paths, err));
	if (flags->against.len > 0) {
		/* The copy comes first, since a record is in the log before it is sent. */
		rotation_sort(&flags->against);
		TRY(read_copy(&ledger, flags, &flags->against, err));
		return check_log(&paths, &ledger);
	}
	if (!is_collected(flags, &paths))
		return check_log(&paths, NULL);
	TRY(read_copy(&ledger, flags, &paths, err));
	return check_chains(&ledger);
}

int ctl_verify(int argc, char **argv)
{
	return log_command_main(
		&(struct log_command){ usage, " log against syslog host chain ", run }, argc, argv);
}
