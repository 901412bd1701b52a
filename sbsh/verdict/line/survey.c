#include "verdict/line/survey.h"

#include <ctype.h>

#include "base/contract.h"
#include "base/text.h"
#include "verdict/line/words.h"

static struct step *add_step(struct survey *survey, struct step step)
{
	struct step *copy = arena_alloc(&survey->arena, sizeof(*copy));

	*copy = step;
	*(survey->last_step ? &survey->last_step->next : &survey->steps) = copy;
	survey->step_count++;
	return survey->last_step = copy;
}

/* Whether text holds the name other than as $NAME, ${NAME} or a part of a longer name. */
static bool may_set(const char *text, const char *name)
{
	for (const char *at = text; (at = strstr(at, name)); at++) {
		unsigned char before = at > text ? (unsigned char)at[-1] : ' ';
		unsigned char after = (unsigned char)at[strlen(name)];

		if (!isalnum(before) && !strchr("_${", before) && !isalnum(after) && after != '_')
			return true;
	}
	return false;
}

/* bash reads a line at a time, so `shopt -s extglob` changes the grammar of those that follow. */
static bool enables_extglob_before(const char *text, unsigned line)
{
	const char *shopt = strstr(text, "shopt");
	const char *option = shopt ? strstr(shopt, "extglob") : NULL;
	unsigned at = 1;

	for (; option && text < option; text++)
		at += *text == '\n';
	return option && at < line;
}

static enum syntax_result parse(struct survey *survey, const char *text, struct syntax_line *line)
{
	size_t len = strlen(text);
	enum syntax_result result =
		syntax_parse(&survey->arena, text, len, survey->syntax_flags, line, &survey->error);

	if (result == SYNTAX_OK || result == SYNTAX_TOO_DEEP ||
	    !enables_extglob_before(text, survey->error.line))
		return result;
	return syntax_parse(&survey->arena, text, len, SYNTAX_EXTGLOB, line, &survey->error);
}

static bool is_option(const struct syntax_word *word)
{
	return !word->computed && word->text[0] == '-' && word->text[1];
}

static bool advance(struct step *step, size_t count, enum lookup lookup)
{
	if (count >= step->word_count)
		return false;
	step->words += count;
	step->word_count -= count;
	step->lookup = lookup;
	step->is_first_word = false;
	return true;
}

/* Turns a copy of a command, builtin or exec step into the step it runs, if it runs one. */
static bool look_through(struct step *step)
{
	const char *name = step->words[0].text;
	size_t at = 1;

	if (step->lookup == LOOKUP_FILE || !words_contain("command builtin exec", name))
		return false;
	while (at < step->word_count && is_option(&step->words[at])) {
		const char *option = step->words[at++].text + 1;

		if (streq(option, "-"))
			break;
		option += strspn(option, streq(name, "exec")      ? "cl"
		                         : streq(name, "command") ? "p"
		                                                  : "");
		if (streq(name, "exec") && streq(option, "a") && at < step->word_count)
			step->called = &step->words[at++];
		else if (*option)
			return false;
	}
	if (streq(name, "exec"))
		return advance(step, at, LOOKUP_FILE);
	return advance(step, at, streq(name, "builtin") ? LOOKUP_BUILTIN : LOOKUP_NO_FUNCTION);
}

static const struct wrapper {
	const char *name;
	const char *options;
	const char *value_options;
	size_t operands; /* Before the command. */
} wrappers[] = {
	{ "timeout", "-v --verbose --foreground --preserve-status", "-s -k --signal --kill-after",
	  1 },
	{ "nice", "", "-n --adjustment", 0 },
	{ "nohup", "", "", 0 },
	{ "stdbuf", "", "-i -o -e --input --output --error", 0 },
	{ "sbsh", "", "", 2 }, /* sbsh write SIZE tee PATH */
};

/* The index of the command's first word; 0 where an unknown option or word leaves a doubt. */
static size_t wrapped_at(const struct wrapper *wrapper, const struct step *step)
{
	size_t at = 1;

	while (at < step->word_count && is_option(&step->words[at])) {
		const char *word = step->words[at].text;
		auto_free char *name = xstrndup(word, word[1] == '-' ? strcspn(word, "=") : 2);

		if (words_contain(wrapper->value_options, name))
			at += streq(name, word) ? 2 : 1;
		else if (words_contain(wrapper->options, word))
			at++;
		else
			return 0;
	}
	at += wrapper->operands;
	for (size_t i = 1; i <= at; i++)
		if (i == step->word_count || step->words[i].computed)
			return 0;
	return at;
}

static bool look_through_wrapper(struct step *step)
{
	size_t at = 0;

	for (size_t i = 0; i < ARRAY_LEN(wrappers); i++)
		if (streq(step->words[0].text, wrappers[i].name))
			at = wrapped_at(&wrappers[i], step);
	if (at == 0)
		return false;
	step->called = NULL;
	return advance(step, at, LOOKUP_FILE);
}

static const char *eval_string(struct survey *survey, const struct step *step)
{
	auto_buf struct buf text = { 0 };
	size_t first = step->word_count > 1 && streq(step->words[1].text, "--") ? 2 : 1;

	for (size_t i = 1; i < step->word_count; i++) {
		if (step->words[i].computed)
			return NULL;
		if (i > first)
			buf_add_char(&text, ' ');
		if (i >= first)
			buf_add_str(&text, step->words[i].text);
	}
	return arena_strdup(&survey->arena, buf_str(&text));
}

static const char *shell_string(struct survey *survey, const struct step *step)
{
	bool has_string = false;

	for (size_t at = 1; at < step->word_count && !step->words[at].computed; at++) {
		const char *word = step->words[at].text;

		if (word[0] != '-' && word[0] != '+')
			return has_string ? word : NULL;
		if (word[0] == '-' && word[1] == '-') {
			at += words_contain("--rcfile --init-file", word);
			continue;
		}
		if (word[0] == '-' && strchr(word, 'n')) /* Reads without running. */
			return NULL;
		has_string |= strchr(word, 'c') != NULL;
		survey->changes_names |= strchr(word, 'i') != NULL;
		for (; *word; word++)
			at += *word == 'o' || *word == 'O';
	}
	return NULL;
}

static bool is_shell(const char *word)
{
	const char *name = path_name(word);

	return words_contain(WORDS_SHELLS, name) &&
	       (name == word || text_after(word, "/bin/") == name ||
	        text_after(word, "/usr/bin/") == name);
}

/* The literal text that a step hands to a shell, or NULL. */
static const char *string_of(struct survey *survey, const struct step *step)
{
	const char *name = step->words[0].text;

	if (is_shell(name))
		return shell_string(survey, step);
	if (!streq(name, "eval") || step->lookup == LOOKUP_FILE)
		return NULL;

	const char *text = eval_string(survey, step);

	if (!text)
		survey->changes_names = survey->changes_directory = true;
	return text;
}

static void note_effects(struct survey *survey, const struct syntax_word *word)
{
	if (word->computed || words_contain(". source alias hash enable trap", word->text))
		survey->changes_names = survey->changes_directory = true;
	else if (words_contain("cd pushd popd", word->text))
		survey->changes_directory = true;
}

static enum survey_result add_text(struct survey *survey, const char *text, struct step *parent,
                                   unsigned depth);

static enum survey_result add_command(struct survey *survey, struct step step, unsigned depth)
{
	for (; depth <= NESTING_MAX; depth++) {
		struct step *added = add_step(survey, step);

		note_effects(survey, &step.words[0]);
		if (step.words[0].computed)
			return SURVEY_OK;

		const char *text = string_of(survey, added);

		if (text)
			return add_text(survey, text, added, depth + 1);
		if (!look_through(&step) &&
		    !(survey->through_wrappers && look_through_wrapper(&step)))
			return SURVEY_OK;
		step.parent = added;
	}
	return SURVEY_TOO_DEEP;
}

static void note_text(struct survey *survey, const char *text, const struct syntax_line *line)
{
	struct syntax_range range = line->not_plain_range;

	survey->changes_names |= may_set(text, "PATH") || may_set(text, "BASH_ENV");
	survey->changes_expansion |= may_set(text, "HOME") || may_set(text, "nullglob");
	for (const struct syntax_function *function = line->functions; function;
	     function = function->next)
		strv_add(&survey->functions, function->name);
	if (line->not_plain && !survey->not_plain) {
		survey->not_plain = line->not_plain;
		survey->not_plain_text =
			arena_copy(&survey->arena, text + range.begin, range.end - range.begin);
	}
}

static enum survey_result add_text(struct survey *survey, const char *text, struct step *parent,
                                   unsigned depth)
{
	struct syntax_line line;

	survey->nested_bytes += parent ? strlen(text) : 0;
	if (survey->nested_bytes > NESTED_BYTES_MAX)
		return SURVEY_TOO_LONG;

	enum syntax_result parsed = parse(survey, text, &line);
	enum survey_result result = SURVEY_OK;

	if (parsed == SYNTAX_TOO_DEEP)
		return SURVEY_TOO_DEEP;
	if (parsed != SYNTAX_OK && !parent)
		return SURVEY_INVALID;
	/* A bad string fails where it stands, after running its first lines; the rest goes on. */
	if (parsed != SYNTAX_OK)
		line = (struct syntax_line){ .not_plain = "a string that is not valid bash",
			                     .not_plain_range = { 0, strlen(text) } };
	note_text(survey, text, &line);
	for (const struct syntax_command *command = line.commands; command && result == SURVEY_OK;
	     command = command->next) {
		struct step step = {
			.parent = parent,
			.source = text,
			.range = command->range,
			.words = command->words,
			.word_count = command->word_count,
			.is_nested = parent,
			.is_first_word = true,
		};

		if (step.word_count > 0)
			result = add_command(survey, step, depth);
	}
	return result;
}

enum survey_result survey_line(const char *line, const struct line_context *earlier,
                               bool through_wrappers, struct survey *ret_survey)
{
	*ret_survey = (struct survey){ .syntax_flags = earlier->extglob ? SYNTAX_EXTGLOB : 0,
		                       .through_wrappers = through_wrappers,
		                       .changes_names = earlier->changes_names,
		                       .changes_expansion = earlier->changes_expansion };
	for (size_t i = 0; i < earlier->names.len; i++)
		strv_add(&ret_survey->functions, earlier->names.items[i]);

	enum survey_result result = add_text(ret_survey, line, NULL, 0);

	strv_sort_unique(&ret_survey->functions);
	ret_survey->changes_names |= survey_defines(ret_survey, "command_not_found_handle");
	return result;
}

bool survey_defines(const struct survey *survey, const char *function)
{
	return strv_find_sorted(&survey->functions, function);
}

void survey_free(struct survey *survey)
{
	arena_free(&survey->arena);
	strv_free(&survey->functions);
}
