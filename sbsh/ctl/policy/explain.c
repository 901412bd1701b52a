/* sbshctl explain: the verdict on a line, without running anything. */
#include <ctype.h>
#include <jansson.h>
#include <stdio.h>

#include "base/contract.h"
#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/policy/preview.h"
#include "ctl/policy/subject.h"
#include "verdict/line/line.h"
#include "verdict/path_trust.h"

static const char usage[] =
	"usage: sbshctl explain [--config FILE] [--user NAME] [--json] [--] LINE\n\n"
	"Prints what the policy says of each command of LINE, and which rule decided it.\n"
	"Runs nothing. Exits as a run would: 0 allowed, 126 refused, 2 a syntax error,\n"
	"125 a broken policy or a line past a limit.\n";

static const char *const answer_words[] = {
	[ANSWER_ALLOWED] = "allowed",
	[ANSWER_AT_EXEC] = "at exec",
	[ANSWER_REFUSED] = "refused",
};

struct report {
	struct buf text;
	json_t *commands;
	struct strv programs;
	struct strv nested;
	bool dynamic;
};

/* The host's mounts are not the container's, so places are told by their paths. */
static enum path_trust trust_by_path(const struct ruleset *rules, int fd)
{
	auto_free char *path = path_of_fd(fd);
	auto_free char *workspace = realpath(ruleset_options(rules)->workspace, NULL);

	if (!path)
		return PATH_TRUST_CHANGEABLE;
	if (ruleset_options(rules)->exec_writable && !path_below(path, "/proc"))
		return PATH_TRUST_FIXED;
	if (workspace && !streq(workspace, "/") && path_below(path, workspace)) {
		if (ruleset_options(rules)->writes == WRITES_NONE)
			return PATH_TRUST_FIXED;
		return streq(path, workspace) ? PATH_TRUST_PASSAGE : PATH_TRUST_CHANGEABLE;
	}
	if (streq(path, "/tmp") || streq(path, "/dev/shm"))
		return PATH_TRUST_PASSAGE;
	if (path_below(path, "/tmp") || path_below(path, "/dev/shm") || path_below(path, "/proc"))
		return PATH_TRUST_CHANGEABLE;
	return PATH_TRUST_FIXED;
}

static void add_visible(struct buf *out, const char *text)
{
	text_add_visible(out, text, strlen(text));
}

/* JSON holds only UTF-8; other bytes become \xHH. */
static json_t *json_text(const char *text)
{
	auto_buf struct buf visible = { 0 };

	if (!text)
		return json_null();
	if (text_is_utf8(text, strlen(text)))
		return json_string(text);
	add_visible(&visible, text);
	return json_string(buf_str(&visible));
}

static json_t *json_names(struct strv *names)
{
	json_t *array = json_array();

	strv_sort_unique(names);
	for (size_t i = 0; i < names->len; i++)
		json_array_append_new(array, json_text(names->items[i]));
	return array;
}

static json_t *json_finding(const struct line_finding *finding)
{
	const struct rule_source *source = finding->source;

	return json_pack("{so sb ss so so so so so}", "command", json_text(finding->command),
	                 "nested", finding->is_nested, "verdict", answer_words[finding->answer],
	                 "why", json_text(finding->why), "rule", json_text(finding->rule), "file",
	                 json_text(source ? source->file : NULL), "line",
	                 source && source->line ? json_integer(source->line) : json_null(), "set",
	                 json_text(source ? source->set : NULL));
}

static void add_finding(struct buf *out, const struct line_finding *finding)
{
	const struct rule_source *source = finding->source;

	buf_printf(out, "%s  ", answer_words[finding->answer]);
	add_visible(out, finding->command);
	buf_printf(out, "\n         %s\n", finding->why);
	if (!source)
		return;
	buf_add_str(out, "         ");
	add_visible(out, source->file);
	if (source->line)
		buf_printf(out, ":%u", source->line);
	buf_add_str(out, ": ");
	add_visible(out, finding->rule);
	if (source->set)
		buf_printf(out, " (from %s)", source->set);
	buf_add_char(out, '\n');
}

static void observe(void *context, const struct line_finding *finding)
{
	struct report *report = context;

	if (finding->is_first_word && finding->word)
		strv_add(finding->is_nested ? &report->nested : &report->programs, finding->word);
	report->dynamic |= finding->is_first_word && !finding->word && !finding->is_nested;
	if (report->commands)
		json_array_append_new(report->commands, json_finding(finding));
	else
		add_finding(&report->text, finding);
}

static void print_json(struct report *report, const struct line_verdict *verdict)
{
	json_t *whole =
		json_pack("{sb sb sb so so si so so}", "valid", verdict->status != STATUS_SYNTAX,
	                  "allowed", verdict->status == 0, "dynamic", report->dynamic, "programs",
	                  json_names(&report->programs), "nested", json_names(&report->nested),
	                  "status", verdict->status, "reason", json_text(verdict->reason),
	                  "commands", take_ptr(&report->commands));

	if (!whole)
		out_of_memory();
	json_dumpf(whole, stdout, JSON_ENSURE_ASCII);
	putchar('\n');
	json_decref(whole);
}

static void print_text(const struct report *report, const struct line_verdict *verdict)
{
	fputs(buf_str(&report->text), stdout);
	if (verdict->status == 0)
		puts("The line may run.");
	fflush(stdout);
	if (verdict->message)
		fputs(verdict->message, stderr);
}

static int explain(struct ruleset *rules, const char *line, bool as_json)
{
	struct report report = { .commands = as_json ? json_array() : NULL };
	struct line_verdict verdict;

	path_trust_set_test(rules, trust_by_path);
	line_explain(rules, line, observe, &report, &verdict);
	if (as_json)
		print_json(&report, &verdict);
	else
		print_text(&report, &verdict);

	int status = verdict.status;

	line_verdict_free(&verdict);
	buf_free(&report.text);
	strv_free(&report.programs);
	strv_free(&report.nested);
	return status;
}

/* Leaves in argv the flags that other commands have too. */
static bool take_json_flag(int *argc, char **argv)
{
	for (int i = 1; i < *argc && !streq(argv[i], "--"); i++) {
		if (streq(argv[i], "--json")) {
			memmove(&argv[i], &argv[i + 1], (size_t)((*argc)-- - i) * sizeof(*argv));
			return true;
		}
	}
	return false;
}

/* A last argument of several words is the line, even if it starts with a dash. */
static const char *take_dashed_line(int *argc, char **argv)
{
	const char *last = argv[*argc - 1];

	if (last[0] != '-' || !isspace((unsigned char)last[strcspn(last, "= \t\n")]))
		return NULL;
	argv[--*argc] = NULL;
	return last;
}

int ctl_explain(int argc, char **argv)
{
	auto_subject struct subject subject = { 0 };
	bool as_json = take_json_flag(&argc, argv);
	const char *line = take_dashed_line(&argc, argv);
	struct subject_flags flags;
	struct error err;
	int result = subject_read_flags(argc, argv, line ? 0 : 1, false, &flags, &err);

	if (result == 0 && flags.help) {
		fputs(usage, stdout);
		return 0;
	}
	if (result == 0 && !line && !flags.operand)
		result = error_msg(&err,
		                   "explain needs a line, in quotes; see sbshctl explain --help");
	if (result == 0)
		result = subject_load(&subject, flags.config, flags.user, &err);
	if (result != 0) {
		say("%s", err.text);
		return STATUS_FAILED;
	}
	if (!backend_traits[subject.profile->backend].image_is_on_host)
		say("note: this verdict rests on the host's files, and Docker's image %s may have "
		    "other programs or links",
		    subject.profile->image);
	else if (preview_enter(subject.profile, &err) < 0)
		say("note: this verdict is without the image's files: %s", err.text);
	return explain(subject.profile->rules, line ? line : flags.operand, as_json);
}
