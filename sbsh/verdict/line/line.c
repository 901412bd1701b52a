#include "verdict/line/line.h"

#include <fcntl.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "verdict/line/compound.h"
#include "verdict/line/step.h"
#include "verdict/refusal.h"

#define COMMAND_BYTES 1024

/* Takes over reason. */
static void fail(struct line_verdict *verdict, int status, char *reason)
{
	*verdict = (struct line_verdict){ status, reason, xasprintf("sbsh: %s\n", reason) };
}

static char *syntax_reason(const struct syntax_error *error, unsigned lines_before)
{
	struct buf reason = { 0 };

	buf_printf(&reason, "line %u: ", lines_before + error->line);
	text_add_visible(&reason, error->text, strlen(error->text));
	return buf_take(&reason);
}

static void refuse_not_plain(const struct ruleset *rules, const struct survey *survey,
                             struct line_verdict *verdict)
{
	verdict->status = STATUS_REFUSED;
	verdict->reason = xasprintf("%s is not allowed: this account may only join literal "
	                            "commands with pipes and lists (shell = plain)",
	                            survey->not_plain);
	verdict->message =
		refusal_message(rules, survey->not_plain_text, verdict->reason, NULL, "");
}

static char *command_text(const struct step *step)
{
	size_t begin = step->words[0].range.begin;
	size_t len = step->words[step->word_count - 1].range.end - begin;

	return xstrndup(step->source + begin, len < COMMAND_BYTES ? len : COMMAND_BYTES);
}

/* The check of one line. */
struct check {
	struct ruleset *rules;
	const char *line;
	line_observer *observer; /* These two may be NULL. */
	line_approver *approver;
	void *context;
	struct line_verdict *verdict;

	struct survey survey;
	int cwd_fd;
	struct compound_progress denies, asks;
	const struct rule *line_ask; /* An ask that the gate could not enforce, or NULL. */
};

static void observe(const struct check *check, const struct step *step,
                    const struct step_verdict *found, const char *why)
{
	auto_free char *command = command_text(step);
	const struct rule *rule = found->judgement.rule;
	struct line_finding finding = {
		.command = command,
		.word = step->words[0].computed ? NULL : step->words[0].text,
		.is_nested = step->is_nested,
		.is_first_word = step->is_first_word,
		.answer = found->answer,
		.why = why,
		.rule = rule ? rule->text : NULL,
		.source = rule ? &rule->source : NULL,
	};

	check->observer(check->context, &finding);
}

static bool is_denied(const struct step_verdict *found)
{
	return found->answer == ANSWER_REFUSED && found->approval.ground != GROUND_UNLISTED;
}

static void apply_compounds(struct check *check, const struct step *step,
                            struct step_verdict *found)
{
	const struct rule *deny = compound_for_step(check->rules, step, &check->denies);

	if (!deny || is_denied(found))
		return;
	approval_request_free(&found->approval);
	*found = (struct step_verdict){ .answer = ANSWER_REFUSED,
		                        .judgement = { .outcome = OUTCOME_DENIED, .rule = deny } };
	approval_begin(&found->judgement, &found->approval);
}

static bool reaches_gate(const struct check *check, const struct step_verdict *found)
{
	return check->rules->options.mode != MODE_UNTRACED && !found->is_builtin;
}

static void apply_asks(struct check *check, const struct step *step, struct step_verdict *found)
{
	struct ruleset *asks = check->rules->asks;
	const struct rule *ask = compound_for_step(asks, step, &check->asks);
	struct step alone = *step; /* A lineage belongs to one ruleset. */
	struct step_verdict asked;

	if (is_denied(found) || step->is_opaque)
		return;
	alone.parent = NULL;
	step_judge(asks, &check->survey, check->cwd_fd, &alone, &asked);
	approval_request_free(&asked.approval);
	if (asked.judgement.outcome == OUTCOME_DENIED && !ask && !reaches_gate(check, &asked))
		ask = asked.judgement.rule;
	check->line_ask = check->line_ask ?: ask;
	if (asked.judgement.outcome != OUTCOME_DENIED)
		return;
	found->answer = ANSWER_AT_EXEC;
	found->why = "it needs a person's approval";
	found->judgement.rule = asked.judgement.rule;
}

/* The verdict is a refusal. It stands, with the approver's advice, or is taken back. */
static void seek_approval(struct check *check, const struct approval_request *request)
{
	struct line_verdict *verdict = check->verdict;
	auto_buf struct buf message = { 0 };

	if (!check->approver || request->ground == GROUND_NONE)
		return;
	buf_add_str(&message, verdict->message);
	free(take_ptr(&verdict->message));
	if (check->approver(request, &message))
		line_verdict_free(verdict);
	else
		verdict->message = buf_take(&message);
}

static void seek_line_approval(struct check *check, enum approval_ground ground, const char *rule)
{
	auto_approval_request struct approval_request request = {
		.ground = ground,
		.rule = rule ? xstrdup(rule) : NULL,
		.line = xstrdup(check->line),
		.cwd = path_of_fd(check->cwd_fd),
	};

	seek_approval(check, &request);
}

static void refuse_step(struct check *check, const struct step *step, struct step_verdict *found,
                        const char *why)
{
	struct approval_request *request = &found->approval;
	struct line_verdict *verdict = check->verdict;
	auto_free char *command = command_text(step);

	verdict->status =
		found->judgement.outcome == OUTCOME_FAILED ? STATUS_FAILED : STATUS_REFUSED;
	verdict->reason = xstrdup(why);
	verdict->message =
		refusal_message(check->rules, command, why, found->why ? NULL : &found->judgement,
	                        step->words[0].text);
	request->is_preview = reaches_gate(check, found);
	if (!request->path || (request->is_partial && !request->is_preview))
		seek_line_approval(check, request->ground, request->rule);
	else
		seek_approval(check, request);
}

static void judge_step(struct check *check, struct step *step)
{
	struct step_verdict found;

	step_judge(check->rules, &check->survey, check->cwd_fd, step, &found);
	apply_compounds(check, step, &found);
	if (check->rules->asks)
		apply_asks(check, step, &found);

	auto_free char *why = found.why ? xstrdup(found.why)
	                                : refusal_reason(&found.judgement, step->words[0].text);

	if (check->observer)
		observe(check, step, &found, why);
	if (found.answer == ANSWER_REFUSED && !check->verdict->status)
		refuse_step(check, step, &found, why);
	approval_request_free(&found.approval);
}

/* Takes over reason. */
static void refuse_whole(struct check *check, enum approval_ground ground, const struct rule *rule,
                         char *reason)
{
	check->verdict->status = STATUS_REFUSED;
	check->verdict->reason = reason;
	check->verdict->message = refusal_message(check->rules, check->line, reason, NULL, "");
	seek_line_approval(check, ground, rule->text);
}

static void judge_text(struct check *check)
{
	struct ruleset *asks = check->rules->asks;
	struct judgement denial = { .outcome = OUTCOME_DENIED,
		                    .rule = compound_for_line(check->rules, check->line) };
	const struct rule *ask = check->line_ask
	                                 ?: asks ? compound_for_line(asks, check->line)
	                                         : NULL;

	if (denial.rule)
		refuse_whole(check, GROUND_DENIED, denial.rule,
		             refusal_reason(&denial, "the line"));
	else if (ask)
		refuse_whole(check, GROUND_ASK, ask, approval_reason(ask->text));
}

static void judge_steps(struct check *check, const char *directory)
{
	auto_close int workspace_fd = path_open_workspace(check->rules);
	auto_close int directory_fd = directory ? open(directory, O_PATH | O_CLOEXEC) : -1;

	check->cwd_fd = directory ? directory_fd : workspace_fd;
	for (struct step *step = check->survey.steps;
	     step && (check->observer || !check->verdict->status); step = step->next)
		judge_step(check, step);
	if (!check->verdict->status)
		judge_text(check);
	free(check->denies.counts);
	free(check->asks.counts);
}

static void examine(struct check *check, const struct line_context *earlier)
{
	const struct ruleset *rules = check->rules;
	struct line_verdict *ret_verdict = check->verdict;
	struct survey *survey = &check->survey;
	/* Claude Code does so; and without a gate, nothing else would see what they start. */
	bool through_wrappers = rules->has_claude_rules || rules->options.mode == MODE_UNTRACED;

	*ret_verdict = (struct line_verdict){ 0 };
	if (strlen(check->line) > LINE_BYTES_MAX) {
		fail(ret_verdict, STATUS_FAILED,
		     xasprintf("the line is over the limit of 128 KiB (%lu bytes); send long text "
		               "on standard input",
		               LINE_BYTES_MAX));
		return;
	}
	switch (survey_line(check->line, earlier, through_wrappers, survey)) {
	case SURVEY_INVALID:
		fail(ret_verdict, STATUS_SYNTAX,
		     syntax_reason(&survey->error, earlier->lines_before));
		break;
	case SURVEY_TOO_DEEP:
		fail(ret_verdict, STATUS_FAILED,
		     xasprintf("the line nests deeper than the limit of %d levels", NESTING_MAX));
		break;
	case SURVEY_TOO_LONG:
		fail(ret_verdict, STATUS_FAILED,
		     xasprintf("the line's eval and sh -c strings nest past the limit of %d levels "
		               "or %lu MiB in all",
		               NESTING_MAX, NESTED_BYTES_MAX >> 20));
		break;
	case SURVEY_OK:
		if (rules->options.plain && survey->not_plain)
			refuse_not_plain(rules, survey, ret_verdict);
		judge_steps(check, earlier->directory);
		break;
	}
	survey_free(survey);
}

void line_explain(struct ruleset *rules, const char *line, line_observer *observer, void *context,
                  struct line_verdict *ret_verdict)
{
	examine(&(struct check){ rules, line, observer, .context = context,
	                         .verdict = ret_verdict },
	        &(struct line_context){ 0 });
}

void line_decide_after(struct ruleset *rules, const struct line_context *earlier,
                       line_approver *approver, const char *line, struct line_verdict *ret_verdict)
{
	examine(&(struct check){ rules, line, .approver = approver, .verdict = ret_verdict },
	        earlier);
}

void line_decide(struct ruleset *rules, const char *line, struct line_verdict *ret_verdict)
{
	line_explain(rules, line, NULL, NULL, ret_verdict);
}

void line_verdict_free(struct line_verdict *verdict)
{
	free(take_ptr(&verdict->reason));
	free(take_ptr(&verdict->message));
	verdict->status = 0;
}
