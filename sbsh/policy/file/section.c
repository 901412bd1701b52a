/* Section headers, and the settings beneath them. */
#include <ctype.h>

#include "base/text.h"
#include "policy/claude.h"
#include "policy/file/encoding.h"
#include "policy/file/value.h"
#include "policy/gitkeys.h"
#include "policy/model.h"

static const char *const words[] = {
	[SECTION_DEFAULT] = "default", [SECTION_GROUP] = "group",   [SECTION_USER] = "user",
	[SECTION_FLAGS] = "default",   [SECTION_SET] = "set",       [SECTION_TOOL] = "tool",
	[SECTION_SECRET] = "secret",   [SECTION_PRESET] = "preset",
};

const char *section_word(enum section_kind kind)
{
	return words[kind];
}

struct section *section_new(struct policy *policy, enum section_kind kind, const char *name,
                            struct position position)
{
	struct section *section = arena_alloc(&policy->arena, sizeof(*section));

	*section = (struct section){
		.kind = kind,
		.name = name,
		.position = position,
		.settings_end = &section->settings,
		.values_end = &section->values,
	};
	*policy->sections_end = section;
	policy->sections_end = &section->next;
	return section;
}

const struct section *section_named(const struct policy *policy, enum section_kind kind,
                                    const char *name)
{
	const struct section *found = NULL;

	for (const struct section *at = policy->sections; at; at = at->next)
		if (at->kind == kind && strcasecmp(at->name, name) == 0)
			found = at;
	return found;
}

static int find_kind(const char *word, enum section_kind *ret_kind, struct error *err)
{
	struct guess guess = { .word = word };

	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		if (strcasecmp(word, words[i]) == 0) {
			*ret_kind = (enum section_kind)i;
			return 0;
		}
	}
	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		guess_offer(&guess, words[i]);
	error_format(err, 0, "unknown section '%.80s'", word);
	guess_advise(
		&guess,
		"write [default], or [KIND NAME] with group, user, set, tool, secret or preset",
		err);
	return -EINVAL;
}

/* Trimmed and unquoted, with DOMAIN\\user read as DOMAIN\user. */
static char *clean_name(struct arena *arena, const char *text)
{
	struct bytes name = { text, strlen(text) };

	while (name.len > 0 && strchr(BLANKS, text[name.len - 1]))
		name.len--;

	char *copy = value_copy(arena, name);
	char *doubled = strstr(copy, "\\\\");

	if (doubled)
		memmove(doubled, doubled + 1, strlen(doubled));
	return copy;
}

static int check_name(enum section_kind kind, const char *name, struct error *err)
{
	const char *word = words[kind];

	if (kind == SECTION_DEFAULT)
		return *name ? error_msg(err, "[default] takes no name; write [user %.80s]", name)
		             : 0;
	if (!*name)
		return error_msg(err, "[%s] needs a name; write [%s NAME]", word, word);
	if (kind == SECTION_TOOL)
		return 0;
	if (strpbrk(name, kind == SECTION_SET ? ",*?;#:\"'@ \t" : ",*?;#:\"/") ||
	    strchr("%@=", *name))
		return error_msg(err,
		                 "'%.80s' is not the name of one %s; write a section for each, "
		                 "with its plain name",
		                 name, word);
	return 0;
}

int section_open(struct policy *policy, const char *header, struct position position,
                 struct section **ret_section, struct error *err)
{
	const char *start = header + strspn(header, BLANKS);
	size_t len = strcspn(start, BLANKS ":");
	const char *word = arena_copy(&policy->arena, start, len);
	char *name = clean_name(&policy->arena, start + len + strspn(start + len, BLANKS ":"));
	enum section_kind kind;

	TRY_AT(err, position, encoding_check(name, err));
	TRY_AT(err, position, find_kind(word, &kind, err));
	name += kind == SECTION_SET && *name == '@';
	TRY_AT(err, position, check_name(kind, name, err));
	*ret_section = section_new(policy, kind, name, position);
	return 0;
}

void section_append(struct policy *policy, struct section *section, struct setting setting)
{
	struct setting *copy = arena_alloc(&policy->arena, sizeof(*copy));

	*copy = setting;
	*section->settings_end = copy;
	section->settings_end = &copy->next;
	copy->next_value = NULL;
	if (copy->key->type == KEY_RULES && key_effect(copy->key) != RULE_ASK)
		return;
	*section->values_end = copy;
	section->values_end = &copy->next_value;
}

/* A blank in front would hide that a rule is a set or a Bash(...). Quoted ones stay as they are. */
static const char *tidy_rule(struct arena *arena, const char *text)
{
	char *copy = arena_strdup(arena, text + strspn(text, BLANKS));
	size_t len = 0;

	if (strpbrk(copy, "\"'\\"))
		return copy;
	for (const char *at = copy; *at; at++) {
		if (!isblank((unsigned char)*at))
			copy[len++] = *at;
		else if (at[1] && !isblank((unsigned char)at[1]))
			copy[len++] = ' ';
	}
	copy[len] = '\0';
	return copy;
}

int section_add(struct policy *policy, struct section *section, struct setting setting,
                struct error *err)
{
	enum key_type type = setting.key->type;

	if ((type == KEY_RULES || type == KEY_TOOL) && !section->built_in)
		setting.text = tidy_rule(&policy->arena, setting.text);
	if (!*setting.text && key_shape(setting.name) != SHAPE_SINGLE)
		return 0;
	if (type == KEY_RULES && claude_is_rule(setting.text))
		return claude_add_rule(policy, section, setting, err);
	TRY_AT(err, setting.position, key_parse(&policy->arena, &setting, err));
	if (type == KEY_CLAUDE_SETTINGS)
		return claude_add_settings(policy, section, &setting, err);
	if (type == KEY_GITHUB)
		gitkeys_imply_preset(policy, section, setting.position);
	if (streq(setting.name, "inherit"))
		section->drops_grants = setting.number == 0;
	section_append(policy, section, setting);
	return 0;
}
