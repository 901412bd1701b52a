#include "supervisor/records.h"

#include <unistd.h>

#include "container/container.h"
#include "verdict/tracing.h"

static const char *const ending_names[ENDING_COUNT] = {
	[ENDING_EXIT] = "exit",     [ENDING_SIGNAL] = "signal",   [ENDING_TIMEOUT] = "timeout",
	[ENDING_MEMORY] = "memory", [ENDING_HANG_UP] = "hang-up", [ENDING_STOPPED] = "stopped",
	[ENDING_FAILED] = "failed", [ENDING_LOST] = "lost",
};

static void add_request(json_t *record, const struct request *request)
{
	record_text(record, "command", request->line);
	if (request->args.len > 0)
		record_list(record, "args", &request->args);
	record_text(record, "origin", request->origin);
	record_text(record, "remote", request->remote[0] ? request->remote : NULL);
	record_text(record, "key", request->key[0] ? request->key : NULL);
	record_text(record, "session", request->session[0] ? request->session : NULL);
}

json_t *record_of_refusal(const struct request *request, const struct answer *answer)
{
	json_t *record = record_fields("refuse");

	add_request(record, request);
	record_text(record, "reason", answer->reason);
	record_number(record, "status", answer->status);
	return record;
}

static json_t *protections(const struct start_facts *facts)
{
	enum tracing tracing = tracing_of(facts->profile->rules);
	json_t *object = json_pack("{s:b,s:b,s:b}", "namespaces", true, "seccomp", true, "gate",
	                           tracing == TRACING_NEEDED || tracing == TRACING_ALWAYS);

	record_text(object, "apparmor", facts->apparmor);
	for (enum controller i = 0; i < CONTROLLER_COUNT; i++)
		record_text(object, controller_names[i],
		            container_limit_kind(facts->profile, facts->cgroup, i));
	return object;
}

json_t *record_of_start(const struct start_facts *facts)
{
	enum gate_mode mode = facts->profile->options->mode;
	json_t *record = record_fields("start");

	add_request(record, facts->request);
	if (facts->request->columns) {
		record_number(record, "columns", facts->request->columns);
		record_number(record, "rows", facts->request->rows);
	}
	record_text(record, "cwd", facts->cwd);
	record_text(record, "backend", backend_names[facts->profile->backend]);
	record_text(record, "image", facts->profile->image);
	record_text(record, "policy", facts->profile->digest);
	record_text(record, "mode", mode_names[mode]);
	record_set(record, "protections", protections(facts));
	return record;
}

static bool add_exec(json_t *record, const struct message *message)
{
	struct exec_report report;
	bool valid = exec_report_unpack(message, &report);

	record_number(record, "pid", report.pid);
	record_number(record, "ppid", report.ppid);
	record_text(record, "path", report.path);
	record_list(record, "argv", &report.argv);
	record_set(record, "allowed", json_boolean(report.allowed));
	record_set(record, "listed", json_boolean(report.listed));
	record_text(record, "rule", report.rule);
	if (report.approval[0])
		record_text(record, "approval", report.approval);
	if (report.unverified)
		record_set(record, "unverified", json_true());
	strv_free(&report.argv);
	return valid;
}

static bool add_exit(json_t *record, const struct message *message)
{
	struct exit_report report;
	bool valid = exit_report_unpack(message, &report);

	record_number(record, "pid", report.pid);
	record_number(record, "status", report.status);
	return valid;
}

static bool add_output(json_t *record, const struct message *message)
{
	struct output_report report;
	bool valid = output_report_unpack(message, &report);

	if (report.stream == STDIN_FILENO)
		record_text(record, "event", "input");
	else
		record_text(record, "stream", report.stream == STDOUT_FILENO ? "stdout" : "stderr");
	record_bytes(record, "data", report.data.data, report.data.len);
	return valid;
}

/* All that a runner can have written. It cannot choose other events. */
static const struct {
	enum message_type type;
	const char *event;
	bool (*add_fields)(json_t *record, const struct message *message);
} reports[] = {
	{ MESSAGE_EXEC, "exec", add_exec },
	{ MESSAGE_EXIT, "exit", add_exit },
	{ MESSAGE_OUTPUT, "output", add_output },
};

json_t *record_of_report(const struct message *message)
{
	for (size_t i = 0; i < ARRAY_LEN(reports); i++) {
		if (reports[i].type != message->type)
			continue;

		json_auto_t *record = record_fields(reports[i].event);

		return reports[i].add_fields(record, message) ? json_incref(record) : NULL;
	}
	return NULL;
}

json_t *record_of_end(const struct outcome *outcome)
{
	json_t *record = record_fields("end");

	record_number(record, "status", outcome->status);
	record_text(record, "why", ending_names[outcome->ending]);
	record_number(record, "cpu_ms", outcome->cpu_us / 1000);
	record_number(record, "peak_memory", outcome->peak_memory);
	record_number(record, "not_captured", outcome->not_captured);
	return record;
}
