/* sbshctl report: what the agents did, on one screen or as a page. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/log/selection.h"
#include "ctl/report/page.h"

/* A terminal of 24 lines keeps one for the prompt. */
#define SCREEN_LINES 23
#define SCREEN_COLUMNS 80
#define TITLE_WIDTH 14

static const char usage[] =
	"usage: sbshctl report [OPTION...] [FILE...]\n\n"
	"Sums up the log on one screen: commands and failures, refusals and the rules that\n"
	"would allow them, hosts, files, secrets, and what was not recorded.\n\n"
	"  --html         a web page instead, with a timeline of the commands\n"
	"  --config FILE  the policy for which to suggest rules\n\n"
	"FILE, --log, --user, --key, --session, --host, --chain, --since and --until are as\n"
	"for sbshctl log.\n";

struct report {
	struct summary summary;
	struct timeline timeline;
	bool is_page;
};

static bool take(void *context, const struct entry *entry)
{
	struct report *self = context;

	if (!summary_add(&self->summary, entry))
		return false;
	if (self->is_page)
		timeline_add(&self->timeline, entry);
	return true;
}

/* Prints one line of the screen, and empties text. Any character but ASCII may be two columns wide.
 */
static void print_line(const char *title, struct buf *text)
{
	const char *bytes = buf_str(text);
	size_t room = SCREEN_COLUMNS - TITLE_WIDTH - 1;
	size_t fitting = 0;
	size_t at = 0;

	for (size_t columns = 0; at < text->len && columns <= room;) {
		uint32_t code;
		size_t size = text_decode(bytes + at, text->len - at, &code) ?: 1;

		at += size;
		columns += size > 1 ? 2 : 1;
		if (columns <= room - strlen("...") || (at == text->len && columns <= room))
			fitting = at;
	}
	printf("%-*s %.*s%s\n", TITLE_WIDTH, title, (int)fitting, bytes,
	       fitting < text->len ? "..." : "");
	buf_resize(text, 0);
}

/* Deals the free lines out in turn, so that a short list leaves room for the others. */
static void share_lines(const struct summary *summary, size_t lines, size_t ret_shares[TOPIC_COUNT])
{
	static const enum topic turns[] = { TOPIC_REFUSALS, TOPIC_FAILURES, TOPIC_HOSTS,
		                            TOPIC_FILES,    TOPIC_SECRETS,  TOPIC_REFUSALS,
		                            TOPIC_PEOPLE };

	for (size_t turn = 0; lines > 0 && turn < SCREEN_LINES * ARRAY_LEN(turns); turn++) {
		enum topic topic = turns[turn % ARRAY_LEN(turns)];

		if (ret_shares[topic] < tally_len(&summary->topics[topic])) {
			ret_shares[topic]++;
			lines--;
		}
	}
}

static void print_topic(const struct summary *summary, enum topic topic, size_t lines)
{
	auto_free struct tally_item *items = tally_sorted(&summary->topics[topic]);
	auto_buf struct buf text = { 0 };

	summary_describe_topic(summary, topic, &text);
	if (lines < tally_len(&summary->topics[topic]))
		buf_printf(&text, "; the top %zu:", lines);
	print_line(topic_title(topic), &text);
	for (size_t i = 0; i < lines; i++) {
		auto_free char *count = xasprintf("%*" PRIu64, TITLE_WIDTH - 1, items[i].count);

		buf_add_str(&text, items[i].text);
		print_line(count, &text);
	}
}

static void print_accounts(const struct tally *accounts)
{
	auto_free struct tally_item *items = tally_sorted(accounts);
	auto_buf struct buf text = { 0 };

	for (size_t i = 0; i < tally_len(accounts); i++)
		buf_printf(&text, "%s%s (%" PRIu64 ")", i ? ", " : "", items[i].text,
		           items[i].count);
	buf_add_str(&text, text.len ? "" : "none");
	print_line(topic_title(TOPIC_ACCOUNTS), &text);
}

static void print_screen(const struct summary *summary)
{
	auto_strv struct strv missing = { 0 };
	auto_buf struct buf text = { 0 };
	size_t shares[TOPIC_COUNT] = { 0 };

	summary_list_gaps(summary, &missing);
	if (missing.len == 0)
		strv_add(&missing, "nothing");
	share_lines(summary, SCREEN_LINES - 2 - TOPIC_COUNT - missing.len, shares);
	summary_describe_period(summary, &text);
	print_line("Period", &text);
	print_accounts(&summary->topics[TOPIC_ACCOUNTS]);
	summary_describe_commands(summary, &text);
	print_line("Commands", &text);
	for (enum topic topic = TOPIC_FAILURES; topic < TOPIC_COUNT; topic++)
		print_topic(summary, topic, shares[topic]);
	for (size_t i = 0; i < missing.len; i++)
		printf("%-*s %s\n", TITLE_WIDTH, i ? "" : "Unrecorded", missing.items[i]);
}

static int run(struct log_flags *flags, struct error *err)
{
	auto_free struct report *self = xcalloc(1, sizeof(*self));
	struct selection selection = { .flags = flags, .context = self, .take = take };
	auto_strv struct strv paths = { 0 };

	self->is_page = flags->html;
	TRY(log_flags_files(flags, &paths, err));
	TRY(remedies_new(flags->config, &self->summary.remedies, err));

	int status = selection_read(&selection, &paths, err);

	self->summary.lost_lines = selection.damaged + selection.lost;
	if (status == 0 && self->is_page)
		page_print(&self->summary, &self->timeline);
	else if (status == 0)
		print_screen(&self->summary);
	summary_free(&self->summary);
	timeline_free(&self->timeline);
	return status;
}

int ctl_report(int argc, char **argv)
{
	static const struct log_command command = {
		usage, " log user key session host chain since until config html ", run
	};

	return log_command_main(&command, argc, argv);
}
