/* The syntax is in git-config(1), under "Configuration file". */
#include "git/config.h"

#include <ctype.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The end of the text reads as a newline, and so does a carriage return before one. */
static char peek(const struct git_config *config)
{
	const struct bytes *rest = &config->rest;

	if (rest->len == 0 || (rest->len > 1 && memcmp(rest->data, "\r\n", 2) == 0))
		return '\n';
	return rest->data[0];
}

static char take(struct git_config *config)
{
	char byte = peek(config);
	size_t len = config->rest.len == 0 ? 0 : 1 + (byte != config->rest.data[0]);

	config->rest.data += len;
	config->rest.len -= len;
	return byte;
}

static bool is_one_of(char byte, const char *bytes)
{
	return byte && strchr(bytes, byte);
}

static void skip_blanks(struct git_config *config)
{
	while (is_one_of(peek(config), " \t\r"))
		take(config);
}

static void skip_line(struct git_config *config)
{
	while (peek(config) != '\n')
		take(config);
}

static void read_name(struct git_config *config, const char *punctuation, struct buf *name)
{
	buf_resize(name, 0);
	while (isalnum((unsigned char)peek(config)) || is_one_of(peek(config), punctuation))
		buf_add_char(name, (char)tolower((unsigned char)take(config)));
}

/* Takes the next byte if it is the one expected. */
static bool skip(struct git_config *config, char expected)
{
	return peek(config) == expected && take(config);
}

static bool read_section(struct git_config *config)
{
	read_name(config, "-.", &config->section);
	buf_resize(&config->subsection, 0);
	skip_blanks(config);
	if (skip(config, '"')) {
		while (!skip(config, '"')) {
			skip(config, '\\');
			if (peek(config) == '\n')
				return false;
			buf_add_char(&config->subsection, take(config));
		}
	}
	return skip(config, ']');
}

static bool read_escape(struct git_config *config)
{
	static const char letters[] = "tbn\\\"";
	static const char meanings[] = "\t\b\n\\\"";
	char byte = take(config);

	if (!is_one_of(byte, letters))
		return byte == '\n';
	buf_add_char(&config->value, meanings[strchr(letters, byte) - letters]);
	return true;
}

static bool read_value(struct git_config *config)
{
	bool is_quoted = false;
	size_t blanks = 0;

	while (peek(config) != '\n' && (is_quoted || !is_one_of(peek(config), "#;"))) {
		char byte = take(config);

		if (!is_quoted && is_one_of(byte, " \t\r")) {
			blanks += config->value.len > 0;
			continue;
		}
		for (; blanks > 0; blanks--)
			buf_add_char(&config->value, ' ');
		if (byte == '"')
			is_quoted = !is_quoted;
		else if (byte != '\\')
			buf_add_char(&config->value, byte);
		else if (!read_escape(config))
			return false;
	}
	return !is_quoted;
}

static bool read_entry(struct git_config *config)
{
	read_name(config, "-", &config->key);
	buf_resize(&config->value, 0);
	skip_blanks(config);
	return skip(config, '=') ? read_value(config) : peek(config) == '\n';
}

static enum git_config_kind read_item(struct git_config *config)
{
	const char *const spaces = " \t\r\n" BYTE_ORDER_MARK;

	if (is_one_of(peek(config), spaces)) {
		while (config->rest.len > 0 && is_one_of(peek(config), spaces))
			take(config);
		return GIT_CONFIG_SPACE;
	}
	if (is_one_of(peek(config), "#;")) {
		skip_line(config);
		return GIT_CONFIG_COMMENT;
	}
	if (skip(config, '[')) {
		if (read_section(config))
			return GIT_CONFIG_SECTION;
	} else if (isalpha((unsigned char)peek(config)) && read_entry(config)) {
		return GIT_CONFIG_ENTRY;
	}
	skip_line(config);
	return GIT_CONFIG_INVALID;
}

bool git_config_next(struct git_config *config)
{
	const char *start = config->rest.data;

	if (config->rest.len == 0)
		return false;
	config->kind = read_item(config);
	config->text = (struct bytes){ start, (size_t)(config->rest.data - start) };
	return true;
}

void git_config_free(struct git_config *config)
{
	buf_free(&config->section);
	buf_free(&config->subsection);
	buf_free(&config->key);
	buf_free(&config->value);
}

bool git_config_is(const struct git_config *config, const char *section, const char *key)
{
	return config->kind == GIT_CONFIG_ENTRY && streq(buf_str(&config->section), section) &&
	       streq(buf_str(&config->key), key);
}

char *git_config_get(struct bytes text, const char *section, const char *key)
{
	auto_git_config struct git_config config = { .rest = text };
	char *value = NULL;

	while (git_config_next(&config)) {
		if (git_config_is(&config, section, key)) {
			free(value);
			value = buf_take(&config.value);
		}
	}
	return value;
}

static void add_quoted(struct buf *out, const char *text)
{
	buf_add_char(out, '"');
	for (; *text; text++) {
		if (strchr("\"\\\n", *text))
			buf_add_char(out, '\\');
		buf_add(out, *text == '\n' ? "n" : text, 1);
	}
	buf_add_char(out, '"');
}

void git_config_add_section(struct buf *out, const char *section, const char *subsection)
{
	buf_printf(out, "[%s ", section);
	add_quoted(out, subsection);
	buf_add_char(out, ']');
}

void git_config_add_entry(struct buf *out, const char *key, const char *value)
{
	buf_printf(out, "%s = ", key);
	if (strpbrk(value, " \t\r\n\"\\#;"))
		add_quoted(out, value);
	else
		buf_add_str(out, value);
}
