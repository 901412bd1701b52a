/* sbshctl metrics: counters in Prometheus's text format. No label holds text of the agent's. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "audit/record.h"
#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/log/selection.h"
#include "ctl/report/summary.h"

/* Further accounts are counted together. */
#define ACCOUNTS_MAX 4096
#define OTHER_ACCOUNTS "user=\"(other)\""

static const char usage[] =
	"usage: sbshctl metrics [--log FILE] [--user NAME] [--host NAME] [FILE...]\n\n"
	"Prints counters for node_exporter's textfile collector. They count the log's\n"
	"current file, and so start again at 0 when it is rotated.\n";

enum counter {
	SUCCEEDED,
	FAILED,
	REFUSED,
	TIMED_OUT,
	OUT_OF_MEMORY,
	WALL_MS,
	CPU_MS,
	PROGRAMS_ALLOWED,
	PROGRAMS_REFUSED,
	CALLS_ALLOWED,
	CALLS_REFUSED,
	LOGINS_ALLOWED,
	LOGINS_REFUSED,
	FILES,
	ASKS,
	DECISIONS,
	DETACHED,
	COUNTER_COUNT,
};

/* A row without a name is a further series of the metric above it. */
static const struct series {
	const char *name;
	const char *help;
	const char *label;
	bool is_ms;
} series[COUNTER_COUNT] = {
	[SUCCEEDED] = { "commands", "Commands that have ended or were refused.",
	                ",outcome=\"succeeded\"", false },
	[FAILED] = { .label = ",outcome=\"failed\"" },
	[REFUSED] = { .label = ",outcome=\"refused\"" },
	[TIMED_OUT] = { "limits_reached", "Commands that ran into a limit.", ",limit=\"timeout\"",
	                false },
	[OUT_OF_MEMORY] = { .label = ",limit=\"memory\"" },
	[WALL_MS] = { "command_duration_seconds", "Time that commands took.", "", true },
	[CPU_MS] = { "command_cpu_seconds", "Processor time that commands took.", "", true },
	[PROGRAMS_ALLOWED] = { "programs", "Programs that commands asked for.",
	                       ",outcome=\"allowed\"", false },
	[PROGRAMS_REFUSED] = { .label = ",outcome=\"refused\"" },
	[CALLS_ALLOWED] = { "network_calls", "Requests and connections.", ",outcome=\"allowed\"",
	                    false },
	[CALLS_REFUSED] = { .label = ",outcome=\"refused\"" },
	[LOGINS_ALLOWED] = { "logins", "Logins that PAM has seen.", ",outcome=\"allowed\"", false },
	[LOGINS_REFUSED] = { .label = ",outcome=\"refused\"" },
	[FILES] = { "files_changed", "Files that commands changed.", "", false },
	[ASKS] = { "asks", "Requests that waited for a person.", "", false },
	[DECISIONS] = { "decisions", "Answers that people gave with sbshctl approve.", "", false },
	[DETACHED] = { "detached_commands", "Commands that left jobs running.", "", false },
};

static const struct {
	const char *name;
	enum counter allowed;
	enum counter refused;
} events[] = {
	{ "exec", PROGRAMS_ALLOWED, PROGRAMS_REFUSED },
	{ "http", CALLS_ALLOWED, CALLS_REFUSED },
	{ "connect", CALLS_ALLOWED, CALLS_REFUSED },
	{ "login", LOGINS_ALLOWED, LOGINS_REFUSED },
	{ "refuse", REFUSED, REFUSED },
	{ "ask", ASKS, ASKS },
	{ "approve", DECISIONS, DECISIONS },
	{ "detach", DETACHED, DETACHED },
};

struct metrics {
	json_t *indexes; /* Into accounts, by the labels. */
	struct account_counts {
		uint64_t counters[COUNTER_COUNT];
		uint64_t gaps[GAP_COUNT];
	} accounts[ACCOUNTS_MAX + 1];
};

static void add_label(struct buf *out, const char *name, const char *value)
{
	auto_buf struct buf visible = { 0 };

	text_add_visible(&visible, value, strlen(value));
	buf_printf(out, "%s%s=\"", out->len ? "," : "", name);
	for (const char *next = buf_str(&visible); *next; next++) {
		buf_add(out, "\\", *next == '"' || *next == '\\');
		buf_add_char(out, *next);
	}
	buf_add_char(out, '"');
}

static struct account_counts *counts_of(struct metrics *self, const struct entry *entry)
{
	auto_buf struct buf labels = { 0 };
	size_t len = json_object_size(self->indexes);

	add_label(&labels, "user", entry->user);
	if (entry->from_syslog)
		add_label(&labels, "host", entry->host);

	const char *key = len < ACCOUNTS_MAX || json_object_get(self->indexes, labels.data)
	                          ? labels.data
	                          : OTHER_ACCOUNTS;

	if (!json_object_get(self->indexes, key))
		record_number(self->indexes, key, len);
	return &self->accounts[field_number(self->indexes, key)];
}

static void count_end(uint64_t *counters, const json_t *record)
{
	counters[field_number(record, "status") ? FAILED : SUCCEEDED]++;
	counters[TIMED_OUT] += streq(field_text(record, "why"), "timeout");
	counters[OUT_OF_MEMORY] += streq(field_text(record, "why"), "memory");
	counters[WALL_MS] += field_number(record, "duration_ms");
	counters[CPU_MS] += field_number(record, "cpu_ms");
	counters[FILES] += field_number(record, "files");
}

static bool take(void *context, const struct entry *entry)
{
	if (!entry->user[0] || text_lists("output input exit", entry->event))
		return true;

	struct account_counts *counts = counts_of(context, entry);

	if (text_lists("start end refuse login", entry->event)) {
		json_auto_t *record = entry_parse(entry);

		if (!record)
			return false;
		gaps_add(counts->gaps, record);
		if (streq(entry->event, "end"))
			count_end(counts->counters, record);
	}
	for (size_t i = 0; i < ARRAY_LEN(events); i++)
		if (streq(events[i].name, entry->event))
			counts->counters[entry_is_refusal(entry) ? events[i].refused
			                                         : events[i].allowed]++;
	return true;
}

static void print_family(const char *name, const char *help)
{
	printf("# HELP sbsh_%s_total %s\n# TYPE sbsh_%s_total counter\n", name, help, name);
}

static void print_counters(const struct metrics *self)
{
	const char *name = "";
	const char *labels;
	json_t *index;

	for (size_t i = 0; i < COUNTER_COUNT; i++) {
		name = series[i].name ?: name;
		if (series[i].name)
			print_family(name, series[i].help);
		json_object_foreach(self->indexes, labels, index) {
			uint64_t value = self->accounts[json_integer_value(index)].counters[i];

			printf("sbsh_%s_total{%s%s} ", name, labels, series[i].label);
			if (series[i].is_ms)
				printf("%" PRIu64 ".%03" PRIu64 "\n", value / 1000, value % 1000);
			else
				printf("%" PRIu64 "\n", value);
		}
	}
}

static void print_gaps(const struct metrics *self)
{
	const char *labels;
	json_t *index;

	print_family("unrecorded", "What the log lacks, by the field of the records that says so.");
	json_object_foreach(self->indexes, labels, index)
		for (size_t i = 0; i < GAP_COUNT; i++)
			printf("sbsh_unrecorded_total{%s,field=\"%s\"} %" PRIu64 "\n", labels,
			       gaps[i].field, self->accounts[json_integer_value(index)].gaps[i]);
}

/*
 * Counted with its rotated files, a log would shrink whenever the oldest is deleted, and Prometheus
 * would take all that is left for new.
 */
static void keep_current_file(struct strv *paths, const char *log)
{
	bool was_just_rotated = paths->len > 1 && access(log, F_OK) < 0 && errno == ENOENT;

	strv_free(paths);
	if (!was_just_rotated)
		strv_add(paths, log);
}

static int run(struct log_flags *flags, struct error *err)
{
	auto_free struct metrics *self = xcalloc(1, sizeof(*self));
	json_auto_t *indexes = json_object();
	struct selection selection = { .flags = flags, .context = self, .take = take };
	auto_strv struct strv paths = { 0 };

	self->indexes = indexes;
	TRY(log_flags_files(flags, &paths, err));
	if (flags->operands.len == 0)
		keep_current_file(&paths, flags->log);

	int status = selection_read(&selection, &paths, err);

	if (status == 0) {
		print_counters(self);
		print_gaps(self);
	}
	return status;
}

int ctl_metrics(int argc, char **argv)
{
	return log_command_main(&(struct log_command){ usage, " log user host ", run }, argc, argv);
}
