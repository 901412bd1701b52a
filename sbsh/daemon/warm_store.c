#include "daemon/warm_store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"

static struct warm_account *find(struct warm_store *store, uid_t uid)
{
	for (size_t i = 0; i < store->len; i++)
		if (store->accounts[i].uid == uid)
			return &store->accounts[i];
	return NULL;
}

static void discard(struct warm_store *store, const struct fd_list *fds)
{
	buf_add(&store->unwanted, fds->fds, fds->len * sizeof(int));
}

static void drop_views(struct warm_store *store, struct warm_account *account)
{
	while (account->view_count > 0)
		discard(store,
		        &(struct fd_list){ { account->views[--account->view_count].fd }, 1 });
}

static void drop(struct warm_store *store, struct warm_account *account)
{
	discard(store,
	        &(struct fd_list){ { account->cache.results_fd, account->cache.watch_fd }, 2 });
	drop_views(store, account);
	*account = store->accounts[--store->len];
}

static struct warm_account *find_first_to_expire(struct warm_store *store)
{
	struct warm_account *first = store->accounts;

	for (size_t i = 1; i < store->len; i++)
		if (store->accounts[i].until < first->until)
			first = &store->accounts[i];
	return first;
}

void warm_store_put_cache(struct warm_store *store, uid_t uid, const struct message *message,
                          struct fd_list fds)
{
	struct reader in = message_reader(message);
	struct warm_account account = { .uid = uid, .cache = { fds.fds[0], fds.fds[1] } };
	struct warm_account *old = find(store, uid);

	account.cache_id = reader_u64(&in);
	account.keep_ms = reader_u64(&in);
	account.until = clock_deadline(account.keep_ms);
	if (!reader_finish(&in) || fds.len != 2) {
		discard(store, &fds);
		return;
	}
	if (old)
		account.backoff = old->backoff;
	if (old || store->len == WARM_ACCOUNTS_MAX)
		drop(store, old ?: find_first_to_expire(store));
	store->accounts[store->len++] = account;
}

void warm_store_put_view(struct warm_store *store, uid_t uid, const struct message *message,
                         struct fd_list fds)
{
	struct warm_account *account = find(store, uid);
	struct kept_view view = { .fd = fds.fds[0] };

	if (message->body.len == sizeof(view.tag))
		memcpy(&view.tag, message->body.data, sizeof(view.tag));
	if (account && fds.len == 1 && view.tag.cache_id == account->cache_id &&
	    account->view_count < WARM_VIEWS_MAX)
		account->views[account->view_count++] = view;
	else
		discard(store, &fds);
}

bool warm_store_lend(struct warm_store *store, uid_t uid, struct hide_cache *ret_cache,
                     struct kept_view *ret_view)
{
	struct warm_account *account = find(store, uid);

	*ret_cache = account ? account->cache : HIDE_CACHE_NONE;
	*ret_view = account && account->view_count > 0 ? account->views[--account->view_count]
	                                               : (struct kept_view){ .fd = -1 };
	if (!account)
		return true;
	account->until = clock_deadline(account->keep_ms);
	return watch_backoff_use(&account->backoff, account->cache.watch_fd) ||
	       watch_backoff_allows(&account->backoff);
}

size_t warm_store_list_watches(const struct warm_store *store, struct pollfd *fds)
{
	for (size_t i = 0; i < store->len; i++) {
		const struct warm_account *account = &store->accounts[i];

		fds[i] = (struct pollfd){ account->view_count > 0 ? account->cache.watch_fd : -1,
			                  POLLIN, 0 };
	}
	return store->len;
}

void warm_store_drop_stale_views(struct warm_store *store, const struct pollfd *fds)
{
	for (size_t i = 0; i < store->len; i++)
		if (fds[i].revents)
			drop_views(store, &store->accounts[i]);
}

uint64_t warm_store_expire(struct warm_store *store, uint64_t deadline)
{
	uint64_t next = NO_DEADLINE;

	for (size_t i = store->len; i-- > 0;) {
		if (store->accounts[i].until <= deadline)
			drop(store, &store->accounts[i]);
		else
			next = MIN(next, store->accounts[i].until);
	}
	return next;
}

/* The child holds the descriptors until the parent has closed its own, and then the pipe. */
void warm_store_close_unwanted(struct warm_store *store)
{
	auto_buf struct buf unwanted = store->unwanted;
	size_t count = unwanted.len / sizeof(int);
	int ends[2] = { -1, -1 };

	store->unwanted = (struct buf){ 0 };
	if (count == 0)
		return;

	bool has_pipe = pipe2(ends, O_CLOEXEC) == 0;

	buf_add(&unwanted, ends, sizeof(ends));

	int *fds = (void *)unwanted.data;

	if (has_pipe && fork() == 0)
		_exit(fd_close_others(fds, count + 1) < 0 || read(ends[0], &(char){ 0 }, 1) < 0);
	for (size_t i = 0; i < count + ARRAY_LEN(ends); i++)
		fd_close(&fds[i]);
}
