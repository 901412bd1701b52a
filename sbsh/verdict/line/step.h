/* What the rules say of one command of a line, as far as can be told before it runs. */
#pragma once

#include "verdict/judge.h"
#include "verdict/line/line.h"
#include "verdict/line/survey.h"

struct step_verdict {
	enum line_answer answer;
	const char *why; /* NULL if the judgement needs no explanation. */
	struct judgement judgement;
	bool is_builtin;
	struct approval_request approval; /* If a rule or the lack of one has refused it. */
};

/* A step's parent must have been judged before it. The caller frees the approval. */
void step_judge(struct ruleset *rules, const struct survey *survey, int workspace_fd,
                struct step *step, struct step_verdict *ret_verdict);
