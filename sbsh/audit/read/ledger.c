#include "audit/read/ledger.h"

#include <inttypes.h>
#include <stdio.h>

#include "audit/chain.h"
#include "audit/record.h"
#include "base/text.h"

static bool read_digest(const char *hex, uint8_t ret_digest[LEDGER_DIGEST_BYTES])
{
	if (strspn(hex, "0123456789abcdef") != CHAIN_HASH_SIZE - 1)
		return false;
	for (size_t i = 0; i < LEDGER_DIGEST_BYTES; i++)
		ret_digest[i] =
			(uint8_t)strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	return true;
}

static void hash_entry(const struct entry *entry, uint8_t ret_digest[LEDGER_DIGEST_BYTES])
{
	char hex[CHAIN_HASH_SIZE];

	chain_hash(entry->text.data, entry->text.len, hex);
	read_digest(hex, ret_digest);
}

static bool same_digest(const uint8_t *a, const uint8_t *b)
{
	return memcmp(a, b, LEDGER_DIGEST_BYTES) == 0;
}

static struct ledger_chain *find_or_add(struct ledger *ledger, const struct entry *entry)
{
	char key[ENTRY_WORD_SIZE];

	snprintf(key, sizeof(key), "%" PRIx64, entry_chain_key(entry));
	if (!ledger->places)
		ledger->places = json_object();
	if (json_object_get(ledger->places, key))
		return &ledger->chains[field_number(ledger->places, key)];
	record_number(ledger->places, key, ledger->len);
	ledger->chains = xreallocarray(ledger->chains, ledger->len + 1, sizeof(*ledger->chains));
	ledger->chains[ledger->len] = (struct ledger_chain){ .host = xstrdup(entry->host),
		                                             .name = xstrdup(entry->chain) };
	return &ledger->chains[ledger->len++];
}

bool ledger_add(struct ledger *ledger, const struct entry *entry)
{
	json_auto_t *record = record_parse(entry->text.data, entry->text.len);
	struct chain_link chain_link = { .seq = record_seq(record),
		                         .line = entry->number,
		                         .path = entry->path };

	if (!record || !read_digest(field_text(record, "prev"), chain_link.prev))
		return false;
	hash_entry(entry, chain_link.hash);
	chain_link.after_torn_line = json_is_true(json_object_get(record, CHAIN_TORN_KEY));

	struct ledger_chain *chain = find_or_add(ledger, entry);

	if (chain->len == chain->capacity) {
		chain->capacity += chain->capacity / 2 + 1;
		chain->links = xreallocarray(chain->links, chain->capacity, sizeof(chain_link));
	}
	chain->links[chain->len++] = chain_link;
	return true;
}

static int compare_links(const void *left, const void *right)
{
	const struct chain_link *a = left;
	const struct chain_link *b = right;

	if (a->seq != b->seq)
		return a->seq < b->seq ? -1 : 1;
	return (a->line > b->line) - (a->line < b->line);
}

static int compare_chains(const void *left, const void *right)
{
	const struct ledger_chain *a = left;
	const struct ledger_chain *b = right;

	return strcmp(a->host, b->host) ?: strcmp(a->name, b->name);
}

static void sort_unique(struct ledger_chain *chain)
{
	size_t kept = 1;

	qsort(chain->links, chain->len, sizeof(*chain->links), compare_links);
	for (size_t i = 1; i < chain->len; i++)
		if (!same_digest(chain->links[i].hash, chain->links[kept - 1].hash))
			chain->links[kept++] = chain->links[i];
	chain->len = kept;
}

void ledger_close(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->len; i++)
		sort_unique(&ledger->chains[i]);
	if (ledger->len > 0)
		qsort(ledger->chains, ledger->len, sizeof(*ledger->chains), compare_chains);
}

void ledger_free(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->len; i++) {
		free(ledger->chains[i].host);
		free(ledger->chains[i].name);
		free(ledger->chains[i].links);
	}
	free(ledger->chains);
	json_decref(ledger->places);
}

static int conflict(const struct chain_link *a, const struct chain_link *b, struct error *err)
{
	return error_msg(err,
	                 "seq %" PRIu64 " is two different records, at %s:%" PRIu64
	                 " and %s:%" PRIu64 ": the log was begun again, or one is forged",
	                 a->seq, a->path, a->line, b->path, b->line);
}

int ledger_check(const struct ledger_chain *chain, struct error *err)
{
	for (size_t i = 1; i < chain->len; i++) {
		const struct chain_link *before = &chain->links[i - 1];
		const struct chain_link *chain_link = &chain->links[i];

		if (chain_link->seq == before->seq)
			return conflict(before, chain_link, err);
		if (i + 1 < chain->len && chain_link->seq == chain_link[1].seq)
			return conflict(chain_link, chain_link + 1, err);
		if (chain_link->seq != before->seq + 1)
			return error_msg(err,
			                 "seq %" PRIu64 " to %" PRIu64 " missing before %s:%" PRIu64
			                 ": lost on the way, or removed",
			                 before->seq + 1, chain_link->seq - 1, chain_link->path,
			                 chain_link->line);
		/* A torn line has its place in the chain, but never went to syslog. */
		if (!chain_link->after_torn_line && !same_digest(chain_link->prev, before->hash))
			return error_msg(err,
			                 "seq %" PRIu64 " at %s:%" PRIu64
			                 " was changed: its hash is not the next record's `prev`",
			                 before->seq, before->path, before->line);
	}
	return 0;
}

/* Syslog may know the host by another name, so that only decides among chains of one name. */
static struct ledger_chain *find_copy(const struct ledger *ledger, const struct entry *entry)
{
	struct ledger_chain *found = NULL;

	if (ledger->compared && streq(ledger->compared->name, entry->chain))
		return ledger->compared;
	for (size_t i = 0; i < ledger->len; i++) {
		struct ledger_chain *chain = &ledger->chains[i];

		if (streq(chain->name, entry->chain) &&
		    (!found || entry_is_from(entry, chain->host)))
			found = chain;
	}
	return found;
}

/* The place of the first link that has at least this seq. */
static size_t find_seq(const struct ledger_chain *chain, uint64_t seq)
{
	size_t low = 0;

	for (size_t high = chain->len; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (chain->links[middle].seq < seq)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int ledger_compare(struct ledger *ledger, const struct entry *entry, struct error *err)
{
	struct ledger_chain *chain = ledger->compared = find_copy(ledger, entry);
	uint8_t hash[LEDGER_DIGEST_BYTES] = { 0 };

	ledger->unconfirmed++;
	if (!chain)
		return 0;
	chain->compared_seq = entry->seq;

	size_t at = find_seq(chain, entry->seq);

	if (at == chain->len || chain->links[at].seq != entry->seq)
		return 0;

	const struct chain_link *chain_link = &chain->links[at];

	/* Whoever rewrites a log can send the new records to syslog too. */
	if (at + 1 < chain->len && chain_link[1].seq == chain_link->seq)
		return conflict(chain_link, chain_link + 1, err);
	hash_entry(entry, hash);
	if (!same_digest(hash, chain_link->hash))
		return error_msg(err,
		                 "line %" PRIu64 " was rewritten: seq %" PRIu64
		                 " differs from its copy at %s:%" PRIu64,
		                 entry->number, chain_link->seq, chain_link->path,
		                 chain_link->line);
	ledger->matched++;
	ledger->unconfirmed = 0;
	return 0;
}

int ledger_compare_end(const struct ledger *ledger, struct error *err)
{
	for (size_t i = 0; i < ledger->len; i++) {
		const struct ledger_chain *chain = &ledger->chains[i];
		const struct chain_link *last = &chain->links[chain->len - 1];

		if (chain->compared_seq > 0 && chain->compared_seq < last->seq)
			return error_msg(err,
			                 "cut short: it ends at seq %" PRIu64
			                 ", but the copy has seq %" PRIu64 " at %s:%" PRIu64,
			                 chain->compared_seq, last->seq, last->path, last->line);
	}
	if (ledger->matched == 0)
		return error_msg(err, "none of its records is in the copy: it was emptied or "
		                      "replaced, or its host does not forward them");
	return 0;
}
