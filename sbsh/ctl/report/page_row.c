/* One line of the timeline, and what it opens into. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "ctl/log/show.h"
#include "ctl/log/tree.h"
#include "ctl/report/html.h"
#include "ctl/report/page.h"

const char *const row_outcome_classes[ROW_OUTCOME_COUNT] = {
	[ROW_OK] = "ok", [ROW_FAILED] = "failed", [ROW_REFUSED] = "refused", [ROW_OTHER] = "other"
};

static void read_first_entry(const struct timeline_row *row, struct entry *ret_entry)
{
	*ret_entry = (struct entry){ 0 };
	for (size_t part = 0, at = 0; part < PART_COUNT; part++)
		if (timeline_next_entry(&row->parts[part], &at, ret_entry))
			return;
}

/* A field of the row's `end` or `refuse`, or NULL. */
static json_t *final_field(const struct timeline_row *row, const char *key)
{
	struct entry entry;

	for (size_t at = 0; timeline_next_entry(&row->parts[PART_FRAME], &at, &entry);)
		if (streq(entry.event, "end") || streq(entry.event, "refuse"))
			return entry_field(&entry, key);
	return NULL;
}

uint64_t page_row_classify(const struct timeline_row *row, enum row_outcome *ret_outcome)
{
	json_auto_t *status = final_field(row, "status");
	struct entry first;

	if (row->has_refusal)
		*ret_outcome = ROW_REFUSED;
	else if (status)
		*ret_outcome = json_integer_value(status) ? ROW_FAILED : ROW_OK;
	else
		*ret_outcome = ROW_OTHER;
	read_first_entry(row, &first);
	return entry_time_us(&first);
}

static void print_cell(const char *class, struct buf *text)
{
	html_element("span", class, buf_str(text));
	buf_resize(text, 0);
}

static void add_result(const struct timeline_row *row, const struct entry *first, struct buf *out)
{
	json_auto_t *status = final_field(row, "status");

	if (status)
		buf_printf(out, "%lld", json_integer_value(status));
	else
		buf_add_str(out, streq(first->event, "start") ? "unfinished" : first->event);
	if (row->has_refusal)
		buf_add_str(out, status && !streq(first->event, "refuse") ? ", refusal within"
		                                                          : " refused");
}

static void add_subject(const struct entry *first, struct buf *out)
{
	auto_buf struct buf text = { 0 };

	if (text_lists("start refuse", first->event)) {
		entry_field_text(first, "command", &text);
	} else if (text_lists("exec exit input output http connect sign end", first->event)) {
		buf_add_str(&text, "(started earlier)");
	} else {
		json_auto_t *record = entry_parse(first);

		show_details(&text, record);
	}
	show_brief(out, buf_str(&text), text.len, text.len);
}

static void print_heading(const struct timeline_row *row, uint64_t time_us)
{
	json_auto_t *duration = final_field(row, "duration_ms");
	auto_buf struct buf text = { 0 };
	struct entry first;

	read_first_entry(row, &first);
	printf("<summary>");
	show_time(&text, (time_t)(time_us / 1000000));
	print_cell("time", &text);
	buf_printf(&text, "%s%s%s", first.user, row->host ? "@" : "", row->host ?: "");
	print_cell("user", &text);
	add_result(row, &first, &text);
	print_cell("result", &text);
	if (duration)
		show_duration(&text, (uint64_t)json_integer_value(duration));
	print_cell("duration", &text);
	add_subject(&first, &text);
	print_cell("subject", &text);
	printf("</summary>\n");
}

/* Its long texts get blocks of their own. */
static void print_record(const struct entry *entry)
{
	static const char *const blocks[] = { "command", "request_body", "response_body" };
	json_auto_t *record = entry_parse(entry);
	json_auto_t *rest = json_copy(record);
	auto_buf struct buf line = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(blocks); i++)
		json_object_del(rest, blocks[i]);
	json_object_del(rest, "protections");
	buf_printf(&line, "%s ", entry->event);
	if (text_lists("start refuse", entry->event))
		buf_printf(&line, "id=%s ", entry->id);
	show_details(&line, rest);
	html_element("p", entry_is_refusal(entry) ? "record denied" : "record", line.data);
	for (size_t i = 0; i < ARRAY_LEN(blocks); i++)
		html_field("pre", blocks[i], record, blocks[i]);
}

static void print_records(const struct buf *part)
{
	struct entry entry;

	for (size_t at = 0; timeline_next_entry(part, &at, &entry);)
		print_record(&entry);
}

static void print_programs(const struct buf *part)
{
	struct tree tree = { 0 };
	struct entry entry;
	auto_free char *text = NULL;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	if (!out)
		out_of_memory();
	for (size_t at = 0; timeline_next_entry(part, &at, &entry);) {
		json_auto_t *record = entry_parse(&entry);

		(streq(entry.event, "exec") ? tree_add_exec : tree_add_exit)(&tree, record);
	}
	tree_flush(&tree, out);
	if (fclose(out) != 0)
		out_of_memory();
	html_element("pre", "programs", text);
}

static void print_streams(const struct buf *part)
{
	struct entry entry;

	printf("<pre>");
	for (size_t at = 0; timeline_next_entry(part, &at, &entry);) {
		json_auto_t *record = entry_parse(&entry);
		const char *class =
			streq(field_text(record, "stream"), "stderr") ? "stderr" : "stdout";

		html_field("span", streq(entry.event, "input") ? "stdin" : class, record, "data");
	}
	printf("</pre>");
}

static const struct {
	const char *title;
	void (*print)(const struct buf *part);
} parts[PART_COUNT] = {
	[PART_FRAME] = { "Records", print_records },
	[PART_PROGRAMS] = { "Programs", print_programs },
	[PART_STREAMS] = { "Input and output", print_streams },
	[PART_CALLS] = { "Network", print_records },
};

void page_row_print(const struct timeline_row *row, uint64_t number)
{
	enum row_outcome outcome;
	uint64_t time_us = page_row_classify(row, &outcome);

	printf("<details id=\"row%" PRIu64 "\" class=\"%s\">", number,
	       row_outcome_classes[outcome]);
	print_heading(row, time_us);
	for (size_t i = 0; i < PART_COUNT; i++) {
		if (row->parts[i].len == 0)
			continue;
		printf("<h3>%s</h3>", parts[i].title);
		parts[i].print(&row->parts[i]);
		if (row->is_cut[i])
			html_element("p", "gap", "There is more, which sbshctl log ID shows.");
	}
	printf("</details>\n");
}
