/* What a person is shown. Nothing is cut short, since this is what will run. */
#include <stdio.h>

#include "base/text.h"
#include "ctl/approve/parts.h"
#include "ctl/log/show.h"

#define INDENT "    "

static bool is_grant(const json_t *entry)
{
	return json_object_get(entry, "by");
}

static const char *state_of(const struct approval *approval)
{
	const json_t *entry = approval->entry;

	if (is_grant(entry))
		return approval_text(entry, "decision");
	if (approval->is_waiting)
		return "waiting";
	if (approval_has(entry, "decision", "approve"))
		return "approved";
	return approval_has(entry, "ground", "deny") ? "denied" : "refused";
}

static void add_destination(struct buf *out, const json_t *entry)
{
	show_field(out, entry, "method");
	buf_add_str(out, json_object_get(entry, "method") ? " " : "");
	show_field(out, entry, "destination");
	if (json_object_get(entry, "port")) {
		buf_add_char(out, ':');
		show_field(out, entry, "port");
	}
}

static void add_subject(struct buf *out, const json_t *entry)
{
	if (json_object_get(entry, "destination"))
		add_destination(out, entry);
	else
		show_field(out, entry, json_object_get(entry, "argv") ? "argv" : "command");
}

static void print_details(const json_t *entry)
{
	static const char *const details[][2] = {
		{ "path", "program" }, { "digest", "sha256" }, { "cwd", "in" },
		{ "url", "url" },      { "rule", "rule" },
	};
	auto_buf struct buf line = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(details); i++) {
		if (!json_object_get(entry, details[i][0]))
			continue;
		buf_printf(&line, INDENT "%-9s", details[i][1]);
		show_field(&line, entry, details[i][0]);
		show_line(&line);
	}
	if (json_object_get(entry, "partial"))
		puts(INDENT
		     "The rest is computed. Approval only lets the line begin, and the program "
		     "then needs its own.");
	if (json_object_get(entry, "destination") && !json_object_get(entry, "method"))
		puts(INDENT "No request was seen. The first that uses the grant sets its method; "
		            "--always allows every method.");
	if (json_object_get(entry, "url") && approval_has(entry, "ground", "unlisted"))
		puts(INDENT "A grant holds for every path of that host.");
}

static void print_json(const struct approval *approval)
{
	json_auto_t *object = json_object();
	auto_buf struct buf line = { 0 };
	static const char *const keys[] = { "approval", "user", "id", "at", "by" };

	record_text(object, "state", state_of(approval));
	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		json_object_set(object, keys[i], json_object_get(approval->entry, keys[i]));
	if (is_grant(approval->entry))
		json_object_set(object, "until", json_object_get(approval->entry, "until"));
	approval_copy_subject(object, approval->entry);
	record_dump(object, &line);
	show_line(&line);
}

static void print_grantor(const json_t *grant)
{
	auto_buf struct buf line = { 0 };

	buf_add_str(&line, INDENT "by       ");
	show_field(&line, grant, "by");
	if (json_object_get(grant, "until")) {
		buf_add_str(&line, ", until ");
		show_time(&line, (time_t)(approval_number(grant, "until") / 1000));
	}
	show_line(&line);
}

void approval_print(const struct approval *approval, bool as_json)
{
	const json_t *entry = approval->entry;
	auto_buf struct buf line = { 0 };

	if (as_json) {
		print_json(approval);
		return;
	}
	show_time(&line, (time_t)(approval_number(entry, "at") / 1000));
	show_word(&line, approval_text(entry, "approval"), 0);
	show_word(&line, approval_text(entry, "user"), strlen("USER    "));
	show_word(&line, state_of(approval), strlen("approved"));
	add_subject(&line, entry);
	show_line(&line);
	print_details(entry);
	if (is_grant(entry))
		print_grantor(entry);
}

int approval_decide_aloud(const struct approval *approval, const char *decision,
                          uint64_t duration_ms, struct error *err)
{
	auto_buf struct buf line = { 0 };

	TRY(approval_decide(approval, decision, duration_ms, err));
	if (text_lists("refuse revoke", decision))
		buf_printf(&line, "%sd", decision);
	else
		buf_printf(&line, "approved %s%s", decision, duration_ms ? " " : "");
	if (duration_ms)
		show_duration(&line, duration_ms);
	buf_add_str(&line, ", for ");
	show_field(&line, approval->entry, "user");
	buf_add_str(&line, ": ");
	add_subject(&line, approval->entry);
	show_line(&line);
	return 0;
}
