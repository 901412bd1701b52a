/* The early check: what the rules say of a whole line, before any of it runs. */
#pragma once

#include "verdict/approval.h"
#include "verdict/line/survey.h"
#include "verdict/ruleset.h"

struct line_verdict {
	/* 0 if the line may run; else STATUS_SYNTAX, STATUS_REFUSED, or STATUS_FAILED. */
	int status;
	char *reason;  /* For the record, if status is not 0. */
	char *message; /* For the agent: whole "sbsh: " lines, safe to print. NULL if none. */
};

/* Looks at files to learn what names mean, and changes nothing. */
void line_decide(struct ruleset *rules, const char *line, struct line_verdict *ret_verdict);

/* Whether a grant or a person lets it through. If not, it appends "sbsh: " lines to advice. */
typedef bool line_approver(const struct approval_request *request, struct buf *advice);

/* The same for a command of a prompt or script. approver may be NULL. */
void line_decide_after(struct ruleset *rules, const struct line_context *earlier,
                       line_approver *approver, const char *line, struct line_verdict *ret_verdict);
void line_verdict_free(struct line_verdict *verdict);

enum line_answer {
	ANSWER_ALLOWED,
	ANSWER_AT_EXEC, /* Left to the gate. */
	ANSWER_REFUSED,
};

/* What became of one command. Everything in it is borrowed for the length of the call. */
struct line_finding {
	const char *command; /* As written, and cut short if it is long. */
	const char *word;    /* Its first word; NULL if that is computed. */
	bool is_nested;      /* Within an eval or sh -c string. */
	bool is_first_word;  /* Not what follows command, builtin or exec. */
	enum line_answer answer;
	const char *why;
	const char *rule; /* The text of the deciding rule, or NULL. */
	const struct rule_source *source;
};

typedef void line_observer(void *context, const struct line_finding *finding);

/* Like line_decide(), but goes on after a refusal and shows each command to the observer. */
void line_explain(struct ruleset *rules, const char *line, line_observer *observer, void *context,
                  struct line_verdict *ret_verdict);
