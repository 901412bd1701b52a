/* All the commands of a line, those in literal eval and sh -c strings included. */
#pragma once

#include "base/strv.h"
#include "syntax/syntax.h"

/* The total length of the eval and sh -c strings of a line, counted again at each level. */
#define NESTED_BYTES_MAX (2UL * 1024 * 1024)

/* What bash may take a command's first word for. */
enum lookup {
	LOOKUP_ANY,
	LOOKUP_NO_FUNCTION, /* After command. */
	LOOKUP_BUILTIN,     /* After builtin. */
	LOOKUP_FILE,        /* After exec or a wrapper. */
};

/* One simple command, or what is left of it after command, builtin or exec. */
struct step {
	struct step *next;
	struct step *parent;       /* The earlier step that runs this step. */
	const char *source;        /* The text that the words' ranges refer to. */
	struct syntax_range range; /* Of the whole simple command. */
	const struct syntax_word *words;
	size_t word_count; /* At least 1. */
	enum lookup lookup;
	const struct syntax_word *called; /* The NAME of exec -a NAME, or NULL. */
	bool is_nested;                   /* Within a string. */
	bool is_first_word;               /* Not after command, builtin or exec. */

	/* For the line check. */
	bool is_opaque; /* The commands that the step runs cannot be told from its text. */
	const struct lineage *lineage;
};

/* What earlier commands of a prompt or script have done. All zero for a line that stands alone. */
struct line_context {
	const char *directory; /* The base of relative paths, if not the workspace. */
	struct strv names;     /* Of functions and aliases. */
	unsigned lines_before;
	bool extglob;
	bool changes_names;
	bool changes_expansion;
};

struct survey {
	struct arena arena;
	struct step *steps;
	struct step *last_step;
	size_t step_count;
	struct strv functions; /* Sorted. */

	unsigned syntax_flags;
	bool through_wrappers; /* Takes what timeout, nice and the like start for steps too. */
	bool changes_directory;
	bool changes_names;     /* May set PATH, or define functions or aliases out of sight. */
	bool changes_expansion; /* May set HOME, or let a glob come to nothing. */

	const char *not_plain; /* As in struct syntax_line. */
	const char *not_plain_text;
	struct syntax_error error;
	size_t nested_bytes;
};

enum survey_result {
	SURVEY_OK,
	SURVEY_INVALID, /* error says why. */
	SURVEY_TOO_DEEP,
	SURVEY_TOO_LONG, /* Past NESTED_BYTES_MAX. */
};

/* Borrows line. Call survey_free() whatever the result. */
enum survey_result survey_line(const char *line, const struct line_context *earlier,
                               bool through_wrappers, struct survey *ret_survey);
bool survey_defines(const struct survey *survey, const char *function);
void survey_free(struct survey *survey);
