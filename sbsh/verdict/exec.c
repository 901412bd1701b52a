#include "verdict/exec.h"

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "verdict/format.h"
#include "verdict/line/compound.h"
#include "verdict/refusal.h"
#include "verdict/resolve.h"
#include "verdict/script.h"

#define SCRIPTS_MAX 4
#define SHOWN_BYTES 256

static void set_subject(struct exec_verdict *verdict, const struct program *program)
{
	verdict->path = xstrdup(program->path);
	strv_add(&verdict->argv, program->called);
	for (size_t i = 0; i < program->arguments.count; i++)
		strv_add(&verdict->argv, program->arguments.items[i]);
}

/* argv[0] is the agent's to choose, so it is shown only where it agrees with the path. */
static const char *shown_name(const struct program *program)
{
	if (!streq(path_name(program->called), path_name(program->asked)))
		return program->path;
	return program->called;
}

/* The caller frees it. */
static char *shown_command(const struct program *program)
{
	struct buf command = { 0 };

	text_add_quoted(&command, shown_name(program));
	for (size_t i = 0; i < program->arguments.count && command.len < SHOWN_BYTES; i++) {
		buf_add_char(&command, ' ');
		text_add_quoted(&command, program->arguments.items[i]);
	}
	return buf_take(&command);
}

static void refuse(const struct ruleset *rules, const struct program *program, const char *reason,
                   const struct judgement *judgement, struct exec_verdict *verdict)
{
	auto_free char *command = shown_command(program);

	set_subject(verdict, program);
	verdict->rule = xstrdup(judgement && judgement->rule ? judgement->rule->text : reason);
	verdict->message = refusal_message(rules, command, reason, judgement, program->asked);
}

/* A file that goes by a tool's name without being that tool is named in full. */
static const char *name_in_reason(struct ruleset *rules, const struct program *program)
{
	const char *name = path_name(program->asked);

	return resolve_name_is(rules, name, file_id_of(program->file)) ? name : program->path;
}

static void conclude(struct ruleset *rules, const struct program *judged,
                     const struct judgement *judgement, struct exec_verdict *verdict)
{
	struct program as_judged = *judged;
	const struct program *program = &as_judged;

	if (judgement->path_called)
		as_judged.called = as_judged.asked = judgement->path_called;
	verdict->lineage = judgement->lineage;
	verdict->hides_asked = program->is_interpreter && judgement->multicall == MULTICALL_NAMES;
	if (!judgement_admits(rules, judgement)) {
		bool renamed = !streq(path_name(program->called), path_name(program->asked));
		auto_free char *name =
			xasprintf("%s%s%s", name_in_reason(rules, program),
		                  renamed ? " called as " : "", renamed ? program->called : "");
		auto_free char *reason = refusal_reason(judgement, name);

		refuse(rules, program, reason, judgement, verdict);
		approval_begin(judgement, &verdict->approval);
		return;
	}

	const struct rule *rule = judgement->rule;

	set_subject(verdict, program);
	verdict->allowed = true;
	verdict->listed = rule;
	if (rule && rule->kind == KIND_RUNS)
		verdict->rule = xasprintf("[tool %s] runs %s", rule->tool, rule->text);
	else
		verdict->rule = xstrdup(rule ? rule->text : "mode = learn");
}

static bool is_own(const struct program *program, const char *path)
{
	struct stat st;

	return streq(path_name(program->path), path_name(path)) && stat(path, &st) == 0 &&
	       file_id_equal(file_id_of(&st), file_id_of(program->file));
}

static const struct lineage *await_interpreter(struct ruleset *rules, const struct lineage *lineage)
{
	struct lineage_draft draft = lineage_begin(rules, lineage);

	lineage_await_interpreter(&draft);
	return lineage_finish(rules, &draft);
}

/* The loaded program, then the chain of scripts that it interprets. */
struct layers {
	const struct program *programs[SCRIPTS_MAX + 1];
	struct script scripts[SCRIPTS_MAX];
	size_t script_count;
};

static void add_layer(struct layers *layers)
{
	layers->programs[layers->script_count + 1] = &layers->scripts[layers->script_count].program;
	layers->script_count++;
}

/* After env, the script is found anew in the arguments, so a lineage need not remember them. */
static void find_layers(struct ruleset *rules, const struct lineage *lineage, struct layers *layers)
{
	if (script_behind_exec(rules, layers->programs[0], &layers->scripts[0]))
		add_layer(layers);
	while (lineage_awaits_interpreter(lineage) && layers->script_count < SCRIPTS_MAX &&
	       script_behind_env(rules, layers->programs[layers->script_count],
	                         &layers->scripts[layers->script_count]))
		add_layer(layers);
}

/* Returns whether it has filled the verdict with a refusal. */
static bool refuse_if_denied(struct ruleset *rules, const struct program *program,
                             struct exec_verdict *verdict)
{
	struct judgement judgement;

	judge_denies(rules, program, &judgement);
	if (judgement.outcome != OUTCOME_ALLOWED)
		conclude(rules, program, &judgement, verdict);
	return judgement.outcome != OUTCOME_ALLOWED;
}

/*
 * A script at a path that the agent can change, or one that is handed to an interpreter, gains
 * nothing from its rule, but a deny holds.
 */
static bool refuse_if_loose_script_denied(struct ruleset *rules, const struct program *loaded,
                                          struct exec_verdict *verdict)
{
	struct script script = { 0 };
	bool refused =
		(script_suspected(loaded, &script) || script_in_arguments(loaded, &script)) &&
		refuse_if_denied(rules, &script.program, verdict);

	script_free(&script);
	return refused;
}

static bool may_run(const struct exec_verdict *verdict)
{
	return verdict->allowed || verdict->approval.ground == GROUND_UNLISTED;
}

/* A script's rule covers its interpreters, but a deny on any of them wins. */
static void judge_layers(struct ruleset *rules, const struct layers *layers,
                         const struct lineage *lineage, struct exec_verdict *verdict)
{
	const struct program *program = layers->programs[layers->script_count];
	struct judgement judgement;

	if (is_own(program, INSIDE_SBSH) || is_own(program, INSIDE_DIFF)) {
		set_subject(verdict, program);
		verdict->allowed = verdict->listed = true;
		verdict->rule = xstrdup("sbsh needs no rule");
		return;
	}
	if (layers->script_count == 0 && refuse_if_loose_script_denied(rules, program, verdict))
		return;
	for (size_t i = 0; i < layers->script_count; i++)
		if (refuse_if_denied(rules, layers->programs[i], verdict))
			return;
	judge_program(rules, program, lineage, &judgement);
	conclude(rules, program, &judgement, verdict);
	if (may_run(verdict) && layers->scripts[0].through_env)
		verdict->lineage = await_interpreter(rules, verdict->lineage);
}

static void refuse_if_pipe_denied(struct ruleset *rules, const struct program *program, pid_t pid,
                                  struct exec_verdict *verdict)
{
	const struct rule *deny = compound_for_exec(rules, program, pid);

	if (!deny)
		return;
	exec_verdict_free(verdict);
	conclude(rules, program, &(struct judgement){ .outcome = OUTCOME_DENIED, .rule = deny },
	         verdict);
}

static void judge_exec(struct ruleset *rules, const struct layers *layers,
                       const struct lineage *lineage, pid_t pid, struct exec_verdict *verdict)
{
	judge_layers(rules, layers, lineage, verdict);
	if (may_run(verdict))
		refuse_if_pipe_denied(rules, layers->programs[layers->script_count], pid, verdict);
}

/* The verdict keeps its subject and lineage, which hold if the program is approved. */
static void refuse_if_asked(struct ruleset *rules, const struct layers *layers, pid_t pid,
                            struct exec_verdict *verdict)
{
	struct exec_verdict asked = { 0 };

	judge_exec(rules->asks, layers, NULL, pid, &asked);
	if (!asked.allowed) {
		auto_free char *command = shown_command(layers->programs[layers->script_count]);
		auto_free char *reason = approval_reason(asked.rule);

		free(verdict->rule);
		free(verdict->message);
		verdict->allowed = verdict->listed = false;
		verdict->rule = xasprintf("ask = %s", asked.rule);
		verdict->message = refusal_message(rules, command, reason, NULL, "");
		verdict->approval.ground = asked.approval.ground ? GROUND_ASK : GROUND_NONE;
		verdict->approval.rule = take_ptr(&asked.approval.rule);
	}
	exec_verdict_free(&asked);
}

/* A program that could act by its path is on record by that, and is approved by that too. */
static void describe_refused(struct ruleset *rules, const struct layers *layers,
                             struct exec_verdict *verdict)
{
	struct program program = *layers->programs[layers->script_count];

	if (streq(program.path, verdict->path))
		program.called = verdict->argv.items[0];
	approval_describe(rules, &program, &verdict->approval);
}

static void judge_loaded(struct ruleset *rules, struct program *loaded,
                         const struct exec_facts *facts, struct exec_verdict *verdict)
{
	struct layers layers = { .programs = { loaded } };

	loaded->is_interpreter = script_may_be_asked(loaded);
	find_layers(rules, facts->lineage, &layers);
	judge_exec(rules, &layers, facts->lineage, facts->pid, verdict);
	if (rules->asks && may_run(verdict))
		refuse_if_asked(rules, &layers, facts->pid, verdict);
	if (verdict->approval.ground != GROUND_NONE)
		describe_refused(rules, &layers, verdict);
	for (size_t i = 0; i < layers.script_count; i++)
		script_free(&layers.scripts[i]);
}

void exec_decide(struct ruleset *rules, const struct exec_facts *facts,
                 struct exec_verdict *ret_verdict)
{
	const struct strv *argv = facts->argv;
	auto_close int workspace_fd = rules->real_workspace ? -1 : path_open_workspace(rules);
	struct stat file;
	struct program loaded = {
		.file = &file,
		.path = facts->exe_path,
		.asked = facts->asked,
		.cwd_fd = facts->cwd_fd,
		.called = argv->len ? argv->items[0] : "",
	};

	if (argv->len > 1)
		loaded.arguments = (struct arguments){ (const char *const *)argv->items + 1,
			                               argv->len - 1, EXTENT_WHOLE };
	*ret_verdict = (struct exec_verdict){ 0 };

	const char *objection = fstat(facts->exe_fd, &file) < 0
	                                ? "cannot look at the program's file"
	                                : format_objection(facts->exe_fd, facts->exe_path);

	if (objection && !format_only_asks_loader(objection, argv))
		refuse(rules, &loaded, objection, NULL, ret_verdict);
	else
		judge_loaded(rules, &loaded, facts, ret_verdict);
}

void exec_verdict_free(struct exec_verdict *verdict)
{
	free(verdict->path);
	strv_free(&verdict->argv);
	free(verdict->rule);
	free(verdict->message);
	approval_request_free(&verdict->approval);
	*verdict = (struct exec_verdict){ 0 };
}
