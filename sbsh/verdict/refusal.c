#include "verdict/refusal.h"

#include "base/text.h"
#include "verdict/line/words.h"

#define EXCERPT_BYTES 200
#define OFFERS_MAX 6

void refusal_add_excerpt(struct buf *out, const char *text, size_t len)
{
	text_add_visible(out, text,
	                 len > EXCERPT_BYTES ? text_whole_chars(text, EXCERPT_BYTES) : len);
	if (len > EXCERPT_BYTES)
		buf_add_str(out, "...");
}

void refusal_add_rule(struct buf *out, const struct ruleset *rules, const struct rule *rule)
{
	struct pattern whole = rule_whole_pattern(rule);
	const char *below = path_below(rule->program, rules->options.workspace);
	auto_buf struct buf text = { 0 };

	if (below)
		buf_add_str(&text, "./");
	for (const char *at = below ? below : whole.bytes;
	     at < whole.bytes + whole.len - (whole.optional_tail ? 2 : 0); at++)
		buf_add_char(&text, (char)(*at == WILDCARD ? '*' : *at ? *at : ' '));
	refusal_add_excerpt(out, buf_str(&text), text.len);
}

char *refusal_reason(const struct judgement *judgement, const char *name)
{
	struct buf out = { 0 };

	if (judgement->outcome == OUTCOME_FAILED) {
		text_add_visible(&out, judgement->failure.text, strlen(judgement->failure.text));
		return buf_take(&out);
	}
	refusal_add_excerpt(&out, name, strlen(name));
	if (judgement->outcome == OUTCOME_DENIED) {
		buf_add_str(&out, " is denied by the rule: ");
		refusal_add_excerpt(&out, judgement->rule->text, strlen(judgement->rule->text));
	} else {
		buf_add_str(&out, judgement->nearest ? " is not allowed with these arguments"
		                                     : " is not on the allowlist");
	}
	return buf_take(&out);
}

/*
 * Whether the names differ only by a version or a directory: python and python3, ./make and make.
 */
static bool is_similar(const char *program, const char *name)
{
	program = path_name(program);
	name = path_name(name);
	return streq(program, name) || words_is_version_of(program, name) ||
	       words_is_version_of(name, program);
}

/* Programs that can stand in for one another. */
static const char *const trades[] = {
	"grep rg ag ack egrep",
	"find fd fdfind locate tree ls",
	"cat bat less more head tail view",
	"sed awk gawk perl vi vim nano emacs ed patch",
	"rm rmdir unlink",
	"cp mv install rsync",
	"curl wget http nc",
	"ps top htop pstree pgrep lsof",
	"md5 md5sum shasum sha1sum sha256sum",
	"jq yq",
	"bash sh zsh dash",
	"npm npx pnpm yarn bun bunx",
	"pip pip3 uv poetry",
	"cc gcc clang",
};

/* Empty for a program that has none. */
static const char *trade_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(trades); i++)
		if (words_contain(trades[i], path_name(name)))
			return trades[i];
	return "";
}

enum closeness {
	CLOSE_SUBCOMMAND,
	CLOSE_PROGRAM,
	CLOSE_NAME,
	CLOSE_TRADE,
	CLOSE_ANY,
};

struct offer {
	const struct ruleset *rules;
	const struct judgement *judgement;
	const char *command;
	const char *name;
	const char *trade;
};

/* Whether the command holds the rule's first argument as a word. */
static bool shares_subcommand(const struct rule *rule, const char *command)
{
	return rule->arguments.len > 0 && rule->arguments.bytes[1] != '-' &&
	       words_contain(command, rule->arguments.bytes + 1);
}

static bool is_close(const struct offer *offer, const struct rule *rule, enum closeness closeness)
{
	const struct entry *nearest = offer->judgement->nearest;
	bool same = nearest && streq(rule->program, nearest->key);

	if (closeness == CLOSE_SUBCOMMAND)
		return same && shares_subcommand(rule, offer->command);
	if (closeness == CLOSE_PROGRAM)
		return same;
	if (closeness == CLOSE_TRADE)
		return words_contain(offer->trade, rule->program);
	return closeness == CLOSE_ANY || is_similar(rule->program, offer->name);
}

/* To offer what a deny takes back whole would send a model in circles. */
bool refusal_may_offer(const struct ruleset *rules, const struct rule *rule)
{
	if (rule->source.set && !rules->options.plain && words_is_builtin(rule->program))
		return false;
	return rule->kind == KIND_ALLOW && !rule->never && !rule->is_implied &&
	       !table_denies_whole(rules, rule);
}

/* Another file went by the rule's name. Only for ./NAME would the bare name be something new. */
static bool was_just_refused(const struct offer *offer, const struct rule *rule)
{
	return offer->judgement->outcome == OUTCOME_UNLISTED && !offer->judgement->nearest &&
	       (offer->name[0] == '/' || !strchr(offer->name, '/')) &&
	       streq(rule->program, path_name(offer->name));
}

static char *offer_text(const struct offer *offer, const struct rule *rule)
{
	const struct rule *denied = offer->judgement->rule;
	struct buf text = { 0 };

	refusal_add_rule(&text, offer->rules, rule);
	if (denied && streq(denied->program, rule->program) && rule_takes_any_arguments(rule))
		buf_add_str(&text, " with other arguments");
	return buf_take(&text);
}

/* Takes rules in the policy's order, which puts what is most used first, and then sorts them. */
static void add_offers(struct buf *out, const struct offer *offer, enum closeness closeness)
{
	auto_strv struct strv items = { 0 };
	const struct rule *rule = table_rule(offer->rules, 1);

	for (; rule; rule = table_rule(offer->rules, rule->number + 1)) {
		if (rule->is_everything || !is_close(offer, rule, closeness) ||
		    !refusal_may_offer(offer->rules, rule) || was_just_refused(offer, rule))
			continue;
		if (items.len == OFFERS_MAX)
			break;
		strv_push(&items, offer_text(offer, rule));
		strv_sort_unique(&items);
	}
	for (size_t i = 0; i < items.len; i++)
		buf_printf(out, "%s%s", i ? ", " : "", items.items[i]);
	if (rule)
		buf_add_str(out, ", ...");
}

char *refusal_message(const struct ruleset *rules, const char *command, const char *reason,
                      const struct judgement *judgement, const char *name)
{
	auto_free char *start = xstrndup(command, EXCERPT_BYTES + 1);
	struct offer offer = { rules, judgement, start, name, trade_of(name) };
	auto_buf struct buf offers = { 0 };
	struct buf out = { 0 };

	buf_add_str(&out, "sbsh: refused: ");
	refusal_add_excerpt(&out, start, strlen(start));
	buf_printf(&out, "\nsbsh: %s\n", reason);
	if (!judgement || judgement->outcome == OUTCOME_FAILED ||
	    (judgement->rule && judgement->rule->is_everything))
		return buf_take(&out);
	for (enum closeness closeness = 0; closeness <= CLOSE_ANY && offers.len == 0; closeness++)
		add_offers(&offers, &offer, closeness);
	if (offers.len > 0)
		buf_printf(&out, "sbsh: this account may run: %s (see `sbsh help`)\n", offers.data);
	else
		buf_add_str(&out, "sbsh: see `sbsh help` for what this account may run\n");
	return buf_take(&out);
}
