#include "verdict/deny.h"

#include <ctype.h>

#include "base/text.h"
#include "verdict/line/compound.h"
#include "verdict/line/words.h"
#include "verdict/network/netrule_text.h"

#define BLANKS " \t"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define PLAIN_CHARS LETTERS "0123456789 _+-*/.,:=~"

/* None of these takes a subcommand or a program as its argument, as git, xargs and pkill do. */
#define PLAIN_PROGRAMS \
	"rm rmdir unlink mv cp ln dd shred truncate touch mkdir chmod chown chgrp tee tar mount " \
	"umount mkfs fdisk curl wget nc ncat netcat socat ssh scp sftp rsync ftp telnet kill " \
	"reboot shutdown poweroff python python3 perl ruby node php cat tac head tail sed awk " \
	"grep find ls wc sort uniq cut nl base64"
#define OTHER_PROGRAMS \
	"sudo su doas bash sh git gh docker kubectl npm npx pip pip3 make env xargs pkill killall"

static bool is_common_program(const char *word)
{
	return words_contain(PLAIN_PROGRAMS " " OTHER_PROGRAMS, word);
}

bool deny_is_prose(const char *text)
{
	auto_free char *first = xstrndup(text, strcspn(text, " "));
	const char *rest = text + strlen(first) + strspn(text + strlen(first), " ");

	return isalpha((unsigned char)*rest) && strchr("#", text[strspn(text, LETTERS " ")]) &&
	       !is_common_program(first);
}

bool deny_is_plain_rule(const char *text)
{
	const char *inside = text_after(text, "Bash(");
	size_t word = strcspn(text, " ");

	if (inside)
		return islower((unsigned char)*inside) &&
		       streq(inside + strspn(inside, PLAIN_CHARS), ")");
	return !text[strspn(text, PLAIN_CHARS)] &&
	       (islower((unsigned char)*text) || isdigit((unsigned char)*text) || *text == '/' ||
	        text_after(text, "./") || text_after(text, "*.") ||
	        (net_is_method(text, word, RULE_ALLOW) && isupper((unsigned char)text[1])));
}

void deny_split(const char *text, size_t len, struct strv *ret_rules)
{
	auto_free char *copy = xstrndup(text, len);

	for (char *rest = copy; rest;) {
		char *part = strsep(&rest, ",;");

		part += strspn(part, BLANKS);
		for (char *end = part + strlen(part); end > part && strchr(BLANKS, end[-1]);)
			*--end = '\0';
		if (*part && !deny_is_plain_rule(part)) {
			strv_free(ret_rules);
			return;
		}
		if (*part)
			strv_add(ret_rules, part);
	}
}

bool deny_lists_programs(const char *text)
{
	auto_free char *copy = xstrdup(text);
	char *rest = copy;

	if (!words_contain(PLAIN_PROGRAMS, strsep(&rest, " ")) || !rest)
		return false;
	while (rest)
		if (!is_common_program(strsep(&rest, " ")))
			return false;
	return true;
}

static void add_reading(struct ruleset *rules, const struct rule *deny, const char *text)
{
	struct rule rule;

	if (rule_parse_reading(&rules->arena, text, rules->options.workspace, deny, &rule))
		table_add_rule(rules, &rule);
}

static void add_each_word(struct ruleset *rules, const struct rule *deny)
{
	auto_free char *copy = xstrdup(deny->text);

	for (char *rest = copy; rest;)
		add_reading(rules, deny, strsep(&rest, " "));
}

/* `/opt/my tool` may be one path. */
static void add_whole_path(struct ruleset *rules, const struct rule *deny)
{
	auto_free char *quoted = xasprintf("'%s'", deny->text);

	if (strchr("/.", *deny->text) && strchr(deny->text, ' ') && !strpbrk(deny->text, "'\"\\*"))
		add_reading(rules, deny, quoted);
}

/* The option of `git push --force` may come after other arguments of the subcommand. */
static void add_later_option(struct ruleset *rules, const struct rule *deny)
{
	const struct pattern *arguments = &deny->arguments;
	const char *option = memmem(arguments->bytes, arguments->len, "\0-", 2);
	auto_buf struct buf spread = { 0 };
	struct rule rule = *deny;

	if (!option || option == arguments->bytes)
		return;
	buf_add_str(&spread, deny->program);
	buf_add(&spread, arguments->bytes, (size_t)(option - arguments->bytes) + 1);
	buf_add_char(&spread, WILDCARD);
	buf_add(&spread, option, arguments->len - (size_t)(option - arguments->bytes));
	rule.program = arena_copy(&rules->arena, spread.data, spread.len);
	rule.arguments.bytes = rule.program + strlen(rule.program);
	rule.arguments.len += 2;
	rule.is_implied = true;
	table_add_rule(rules, &rule);
}

void deny_add_readings(struct ruleset *rules, const struct rule *deny)
{
	if (deny->never) {
		compound_add(rules, deny);
	} else if (!deny->is_claude) {
		if (deny_lists_programs(deny->text))
			add_each_word(rules, deny);
		add_whole_path(rules, deny);
		add_later_option(rules, deny);
	}
}
