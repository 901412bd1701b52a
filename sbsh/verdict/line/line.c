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

static void observe(const struct step *step, const struct step_verdict *found, const char *why,
                    line_observer *observer, void *context)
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

	observer(context, &finding);
}

static void apply_compounds(const struct ruleset *rules, const struct step *step,
                            struct compound_progress *progress, struct step_verdict *found)
{
	const struct rule *deny = compound_for_step(rules, step, progress);

	if (deny && found->answer != ANSWER_REFUSED)
		*found = (struct step_verdict){ .answer = ANSWER_REFUSED,
			                        .judgement = { .outcome = OUTCOME_DENIED,
			                                       .rule = deny } };
}

static void judge_steps(struct ruleset *rules, struct survey *survey, const char *directory,
                        line_observer *observer, void *context, struct line_verdict *verdict)
{
	auto_close int workspace_fd = path_open_workspace(rules);
	auto_close int directory_fd = directory ? open(directory, O_PATH | O_CLOEXEC) : -1;
	struct compound_progress progress = { 0 };

	for (struct step *step = survey->steps; step && (observer || !verdict->status);
	     step = step->next) {
		const char *name = step->words[0].text;
		struct step_verdict found;

		step_judge(rules, survey, directory ? directory_fd : workspace_fd, step, &found);
		apply_compounds(rules, step, &progress, &found);

		auto_free char *why =
			found.why ? xstrdup(found.why) : refusal_reason(&found.judgement, name);

		if (observer)
			observe(step, &found, why, observer, context);
		if (found.answer != ANSWER_REFUSED || verdict->status)
			continue;

		auto_free char *command = command_text(step);

		verdict->status =
			found.judgement.outcome == OUTCOME_FAILED ? STATUS_FAILED : STATUS_REFUSED;
		verdict->message = refusal_message(rules, command, why,
		                                   found.why ? NULL : &found.judgement, name);
		verdict->reason = take_ptr(&why);
	}
	free(progress.counts);
}

static void judge_text(const struct ruleset *rules, const char *line, struct line_verdict *verdict)
{
	struct judgement denial = { .outcome = OUTCOME_DENIED,
		                    .rule = compound_for_line(rules, line) };

	if (!denial.rule)
		return;
	verdict->status = STATUS_REFUSED;
	verdict->reason = refusal_reason(&denial, "the line");
	verdict->message = refusal_message(rules, line, verdict->reason, NULL, "");
}

static void examine(struct ruleset *rules, const struct line_context *earlier, const char *line,
                    line_observer *observer, void *context, struct line_verdict *ret_verdict)
{
	/* Claude Code does so; and without a gate, nothing else would see what they start. */
	bool through_wrappers = rules->has_claude_rules || rules->options.mode == MODE_UNTRACED;
	struct survey survey;

	*ret_verdict = (struct line_verdict){ 0 };
	if (strlen(line) > LINE_BYTES_MAX) {
		fail(ret_verdict, STATUS_FAILED,
		     xasprintf("the line is over the limit of 128 KiB (%lu bytes); send long text "
		               "on standard input",
		               LINE_BYTES_MAX));
		return;
	}
	switch (survey_line(line, earlier, through_wrappers, &survey)) {
	case SURVEY_INVALID:
		fail(ret_verdict, STATUS_SYNTAX,
		     syntax_reason(&survey.error, earlier->lines_before));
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
		if (rules->options.plain && survey.not_plain)
			refuse_not_plain(rules, &survey, ret_verdict);
		judge_steps(rules, &survey, earlier->directory, observer, context, ret_verdict);
		if (!ret_verdict->status)
			judge_text(rules, line, ret_verdict);
		break;
	}
	survey_free(&survey);
}

void line_explain(struct ruleset *rules, const char *line, line_observer *observer, void *context,
                  struct line_verdict *ret_verdict)
{
	examine(rules, &(struct line_context){ 0 }, line, observer, context, ret_verdict);
}

void line_decide_after(struct ruleset *rules, const struct line_context *earlier, const char *line,
                       struct line_verdict *ret_verdict)
{
	examine(rules, earlier, line, NULL, NULL, ret_verdict);
}

void line_decide(struct ruleset *rules, const char *line, struct line_verdict *ret_verdict)
{
	line_explain(rules, line, NULL, NULL, ret_verdict);
}

void line_verdict_free(struct line_verdict *verdict)
{
	free(verdict->reason);
	free(verdict->message);
	*verdict = (struct line_verdict){ 0 };
}
