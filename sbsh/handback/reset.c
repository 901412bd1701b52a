#include "handback/handback.h"
#include "handback/saved.h"

int handback_reset(const struct session_entry *session, const char *log_path, struct error *err)
{
	json_auto_t *record = record_new("drop", NULL, NULL);
	int was_recorded = session_reset(session, err);

	TRY(was_recorded);
	record_text(record, "why", "reset");
	return was_recorded ? 0 : saved_record(session, log_path, record, err);
}
