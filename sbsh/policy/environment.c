/* A command's variables. The caller is the agent, so what it offers is hostile. */
#include <ctype.h>
#include <fnmatch.h>

#include "base/contract.h"
#include "base/text.h"
#include "policy/profile.h"

static const char *const guarded[] = {
	/* What sbsh itself sets. */
	"PATH",
	"HOME",
	"USER",
	"LOGNAME",
	"SHELL",
	"PWD",
	"OLDPWD",
	/* What makes bash run code, or read the line otherwise than it was judged. */
	"BASH*",
	"ENV",
	"SHELLOPTS",
	"POSIXLY_CORRECT",
	"IFS",
	"CDPATH",
	"GLOBIGNORE",
	"EXECIGNORE",
	"PS[0-4]",
	"PROMPT_COMMAND",
	/* What makes the loader or the C library take in other files. */
	"LD_*",
	"GLIBC_TUNABLES",
	"GCONV_PATH",
	"LOCPATH",
	"NLSPATH",
	"MALLOC_*",
	"HOSTALIASES",
};

bool profile_guards_variable(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(guarded); i++)
		if (fnmatch(guarded[i], name, 0) == 0)
			return true;
	return false;
}

/* The length of NAME in NAME=value, or 0 if entry is not of that form. */
static size_t name_len(const char *entry)
{
	size_t len = 0;

	while (isalnum((unsigned char)entry[len]) || entry[len] == '_')
		len++;
	return entry[len] == '=' && !isdigit((unsigned char)*entry) ? len : 0;
}

static bool wildcard_admits(const struct profile *profile, const char *entry)
{
	auto_free char *name = xstrndup(entry, name_len(entry));

	for (size_t i = 0; i < profile->env.len && *name; i++) {
		const char *item = profile->env.items[i];
		size_t len = strcspn(item, "*=");

		if (item[len] == '*' && strncmp(item, name, len) == 0)
			return !profile_guards_variable(name);
	}
	return false;
}

static void add_named(struct strv *all, const char *item, const struct strv *offered)
{
	if (strchr(item, '=')) {
		if (!text_after(item, "PATH="))
			strv_add(all, item);
		return;
	}
	for (size_t i = 0; i < offered->len && !strchr(item, '*'); i++) {
		const char *rest = text_after(offered->items[i], item);

		if (rest && *rest == '=')
			strv_add(all, offered->items[i]);
	}
}

static int compare_names(const char *a, const char *b)
{
	return strncmp(a, b, name_len(a) + 1);
}

/* By name, then by position in the list. */
static int compare_slots(const void *a, const void *b)
{
	char *const *first = *(char *const *const *)a;
	char *const *second = *(char *const *const *)b;

	return compare_names(*first, *second) ?: (first > second) - (first < second);
}

/* Sorting keeps this quick however many variables are offered. */
static void keep_last_of_each(const struct strv *all, struct strv *out)
{
	auto_free char ***slots = xcalloc(all->len, sizeof(*slots));

	for (size_t i = 0; i < all->len; i++)
		slots[i] = &all->items[i];
	qsort(slots, all->len, sizeof(*slots), compare_slots);
	for (size_t i = 0; i < all->len; i++)
		if (i + 1 == all->len || compare_names(*slots[i], *slots[i + 1]) != 0)
			strv_add(out, *slots[i]);
}

void environment_put(struct strv *env, const char *entry)
{
	for (size_t i = 0; i < env->len; i++) {
		if (compare_names(entry, env->items[i]) == 0) {
			free(env->items[i]);
			env->items[i] = xstrdup(entry);
			return;
		}
	}
	strv_add(env, entry);
}

void profile_environment(const struct profile *profile, const char *user, const char *cwd,
                         const struct strv *offered, struct strv *ret_env)
{
	auto_strv struct strv all = { 0 };

	strv_push(&all, xasprintf("PATH=" INSIDE_BIN ":%s", profile->options->path));
	strv_add(&all, "HOME=" INSIDE_HOME);
	strv_push(&all, xasprintf("USER=%s", user));
	strv_push(&all, xasprintf("LOGNAME=%s", user));
	strv_add(&all, "SHELL=/bin/bash");
	strv_push(&all, xasprintf("PWD=%s", cwd));
	for (size_t i = 0; i < profile->image_env.len; i++)
		if (name_len(profile->image_env.items[i]) > 0)
			strv_add(&all, profile->image_env.items[i]);
	/* Wildcards come first, so that none overrides a value that the policy fixed. */
	for (size_t i = 0; i < offered->len; i++)
		if (wildcard_admits(profile, offered->items[i]))
			strv_add(&all, offered->items[i]);
	for (size_t i = 0; i < profile->env.len; i++)
		add_named(&all, profile->env.items[i], offered);
	*ret_env = (struct strv){ 0 };
	keep_last_of_each(&all, ret_env);
}
