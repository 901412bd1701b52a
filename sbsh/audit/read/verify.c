#include "audit/read/verify.h"

#include <inttypes.h>

#include "audit/record.h"
#include "base/text.h"

static int not_a_record(uint64_t line, struct error *err)
{
	return error_msg(err, "line %" PRIu64 " is not a whole record", line);
}

static int check_link(const struct verifier *verifier, const json_t *record, struct error *err)
{
	const char *prev = json_string_value(json_object_get(record, "prev"));
	uint64_t seq = record_seq(record);
	uint64_t line = verifier->line;

	if (verifier->records > 0 && seq != verifier->seq + 1)
		return error_msg(err,
		                 "line %" PRIu64 " has seq %" PRIu64 " after seq %" PRIu64
		                 ": records were removed, added or changed",
		                 line, seq, verifier->seq);
	/* A rotated log starts in the middle of the chain. */
	if (!verifier->hash[0] && seq == 1 && !streq(prev, CHAIN_FIRST_PREV))
		return error_msg(err, "line %" PRIu64 " was changed: nothing precedes seq 1", line);
	if (!verifier->hash[0] || streq(prev, verifier->hash))
		return 0;
	if (line == 1)
		return error_msg(err, "line 1 does not follow the last line of the file before");
	return error_msg(
		err, "line %" PRIu64 " was changed: its hash is not the `prev` of line %" PRIu64,
		line - 1, line);
}

static int count_record(struct verifier *verifier, const json_t *record, struct error *err)
{
	verifier->torn_lines += verifier->pending_torn;
	verifier->pending_torn = false;
	verifier->seq = record_seq(record);
	if (verifier->records++ == 0)
		verifier->first_seq = verifier->seq;
	if (verifier->seq == verifier->head.seq && !streq(verifier->hash, verifier->head.hash))
		return error_msg(err,
		                 "line %" PRIu64 " was changed: it is not what was last written",
		                 verifier->line);
	return 0;
}

int verify_line(struct verifier *verifier, const char *line, size_t len, struct error *err)
{
	json_auto_t *record = record_parse(line, len);

	verifier->line++;
	if (verifier->pending_torn && !json_is_true(json_object_get(record, CHAIN_TORN_KEY)))
		return not_a_record(verifier->line - 1, err);
	if (record && check_link(verifier, record, err) < 0)
		return -EINVAL;
	chain_hash(line, len, verifier->hash);
	if (record)
		return count_record(verifier, record, err);
	verifier->pending_torn = true;
	return 0;
}

int verify_finish(const struct verifier *verifier, struct error *err)
{
	if (verifier->pending_torn)
		return not_a_record(verifier->line, err);
	if (verifier->records > 0 && verifier->seq < verifier->head.seq)
		return error_msg(err,
		                 "cut short after line %" PRIu64 ": it ends at seq %" PRIu64
		                 ", but seq %" PRIu64 " was written",
		                 verifier->line, verifier->seq, verifier->head.seq);
	return 0;
}
