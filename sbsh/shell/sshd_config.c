#include "shell/sshd_config.h"

#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/glob.h"
#include "base/text.h"

#define BLANKS " \t\r\f"
#define FILE_BYTES_MAX (1024UL * 1024)
#define INCLUDE_DEPTH_MAX 16

/* Whether a block applies. Of two conditions together, the smaller holds. */
enum match {
	MATCH_NO,
	MATCH_MAYBE,
	MATCH_YES
};

static const struct {
	const char *name;
	const char *unset;
} keys[SSHD_KEY_COUNT] = {
	[SSHD_FORCE_COMMAND] = { "ForceCommand", "none" },
	[SSHD_KEYS_FILE] = { "AuthorizedKeysFile", ".ssh/authorized_keys .ssh/authorized_keys2" },
	[SSHD_KEYS_COMMAND] = { "AuthorizedKeysCommand", "none" },
	[SSHD_TRUSTED_CA_KEYS] = { "TrustedUserCAKeys", "none" },
	[SSHD_PRINCIPALS_FILE] = { "AuthorizedPrincipalsFile", "none" },
	[SSHD_PRINCIPALS_COMMAND] = { "AuthorizedPrincipalsCommand", "none" },
};

struct scope {
	enum match match;
	bool is_block; /* A value in a Match block wins over a global one. */
	int depth;
};

struct config_reader {
	const char *user;
	struct sshd_config *config;
	char *global[SSHD_KEY_COUNT];
	bool is_settled[SSHD_KEY_COUNT]; /* A block that surely applies has given the value. */
};

void sshd_config_split(const char *value, struct strv *words)
{
	while (*(value += strspn(value, BLANKS)) && *value != '#') {
		struct buf word = { 0 };

		for (char quote = 0; *value && (quote || !strchr(BLANKS, *value)); value++) {
			if (*value == '\\' && value[1] &&
			    strchr(quote ? "\"'\\" : "\"'\\ ", value[1]))
				buf_add_char(&word, *++value);
			else if (quote ? *value == quote : *value == '"' || *value == '\'')
				quote = (char)(quote ? 0 : *value);
			else
				buf_add_char(&word, *value);
		}
		strv_push(words, buf_take(&word));
	}
}

/* This program is static and has no NSS, so it knows only the names in /etc/group. */
static enum match match_groups(const char *patterns)
{
	FILE *file = fopen("/etc/group", "re");
	auto_strv struct strv own = { 0 };
	size_t patterns_left = 1;

	if (!file)
		return MATCH_MAYBE;
	for (const char *comma = patterns; (comma = strchr(comma, ',')); comma++)
		patterns_left++;
	for (const struct group *group; (group = fgetgrent(file));) {
		if (group->gr_gid == getgid() || group_member(group->gr_gid))
			strv_add(&own, group->gr_name);
		patterns_left -= patterns_left > 0 && text_lists(patterns, group->gr_name);
	}
	(void)fclose(file);
	if (patterns_left > 0 && own.len < (size_t)getgroups(0, NULL))
		return MATCH_MAYBE;
	return glob_ssh_list(patterns, (const char *const *)own.items, own.len, 0) ? MATCH_YES
	                                                                           : MATCH_NO;
}

static enum match match_criterion(const char *user, const char *name, const char *patterns)
{
	if (strcasecmp(name, "user") == 0)
		return glob_ssh_list(patterns, &user, 1, 0) ? MATCH_YES : MATCH_NO;
	return strcasecmp(name, "group") == 0 ? match_groups(patterns) : MATCH_MAYBE;
}

static enum match match_block(const char *user, const char *criteria, enum match outer)
{
	auto_free char *spaced = xstrdup(criteria);
	auto_strv struct strv words = { 0 };

	for (char *equals = spaced; (equals = strchr(equals, '='));)
		*equals = ' ';
	sshd_config_split(spaced, &words);
	for (size_t i = 0; i < words.len; i += 2) {
		/* This criterion has no argument, and no account that has logged in meets it. */
		if (strcasecmp(words.items[i], "invalid-user") == 0)
			return MATCH_NO;
		if (i + 1 == words.len)
			break;

		enum match match = match_criterion(user, words.items[i], words.items[i + 1]);

		outer = match < outer ? match : outer;
	}
	return outer;
}

static void take_value(struct config_reader *reader, struct scope scope, size_t key,
                       const char *value)
{
	if (scope.match == MATCH_NO || reader->is_settled[key] || streq(value, SSHD_OWN_COMMAND))
		return;
	if (strcasecmp(value, "none") == 0)
		value = "none";
	if (!scope.is_block) {
		reader->global[key] = reader->global[key] ?: xstrdup(value);
		return;
	}
	strv_add(&reader->config->values[key], value);
	reader->is_settled[key] = scope.match == MATCH_YES;
}

static int read_file(struct config_reader *reader, const char *path, struct scope outer,
                     struct error *err);

static int include(struct config_reader *reader, const char *value, struct scope scope,
                   struct error *err)
{
	auto_strv struct strv words = { 0 };

	if (++scope.depth > INCLUDE_DEPTH_MAX)
		return error_msg(err, "sshd's settings include each other too deeply");
	sshd_config_split(value, &words);
	for (size_t i = 0; i < words.len && scope.match != MATCH_NO; i++) {
		const char *word = words.items[i];
		auto_free char *pattern = xasprintf("%s%s", *word == '/' ? "" : "/etc/ssh/", word);
		__attribute__((cleanup(globfree))) glob_t found = { 0 };
		int result = glob(pattern, GLOB_ERR, NULL, &found);

		if (result != 0 && result != GLOB_NOMATCH && errno != ENOENT)
			return error_set(err, errno, "cannot list %s", pattern);
		for (size_t j = 0; j < found.gl_pathc; j++)
			TRY(read_file(reader, found.gl_pathv[j], scope, err));
	}
	return 0;
}

/* Ends the line after its keyword, and returns the rest without the blanks around it. */
static const char *cut_value(char *line)
{
	char *end = line + strcspn(line, BLANKS "=");
	char *value = end + strspn(end, BLANKS "=");

	for (size_t len = strlen(value); len > 0 && strchr(BLANKS, value[len - 1]);)
		value[--len] = '\0';
	*end = '\0';
	return value;
}

static int read_file(struct config_reader *reader, const char *path, struct scope outer,
                     struct error *err)
{
	auto_buf struct buf text = { 0 };
	struct scope scope = outer;
	int result = file_read(AT_FDCWD, path, FILE_BYTES_MAX, &text);

	if (result < 0)
		return error_set(err, -result, "cannot read %s", path);
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		char *keyword = line + strspn(line, BLANKS);
		const char *value = cut_value(keyword);

		if (strcasecmp(keyword, "Match") == 0)
			scope = (struct scope){ match_block(reader->user, value, outer.match), true,
				                outer.depth };
		else if (strcasecmp(keyword, "Include") == 0)
			TRY(include(reader, value, scope, err));
		for (size_t key = 0; key < SSHD_KEY_COUNT; key++)
			if (strcasecmp(keyword, keys[key].name) == 0)
				take_value(reader, scope, key, value);
	}
	return 0;
}

int sshd_config_read(const char *path, const char *user, struct sshd_config *config,
                     struct error *err)
{
	struct config_reader reader = { .user = user, .config = config };
	int result = read_file(&reader, path, (struct scope){ .match = MATCH_YES }, err);

	for (size_t key = 0; key < SSHD_KEY_COUNT; key++) {
		if (!reader.is_settled[key])
			strv_add(&config->values[key], reader.global[key] ?: keys[key].unset);
		strv_sort_unique(&config->values[key]);
		free(reader.global[key]);
	}
	return result;
}

void sshd_config_free(struct sshd_config *config)
{
	for (size_t key = 0; key < SSHD_KEY_COUNT; key++)
		strv_free(&config->values[key]);
}
