#include "verdict/line/step.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "verdict/format.h"
#include "verdict/line/words.h"
#include "verdict/refusal.h"
#include "verdict/resolve.h"
#include "verdict/tracing.h"

struct hearing {
	struct ruleset *rules;
	const struct survey *survey;
	struct step *step;
	struct arena arena;
	struct program program;
	struct step_verdict *verdict;
};

static void answer(struct hearing *hearing, enum line_answer given, const char *why)
{
	hearing->verdict->answer = given;
	hearing->verdict->why = why;
}

/* Rules spell ~ as the container's home, so a word that needs no more than that is known. */
static struct syntax_word expand_home(struct hearing *hearing, const struct syntax_word *word)
{
	const char *source = hearing->step->source + word->range.begin;
	size_t len = word->range.end - word->range.begin;
	size_t plain = 1;

	if (!word->computed || hearing->survey->changes_expansion || source[0] != '~' ||
	    (len > 1 && source[1] != '/'))
		return *word;
	while (plain < len && !strchr("$`'\"\\*?[{(@+!<>", source[plain]))
		plain++;

	auto_free char *text = xasprintf("%s%.*s", INSIDE_HOME, (int)plain - 1, source + 1);

	return (struct syntax_word){ .text = arena_strdup(&hearing->arena, text),
		                     .computed = plain < len,
		                     .splits = word->splits };
}

static struct arguments known_arguments(struct hearing *hearing)
{
	const struct step *step = hearing->step;
	const char **items = arena_alloc(&hearing->arena, step->word_count * sizeof(*items));
	struct arguments arguments = { .items = items };

	for (size_t i = 1; i < step->word_count && arguments.extent == EXTENT_WHOLE; i++) {
		struct syntax_word word = expand_home(hearing, &step->words[i]);

		if (word.computed && word.splits &&
		    (!*word.text || hearing->survey->changes_expansion)) {
			arguments.extent = EXTENT_MORE_WORDS;
			break;
		}
		items[arguments.count++] = word.text;
		if (word.computed)
			arguments.extent = EXTENT_MORE_TEXT;
	}
	return arguments;
}

static void refuse(struct hearing *hearing)
{
	struct step_verdict *verdict = hearing->verdict;

	answer(hearing, ANSWER_REFUSED, NULL);
	approval_begin(&verdict->judgement, &verdict->approval);
	approval_describe(hearing->rules, &hearing->program, &verdict->approval);
}

static void judge(struct hearing *hearing)
{
	struct judgement *judgement = &hearing->verdict->judgement;

	judge_program(hearing->rules, &hearing->program, hearing->step->lineage, judgement);
	hearing->step->lineage = judgement->lineage;
	if (!judgement_admits(hearing->rules, judgement))
		refuse(hearing);
	else if (judgement->outcome == OUTCOME_MAYBE)
		answer(hearing, ANSWER_AT_EXEC, "an argument is computed");
	else if (judgement->outcome == OUTCOME_UNLISTED)
		answer(hearing, ANSWER_ALLOWED, "unlisted, but mode = learn");
	else
		answer(hearing, ANSWER_ALLOWED,
		       hearing->program.file ? "listed" : "listed, not installed");
}

static void judge_builtin(struct hearing *hearing)
{
	struct judgement *judgement = &hearing->verdict->judgement;

	hearing->verdict->is_builtin = true;
	if (hearing->rules->options.plain) {
		judge(hearing);
		if (judgement->outcome == OUTCOME_ALLOWED)
			answer(hearing, ANSWER_ALLOWED, "a listed builtin");
		return;
	}
	judge_denies(hearing->rules, &hearing->program, judgement);
	if (judgement->rule &&
	    judgement->rule->is_everything) /* That rule matches every program. */
		*judgement = (struct judgement){ .outcome = OUTCOME_ALLOWED };
	if (judgement->outcome == OUTCOME_ALLOWED)
		answer(hearing, ANSWER_ALLOWED, "a builtin");
	else
		refuse(hearing);
}

static void judge_file(struct hearing *hearing, const char *asked)
{
	auto_close int fd = openat(hearing->program.cwd_fd, asked, O_PATH | O_CLOEXEC);
	auto_free char *path = fd < 0 ? NULL : path_of_fd(fd);
	struct program as_word = hearing->program;
	struct stat file;

	if (path && fstat(fd, &file) == 0 && S_ISREG(file.st_mode)) {
		/* Who cannot read a file, as the caller of explain may not, leaves it to the gate.
		 */
		const char *objection = access(path, R_OK) == 0 ? format_objection(fd, path) : NULL;

		if (objection && tracing_of(hearing->rules) != TRACING_UNNEEDED) {
			answer(hearing, ANSWER_REFUSED, objection);
			return;
		}
		hearing->program.file = &file;
		hearing->program.path = path;
		hearing->program.asked = asked;
	}
	judge(hearing);
	hearing->program = as_word;
}

/* Whether the name could mean an allowed file in a directory that is not on the fixed PATH. */
static bool is_allowed_elsewhere(const struct ruleset *rules, const char *name)
{
	FOR_EACH_RULE(rule, rules) {
		const char *last = path_name(rule->program);

		if (rule->kind == KIND_ALLOW && rule->program[0] == '/' &&
		    pattern_match_text(&(struct pattern){ last, strlen(last), false }, name))
			return true;
	}
	return false;
}

/* With no gate behind it, the line check cannot give the benefit of a doubt. */
static bool may_defer(const struct hearing *hearing)
{
	return hearing->verdict->answer == ANSWER_REFUSED && !hearing->verdict->why &&
	       hearing->verdict->judgement.outcome == OUTCOME_UNLISTED &&
	       hearing->rules->options.mode != MODE_UNTRACED;
}

static void judge_name(struct hearing *hearing, const char *name)
{
	auto_free char *path = NULL;
	struct stat st;

	if (resolve_name(hearing->rules, name, &st, &path) == 0)
		judge_file(hearing, path);
	else
		judge(hearing);
	if (may_defer(hearing) && hearing->survey->changes_names &&
	    (!path || is_allowed_elsewhere(hearing->rules, name)))
		answer(hearing, ANSWER_AT_EXEC, "the line may change what this name means");
}

static void judge_path(struct hearing *hearing, const char *path)
{
	if (path[0] != '/' && hearing->survey->changes_directory &&
	    hearing->rules->options.mode != MODE_UNTRACED) {
		answer(hearing, ANSWER_AT_EXEC, "the line may change the working directory");
		return;
	}
	judge_file(hearing, path);
	if (!may_defer(hearing))
		return;

	auto_close int fd = path_open_fixed(hearing->rules, hearing->program.cwd_fd, path);
	bool exists = faccessat(hearing->program.cwd_fd, path, F_OK, 0) == 0;

	if (hearing->rules->options.exec_writable
	            ? hearing->survey->step_count > 1 && !exists
	            : fd == -ETXTBSY && (exists || hearing->survey->step_count > 1))
		answer(hearing, ANSWER_AT_EXEC, "the line may change where this path leads");
}

static void judge_word(struct hearing *hearing, const char *word)
{
	const struct step *step = hearing->step;

	if (step->lookup == LOOKUP_ANY && survey_defines(hearing->survey, word)) {
		hearing->step->is_opaque = true;
		answer(hearing, ANSWER_ALLOWED, "a function of this line");
	} else if (streq(word, path_name(INSIDE_SBSH)) || streq(word, INSIDE_SBSH)) {
		answer(hearing, ANSWER_ALLOWED, "sbsh needs no rule");
	} else if (step->lookup == LOOKUP_BUILTIN ||
	           (step->lookup != LOOKUP_FILE && words_is_builtin(word))) {
		judge_builtin(hearing);
	} else if (strchr(word, '/')) {
		judge_path(hearing, word);
	} else {
		judge_name(hearing, word);
	}
}

void step_judge(struct ruleset *rules, const struct survey *survey, int workspace_fd,
                struct step *step, struct step_verdict *ret_verdict)
{
	struct hearing hearing = { rules, survey, step, .verdict = ret_verdict };
	const struct syntax_word *called = step->called ? step->called : &step->words[0];

	*ret_verdict = (struct step_verdict){ 0 };
	step->lineage = step->parent ? step->parent->lineage : NULL;
	step->is_opaque = step->parent && step->parent->is_opaque;
	hearing.program = (struct program){
		.asked = step->words[0].text,
		.cwd_fd = workspace_fd,
		.called = called->text,
		.arguments = known_arguments(&hearing),
	};
	if (step->is_opaque)
		answer(&hearing, ANSWER_AT_EXEC, "it is an argument of a function");
	else if (step->words[0].computed || called->computed)
		answer(&hearing, ANSWER_AT_EXEC, "the program is computed");
	else
		judge_word(&hearing, step->words[0].text);
	arena_free(&hearing.arena);
}
