/* Any bytes must parse without harm, and what comes out must keep the promises of the header. */
#include <string.h>

#include "fuzz.h"
#include "syntax/syntax.h"

static void require_within(struct syntax_range inner, struct syntax_range outer)
{
	require(outer.begin <= inner.begin && inner.begin <= inner.end && inner.end <= outer.end);
}

static void check_words(const struct syntax_line *line, const struct syntax_word *words,
                        size_t count, struct syntax_range command)
{
	for (const struct syntax_word *word = words; word < words + count; word++) {
		require_within(word->range, command);
		require(strlen(word->text) <= word->range.end - word->range.begin);
		require(word->computed || !word->splits);
		require(line->not_plain || !word->computed);
	}
}

static void check_line(const struct syntax_line *line, struct syntax_range whole)
{
	require_within(line->not_plain_range, whole);
	require(line->not_plain || !line->functions);
	for (const struct syntax_command *c = line->commands; c; c = c->next) {
		require_within(c->range, whole);
		require(line->not_plain || (c->word_count && !c->assignment_count));
		check_words(line, c->assignments, c->assignment_count, c->range);
		check_words(line, c->words, c->word_count, c->range);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (unsigned flags = 0; flags <= SYNTAX_EXTGLOB; flags++) {
		auto_arena struct arena arena = { 0 };
		struct syntax_line line;
		struct syntax_error error;

		if (syntax_parse(&arena, (const char *)data, size, flags, &line, &error) ==
		    SYNTAX_OK)
			check_line(&line, (struct syntax_range){ 0, size });
		else
			require(error.text[0] && error.line >= 1 && error.line <= size + 1);
	}
	return 0;
}
