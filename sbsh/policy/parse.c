/* What each type of key accepts. */
#include <ctype.h>
#include <limits.h>

#include "base/contract.h"
#include "base/text.h"
#include "policy/file/source.h"
#include "policy/file/value.h"
#include "policy/gitkeys.h"
#include "policy/netkeys.h"
#include "policy/toolchain.h"

static const char *const synonyms[][2] = {
	{ "true", "yes" }, { "on", "yes" }, { "y", "yes" }, { "1", "yes" },
	{ "false", "no" }, { "off", "no" }, { "n", "no" },  { "0", "no" },
};

static int refuse_choice(const struct key *key, const char *text, struct error *err)
{
	struct guess guess = { .word = text };
	auto_buf struct buf all = { 0 };

	for (size_t i = 0; key->choices[i]; i++) {
		guess_offer(&guess, key->choices[i]);
		buf_printf(&all, "%s%s", i ? " or " : "write ", key->choices[i]);
	}
	for (const char *const *lacking = key->lacking; lacking && *lacking; lacking++)
		if (streq(*lacking, "*") || strcasecmp(*lacking, text) == 0)
			return error_msg(err, "this version of sbsh lacks %s = %.80s; %s",
			                 key->name, text, buf_str(&all));
	error_format(err, 0, "%s cannot be '%.80s'", key->name, text);
	return guess_advise(&guess, buf_str(&all), err);
}

static int parse_choice(struct arena *arena, struct setting *setting, struct error *err)
{
	const struct key *key = setting->key;
	const char *text = setting->text;

	(void)arena;
	for (size_t i = 0; i < ARRAY_LEN(synonyms) && streq(key->choices[0], "no"); i++)
		if (strcasecmp(text, synonyms[i][0]) == 0)
			text = synonyms[i][1];
	for (size_t i = 0; key->choices[i]; i++) {
		if (strcasecmp(text, key->choices[i]) == 0) {
			setting->text = key->choices[i];
			setting->number = i;
			return 0;
		}
	}
	return refuse_choice(key, text, err);
}

/* Only root could listen on a lower port of the host. */
static int parse_port(struct arena *arena, struct setting *setting, struct error *err)
{
	const char *text = setting->text;
	unsigned long port = strtoul(text, NULL, 10);

	(void)arena;
	if (text[strspn(text, "0123456789")] || text[0] == '0' || port < IPPORT_RESERVED ||
	    port > UINT16_MAX)
		return error_msg(err, "%s cannot be '%.80s'; write a port from 1024 to 65535",
		                 setting->name, text);
	return 0;
}

static int parse_quantity(struct arena *arena, struct setting *setting, struct error *err)
{
	const struct key *key = setting->key;
	auto_buf struct buf text = { 0 };
	uint64_t value;

	if (!quantity_parse(key->quantity, setting->text, &value))
		return error_msg(err, "%s cannot be '%.80s'; write %s", key->name, setting->text,
		                 quantity_example(key->quantity));
	if (value == 0 && key->zero_is_none) {
		setting->text = "none";
		return 0;
	}
	/* "capture = unlimited" must not come to nothing. */
	if (value < key->min || value > key->max ||
	    (isalpha((unsigned char)*setting->text) && strcasecmp(setting->text, "none") != 0)) {
		quantity_format(key->quantity, key->min, &text);
		buf_add_str(&text, " to ");
		quantity_format(key->quantity, key->max, &text);
		return error_msg(err, "%s = %.80s is out of range; write %s, from %s", key->name,
		                 setting->text, quantity_example(key->quantity), buf_str(&text));
	}
	quantity_format(key->quantity, value, &text);
	setting->text = arena_strdup(arena, buf_str(&text));
	setting->number = value;
	return 0;
}

/* Appends a path without empty and "." components. */
static int add_tidy_path(struct buf *out, const char *path, struct error *err)
{
	if (strlen(path) >= PATH_MAX)
		return error_msg(err, "'%.80s' is longer than a path can be (%d bytes)", path,
		                 PATH_MAX - 1);
	if (*path == '/')
		buf_add_char(out, '/');
	for (const char *at = path; *at; at += *at == '/') {
		size_t len = strcspn(at, "/");

		if (len == 2 && text_after(at, ".."))
			return error_msg(err, "'%.80s' has a '..'; write the path without it",
			                 path);
		if (len > 1 || (len == 1 && *at != '.')) {
			if (out->len > 0 && out->data[out->len - 1] != '/')
				buf_add_char(out, '/');
			buf_add(out, at, len);
		}
		at += len;
	}
	return 0;
}

int key_expand_path(const char *text, const char *user, const char *home, char **ret_path,
                    struct error *err)
{
	auto_buf struct buf path = { 0 };
	auto_buf struct buf tidy = { 0 };

	for (const char *at = text; *at; at++) {
		bool escaped = *at == '%';

		at += escaped;
		if (!escaped || *at == '%')
			buf_add_char(&path, *at);
		else if (*at == 'u' || *at == 'h')
			buf_add_str(&path, *at == 'u' ? user : home);
		else
			return error_msg(err,
			                 "'%.80s' has an unknown %%; write %%u for the account, "
			                 "%%h for its home, or %%%% for the sign",
			                 text);
	}
	if (*buf_str(&path) != '/')
		return error_msg(err,
		                 "'%.80s' is not an absolute path; start it with /, or with %%h "
		                 "for the account's home",
		                 *text == '%' ? buf_str(&path) : text);
	TRY(add_tidy_path(&tidy, buf_str(&path), err));
	*ret_path = buf_take(&tidy);
	return 0;
}

static int parse_host_path(struct arena *arena, struct setting *setting, struct error *err)
{
	auto_free char *sample = NULL;
	auto_buf struct buf tidy = { 0 };

	if (streq(setting->key->name, "toolchains") && toolchain_is_variable(setting->text))
		return 0;
	TRY(key_expand_path(setting->text, "user", "/home", &sample, err));
	TRY(add_tidy_path(&tidy, setting->text, err));
	setting->text = arena_strdup(arena, buf_str(&tidy));
	return 0;
}

static int parse_hidden(struct arena *arena, struct setting *setting, struct error *err)
{
	const char *text = setting->text;
	const char *in_home = text_after(text, "~/") ?: text_after(text, "%h/");
	const char *start = in_home ? "~/" : text_after(text, "//") ? "//" : "";
	const char *rest = in_home ?: text + strlen(start);
	auto_buf struct buf tidy = { 0 };

	TRY(add_tidy_path(&tidy, rest + (*start ? strspn(rest, "/") : 0), err));
	if (tidy.len == 0 ||
	    (!*start && (*text == '/' || text_after(text, "%h") || text_after(text, "$HOME") ||
	                 text_after(text, "${HOME}"))))
		return error_msg(
			err,
			"cannot %s '%.80s'; write a path from the top of the workspace, "
			"such as config/keys, or start with ~/ for the home or // for the root",
			setting->name, text);

	/* Without its ./ in front, a directory called ~ would be the home. */
	bool needs_escape = !*start && strchr("~%$", *tidy.data) && *text == '.';
	auto_free char *clean = xasprintf("%s%s%s", start, needs_escape ? "\\" : "", tidy.data);

	setting->text = arena_strdup(arena, clean);
	return 0;
}

static int check_search_path(const char *path, struct error *err)
{
	for (const char *at = path; at; at = strchr(at, ':')) {
		at += at > path;
		if (*at != '/' || strchr(path, '$'))
			return error_msg(err,
			                 "PATH=%.80s must list absolute directories, and nothing "
			                 "in it expands; write them all out",
			                 path);
		at++;
	}
	return 0;
}

static int parse_variable(struct arena *arena, struct setting *setting, struct error *err)
{
	const char *text = setting->text;
	size_t len = 0;

	while (isalnum((unsigned char)text[len]) || text[len] == '_')
		len++;

	const char *sign = text + len + strspn(text + len, BLANKS);

	if (streq(text, "PATH"))
		return error_msg(err,
		                 "PATH gives the rules their meaning, so the caller cannot set "
		                 "it; write PATH=DIR:DIR");
	if (isdigit((unsigned char)*text) ||
	    !(streq(text + len, "*") || (len > 0 && (!*sign || *sign == '='))))
		return error_msg(err,
		                 "env cannot have '%.80s'; write NAME, PREFIX* or NAME=value, "
		                 "with commas between them",
		                 text);
	if (*sign != '=')
		return 0;

	const char *start = sign + 1 + strspn(sign + 1, BLANKS);
	const char *value = value_copy(arena, (struct bytes){ start, strlen(start) });
	auto_free char *clean = xasprintf("%.*s=%s", (int)len, text, value);
	const char *path = text_after(clean, "PATH=");

	setting->text = arena_strdup(arena, clean);
	return path ? check_search_path(path, err) : 0;
}

/* Catches other ways of writing a list, whose pieces would pass for rules that match nothing. */
static int parse_rule(struct arena *arena, struct setting *setting, struct error *err)
{
	const char *text = setting->text;
	size_t first_len = strcspn(text, BLANKS);

	(void)arena;
	if (*text == '-')
		return error_msg(err,
		                 "the rule '%.80s' names no program; keep a rule on one line, "
		                 "and put quotes around an argument that has a comma",
		                 text);
	if ((strchr("[{", *text) && first_len > 1 && !streq(text, "[[")) || *text == '=' ||
	    (strcspn(text, ";#") < first_len && !strchr("\"'", *text)))
		return error_msg(err,
		                 "the rule '%.80s' names no program; write the list as RULE, "
		                 "RULE, and put a space before a comment",
		                 text);
	if (*text == '"' && text_after(text + strcspn(text + 1, "\"") + 1, "\" \""))
		return error_msg(err, "%.80s is read as one rule; put a comma between rules", text);
	if (text[strlen(text) - 1] == '\\' && !strstr(text, "\\\\"))
		return error_msg(err, "the rule '%.80s' ends in a backslash; put it on one line",
		                 text);
	return 0;
}

static int parse_settings_path(struct arena *arena, struct setting *setting, struct error *err)
{
	const char *text = setting->text;

	if (*text == '~' || strstr(text, "%h") || strstr(text, "%u"))
		return error_msg(err,
		                 "'%.80s' is read once for all accounts, so nothing in it "
		                 "expands; write the path out",
		                 text);

	auto_free char *path =
		source_beside(setting->position.line ? setting->position.file : "", text);

	setting->text = arena_strdup(arena, path);
	return 0;
}

/* A relative path starts at the file that has it, or for a flag at the working directory. */
static int parse_file_path(struct arena *arena, struct setting *setting, struct error *err)
{
	auto_free char *file =
		source_beside(setting->position.line ? setting->position.file : "", ".");
	auto_free char *dir = strchr("/%~", *setting->text) ? NULL : realpath(file, NULL);
	auto_buf struct buf path = { 0 };

	for (const char *at = dir; at && *at; at++)
		buf_add(&path, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
	buf_printf(&path, "%s%s", dir ? "/" : "", setting->text);
	setting->text = arena_strdup(arena, buf_str(&path));
	return parse_host_path(arena, setting, err);
}

static int parse_image(struct arena *arena, struct setting *setting, struct error *err)
{
	(void)arena;
	if (text_is_image_name(setting->text))
		return 0;
	return error_msg(err, "image cannot be '%.80s'; write host, or a name like agent-base",
	                 setting->text);
}

static int parse_program(struct arena *arena, struct setting *setting, struct error *err)
{
	auto_buf struct buf tidy = { 0 };

	if (streq(setting->text, "none"))
		return 0;
	if (*setting->text != '/' || strlen(setting->text) >= NOTIFY_PATH_SIZE)
		return error_msg(err,
		                 "%s cannot be '%.80s'; write a program's absolute path, of less "
		                 "than %d bytes and without arguments",
		                 setting->name, setting->text, NOTIFY_PATH_SIZE);
	TRY(add_tidy_path(&tidy, setting->text, err));
	setting->text = arena_strdup(arena, buf_str(&tidy));
	return 0;
}

static int parse_group(struct arena *arena, struct setting *setting, struct error *err)
{
	(void)arena;
	if (streq(setting->text, SBSH_GROUP))
		return error_msg(err, "%s cannot be the agents' own group; name a group of people",
		                 setting->name);
	if (!*setting->text || strpbrk(setting->text, ",:"))
		return error_msg(err, "%s cannot be '%.80s'; write the name of one group",
		                 setting->name, setting->text);
	return 0;
}

static int (*const parsers[])(struct arena *, struct setting *, struct error *) = {
	[KEY_CHOICE] = parse_choice,
	[KEY_NUMBER] = parse_quantity,
	[KEY_LIMIT] = parse_quantity,
	[KEY_WORKSPACE] = parse_host_path,
	[KEY_IMAGE] = parse_image,
	[KEY_PROGRAM] = parse_program,
	[KEY_GROUP] = parse_group,
	[KEY_MOUNTS] = parse_host_path,
	[KEY_PORTS] = parse_port,
	[KEY_HIDE] = parse_hidden,
	[KEY_ENV] = parse_variable,
	[KEY_RULES] = parse_rule,
	[KEY_NETWORK] = netkeys_parse_rule,
	[KEY_GITHUB] = gitkeys_parse_github,
	[KEY_PUSH] = gitkeys_parse_push,
	[KEY_UPSTREAM] = netkeys_parse_upstream,
	[KEY_FILES] = parse_file_path,
	[KEY_SECRET_FILE] = parse_file_path,
	[KEY_SECRET_DETAIL] = netkeys_parse_detail,
	[KEY_TOOL] = NULL,
	[KEY_CLAUDE_SETTINGS] = parse_settings_path,
};

int key_parse(struct arena *arena, struct setting *setting, struct error *err)
{
	enum key_type type = setting->key->type;

	return parsers[type] ? parsers[type](arena, setting, err) : 0;
}
