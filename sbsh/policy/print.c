/* A policy and a profile, written out as a clean policy file would have them. */
#include "base/text.h"
#include "policy/file/prepare.h"
#include "policy/file/value.h"
#include "policy/model.h"
#include "verdict/network/github.h"

#define COLUMNS 80

/* Writes lists as "key = a, b", going on over indented lines. */
struct writer {
	struct buf *out;
	const char *key; /* The key of the unfinished line, or NULL. */
	size_t line_start;
};

static void end_key(struct writer *writer)
{
	if (writer->key)
		buf_add_char(writer->out, '\n');
	writer->key = NULL;
}

static void write_text(struct writer *writer, const char *key, const char *text)
{
	struct buf *out = writer->out;

	if (!writer->key || !streq(writer->key, key)) {
		end_key(writer);
		writer->key = key;
		writer->line_start = out->len;
		buf_printf(out, "%s = ", key);
	} else if (out->len - writer->line_start + strlen(", ,") + strlen(text) > COLUMNS &&
	           prepare_continues_list(key, text)) {
		buf_add_str(out, ",\n");
		writer->line_start = out->len;
		buf_add_str(out, "    ");
	} else {
		buf_add_str(out, ", ");
	}
	for (size_t len; *text; text += len) {
		len = *text == '\t' ? 1 : strcspn(text, "\t");
		if (*text == '\t') /* Written as \t, it would be read back as something else. */
			buf_add_char(out, '\t');
		else
			text_add_visible(out, text, len);
	}
}

static void write_item(struct writer *writer, const char *key, const char *item)
{
	auto_buf struct buf shown = { 0 };
	auto_buf struct buf text = { 0 };

	if (streq(key, "upstream_proxy")) {
		password_hide(&shown, item, strlen(item));
		item = buf_str(&shown);
	}
	value_add_item(&text, item, key_shape(key) != SHAPE_SINGLE);
	write_text(writer, key, buf_str(&text));
}

/* Flags can set a single value twice. Only the last is printed. */
static void print_key(struct writer *writer, const struct section *section, const char *name)
{
	bool is_list = key_shape(name) != SHAPE_SINGLE;
	const struct setting *last = NULL;
	size_t count = 0;

	for (const struct setting *at = section->settings; at; at = at->next) {
		if (!streq(at->name, name))
			continue;
		if (is_list)
			write_item(writer, name, at->text);
		last = at;
		count++;
	}
	/* Quotes around all of a value are read as enclosing a list. */
	if (is_list && count == 1 && writer->out->data[writer->out->len - 1] == '"')
		buf_add_char(writer->out, ',');
	if (last && !is_list)
		write_item(writer, name, last->text);
	end_key(writer);
}

void policy_print(const struct policy *policy, struct buf *out)
{
	struct writer writer = { .out = out };
	const char *gap = "";

	for (const struct section *section = policy->sections; section; section = section->next) {
		if (section->built_in)
			continue;
		buf_printf(out, "%s[%s%s%s]\n", gap, section_word(section->kind),
		           *section->name ? " " : "", section->name);
		gap = "\n";
		if (section->kind == SECTION_TOOL)
			for (const char *const *key = ruleset_tool_keys; *key; key++)
				print_key(&writer, section, *key);
		else
			for (const struct key *key =
			             section->kind == SECTION_SECRET ? keys_of_secrets : keys;
			     key->name; key++)
				print_key(&writer, section, key->name);
	}
}

static void print_number(struct writer *writer, const struct key *key, uint64_t value)
{
	auto_buf struct buf text = { 0 };

	quantity_format(key->quantity, value, &text);
	write_text(writer, key->name, value == 0 && key->zero_is_none ? "none" : buf_str(&text));
}

static void print_field(struct writer *writer, const struct profile *profile, const struct key *key)
{
	const struct ruleset_options *options = profile->options;
	const void *field = (const char *)profile + key->offset;
	const struct strv *list = field;
	const struct network_profile *network = &profile->network;

	switch (key->type) {
	case KEY_CHOICE:
		if (streq(key->name, "mode"))
			write_text(writer, key->name, key->choices[options->mode]);
		if (streq(key->name, "trace"))
			write_text(writer, key->name, key->choices[options->traces_on_need]);
		if (streq(key->name, "shell"))
			write_text(writer, key->name, key->choices[options->plain]);
		if (streq(key->name, "apparmor"))
			write_text(writer, key->name, key->choices[profile->apparmor_required]);
		if (streq(key->name, "writes"))
			write_text(writer, key->name, key->choices[options->writes]);
		if (streq(key->name, "exec_writable"))
			write_text(writer, key->name, key->choices[options->exec_writable]);
		if (streq(key->name, "save_work"))
			write_text(writer, key->name, key->choices[profile->saves_work]);
		if (streq(key->name, "background"))
			write_text(writer, key->name, key->choices[options->keeps_jobs]);
		if (streq(key->name, "backend"))
			write_text(writer, key->name, key->choices[profile->backend]);
		break;
	case KEY_IMAGE:
		write_text(writer, key->name, profile->image);
		break;
	case KEY_PROGRAM:
	case KEY_GROUP:
		if (*(char *const *)field)
			write_item(writer, key->name, *(char *const *)field);
		break;
	case KEY_NUMBER:
		print_number(writer, key, *(const uint64_t *)field);
		break;
	case KEY_LIMIT:
		print_number(writer, key, ((const struct limit *)field)->value);
		break;
	case KEY_WORKSPACE:
		write_item(writer, key->name, profile->workspace);
		break;
	case KEY_NETWORK:
		for (size_t i = 0; i < network->rules.len; i++)
			if (network->rules.items[i].effect == RULE_ALLOW &&
			    network->rules.items[i].condition == NET_ALWAYS &&
			    !network->rules.items[i].repository)
				write_item(writer, key->name, network->rules.items[i].text);
		break;
	case KEY_GITHUB:
		for (size_t i = 0; i < network->rules.len; i++)
			if (network->rules.items[i].repository &&
			    streq(network->rules.items[i].host, GITHUB_HOST))
				write_item(writer, key->name, network->rules.items[i].repository);
		break;
	case KEY_PUSH:
		for (size_t i = 0; i < network->rules.pushes.len; i++)
			write_item(writer, key->name, network->rules.pushes.items[i].text);
		break;
	case KEY_UPSTREAM:
		if (network->upstream_proxy)
			write_item(writer, key->name, network->upstream_proxy);
		break;
	case KEY_SECRETS:
		for (size_t i = 0; i < network->secret_count; i++)
			write_item(writer, key->name, network->secrets[i].name);
		for (size_t i = 0; i < network->ssh_key_count; i++)
			write_item(writer, key->name, network->ssh_keys[i].name);
		break;
	case KEY_FILES:
	case KEY_MOUNTS:
	case KEY_PORTS:
	case KEY_HIDE:
	case KEY_ENV:
		for (size_t i = 0; i < list->len; i++)
			write_item(writer, key->name, list->items[i]);
		break;
	default:
		break;
	}
}

void profile_print(const struct profile *profile, struct buf *out)
{
	struct writer writer = { .out = out };

	for (const struct key *key = keys; key->name; key++)
		print_field(&writer, profile, key);
	end_key(&writer);
}
