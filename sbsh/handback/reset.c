#include "handback/handback.h"
#include "handback/saved.h"

int handback_reset(const struct session_entry *session, const char *log_path, struct error *err)
{
	json_auto_t *drop = record_new("drop", NULL, NULL);
	json_auto_t *reset = record_new("reset", NULL, NULL);
	int was_recorded = session_reset(session, err);

	TRY(was_recorded);
	record_text(drop, "why", "reset");
	if (!was_recorded)
		TRY(saved_record(session, log_path, drop, err));
	return saved_record(session, log_path, reset, err);
}
