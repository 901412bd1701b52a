/* The authority: what the rules say of a program that the kernel has loaded but not started. */
#pragma once

#include <sys/types.h>

#include "verdict/approval.h"
#include "verdict/ruleset.h"

/*
 * What a process has gained from the execs of its ancestors and its own: the tools whose helpers
 * it may start. NULL is nothing. It never changes and lives as long as the ruleset.
 */
struct lineage;

/* Facts that the process can no longer change. */
struct exec_facts {
	int exe_fd;              /* The file that the kernel loaded; a script's interpreter. */
	const char *exe_path;    /* Its canonical path, as /proc gives it. */
	int cwd_fd;              /* O_PATH: the working directory. */
	const char *asked;       /* The path given to execve() (AT_EXECFN). */
	const struct strv *argv; /* As loaded, so with a script's #! words in front. */
	const struct lineage *lineage;
	pid_t pid;
};

struct exec_verdict {
	bool allowed;
	bool listed;      /* False where only mode = learn let it run, or it is refused. */
	char *path;       /* The file that was judged: the script, not its interpreter. */
	struct strv argv; /* That program's arguments, without #! words. */
	char *rule;       /* The text of the deciding rule, or the reason if there is none. */
	char *message;    /* For the agent, if refused: whole "sbsh: " lines, safe to print. */
	/*
	 * The program is a script's interpreter, and could take the script's path for its own name
	 * if the agent swapped the script. It must not see AT_EXECFN.
	 */
	bool hides_asked;
	const struct lineage *lineage; /* What the process and its children inherit from now on. */
	/* If a rule or the lack of one has refused it. The two fields above then hold if approved.
	 */
	struct approval_request approval;
};

void exec_decide(struct ruleset *rules, const struct exec_facts *facts,
                 struct exec_verdict *ret_verdict);
void exec_verdict_free(struct exec_verdict *verdict);
