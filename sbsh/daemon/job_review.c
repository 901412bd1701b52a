#include "daemon/job_review.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "daemon/admit.h"
#include "policy/terms.h"
#include "wire/messages.h"

#define REVIEW_PERIOD_MS 2000
#define REVIEW_PATIENCE_SECONDS 60

static int list_terms(const struct engine *engine, uid_t uid, struct policy_terms *terms,
                      struct error *err)
{
	auto_account struct account account = { 0 };

	TRY(admit_look_up(uid, &account, err));
	return policy_list_terms(engine->policy, &account, terms, err);
}

static void review_account(struct children *children, const struct engine *engine, uid_t uid)
{
	auto_policy_terms struct policy_terms terms = { 0 };
	auto_buf struct buf body = { 0 };
	struct error err;

	pack_str(&body, list_terms(engine, uid, &terms, &err) < 0 ? err.text : "");
	pack_strv(&body, &terms.grants);
	pack_strv(&body, &terms.restrictions);
	FOR_EACH(at, children->items, children->len) {
		if (at->caller != uid || at->review.fd < 0)
			continue;
		(void)channel_send(&at->review, MESSAGE_REVIEW, &body, NULL);
		channel_close(&at->review);
	}
}

/* The name service may hang, so this is a process of its own. */
static _Noreturn void be_reviewer(struct children *children, const struct engine *engine)
{
	auto_free int *keep = xcalloc(children->len, sizeof(*keep));

	for (size_t i = 0; i < children->len; i++)
		keep[i] = children->items[i].review.fd;
	if (fd_close_others(keep, children->len) < 0)
		_exit(STATUS_FAILED);
	alarm(REVIEW_PATIENCE_SECONDS);
	for (size_t i = 0; i < children->len; i++)
		if (children->items[i].review.fd >= 0)
			review_account(children, engine, children->items[i].caller);
	_exit(0);
}

static bool has_job(const struct children *children)
{
	for (size_t i = 0; i < children->len; i++)
		if (children->items[i].review.fd >= 0)
			return true;
	return false;
}

int job_review_advance(struct children *children, const struct engine *engine)
{
	if (!has_job(children))
		return -1;
	if (clock_ms_until(children->next_review) == 0) {
		children->next_review = clock_deadline(REVIEW_PERIOD_MS);
		if (fork() == 0)
			be_reviewer(children, engine);
	}
	return clock_ms_until(children->next_review);
}
