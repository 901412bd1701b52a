#include "ctl/report/page.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/embed.h"
#include "ctl/log/show.h"
#include "ctl/report/html.h"

#define TOPIC_ITEMS_MAX 15
#define CHART_COLUMNS 96

EMBED(page_head, "sbsh/ctl/report/head.html");
extern const char page_head[];

struct chart {
	struct column {
		unsigned counts[ROW_OUTCOME_COUNT];
		unsigned total;
		uint64_t first_row;
	} columns[CHART_COLUMNS];
	unsigned highest;
	uint64_t from_us;
	uint64_t to_us;
};

static void print_topic(const struct summary *summary, enum topic topic)
{
	auto_free struct tally_item *items = tally_sorted(&summary->topics[topic]);
	size_t len = tally_len(&summary->topics[topic]);
	auto_buf struct buf line = { 0 };

	summary_describe_topic(summary, topic, &line);
	printf("<section><h2>%s</h2>", topic_title(topic));
	html_element("p", "note", line.data);
	printf("<table>");
	for (size_t i = 0; i < len && i < TOPIC_ITEMS_MAX; i++) {
		printf("<tr><th>%" PRIu64 "</th>", items[i].count);
		html_element("td", "text", items[i].text);
		printf("</tr>\n");
	}
	printf("</table>");
	if (len > TOPIC_ITEMS_MAX)
		printf("<p class=\"note\">and %zu more</p>", len - TOPIC_ITEMS_MAX);
	printf("</section>\n");
}

static void print_gaps(const struct summary *summary)
{
	auto_strv struct strv phrases = { 0 };

	summary_list_gaps(summary, &phrases);
	printf("<section><h2>Unrecorded</h2>");
	if (phrases.len == 0)
		html_element("p", "note", "nothing");
	for (size_t i = 0; i < phrases.len; i++)
		html_element("p", "gap", phrases.items[i]);
	printf("</section>\n");
}

static void fill_chart(struct chart *chart, const struct timeline *timeline)
{
	enum row_outcome outcome;

	for (uint64_t row = timeline->first; row < timeline->end; row++) {
		uint64_t time = page_row_classify(timeline_row(timeline, row), &outcome);

		chart->from_us = time < chart->from_us ? time : chart->from_us;
		chart->to_us = time > chart->to_us ? time : chart->to_us;
	}

	uint64_t column_us = (chart->to_us - chart->from_us) / CHART_COLUMNS + 1;

	for (uint64_t row = timeline->first; row < timeline->end; row++) {
		uint64_t time = page_row_classify(timeline_row(timeline, row), &outcome);
		struct column *column = &chart->columns[(time - chart->from_us) / column_us];

		column->counts[outcome]++;
		if (column->total++ == 0)
			column->first_row = row;
		if (column->total > chart->highest)
			chart->highest = column->total;
	}
}

static void print_column(const struct column *column, unsigned highest)
{
	if (column->total == 0) {
		printf("<span></span>");
		return;
	}
	printf("<a href=\"#row%" PRIu64 "\" title=\"%u\">", column->first_row, column->total);
	for (size_t i = 0; i < ROW_OUTCOME_COUNT; i++)
		if (column->counts[i] > 0)
			printf("<i class=\"%s\" style=\"height:%.1f%%\"></i>",
			       row_outcome_classes[i], 100.0 * column->counts[i] / highest);
	printf("</a>");
}

static void print_moment(uint64_t time_us)
{
	auto_buf struct buf text = { 0 };

	show_time(&text, (time_t)(time_us / 1000000));
	html_element("span", "note", text.data);
}

static void print_chart(const struct timeline *timeline)
{
	struct chart chart = { .from_us = UINT64_MAX };

	fill_chart(&chart, timeline);
	printf("<nav class=\"chart\">");
	for (size_t i = 0; i < CHART_COLUMNS; i++)
		print_column(&chart.columns[i], chart.highest);
	printf("</nav>\n<div class=\"axis\">");
	print_moment(chart.from_us);
	printf("<span><b class=\"ok\">succeeded</b> <b class=\"failed\">failed</b> "
	       "<b class=\"refused\">refused</b> <b class=\"other\">other</b></span>");
	print_moment(chart.to_us);
	printf("</div>\n");
}

void page_print(const struct summary *summary, const struct timeline *timeline)
{
	auto_buf struct buf period = { 0 };
	auto_buf struct buf commands = { 0 };

	summary_describe_period(summary, &period);
	summary_describe_commands(summary, &commands);
	printf("%s<h1>Commands: %s</h1>", page_head, commands.data);
	html_element("p", "note", period.data);
	printf("\n<div class=\"topics\">\n");
	for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
		print_topic(summary, topic);
	print_gaps(summary);
	printf("</div>\n<h2>Timeline</h2>\n");
	if (timeline->first > 0)
		printf("<p class=\"gap\">The first %" PRIu64
		       " entries are counted above, but do not "
		       "fit here. --until and --user narrow the report.</p>\n",
		       timeline->first);
	if (timeline->first < timeline->end)
		print_chart(timeline);
	for (uint64_t row = timeline->first; row < timeline->end; row++)
		page_row_print(timeline_row(timeline, row), row);
	printf("</body>\n</html>\n");
}
