#include "supervisor/rules_cache.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "wire/runner.h"

/* After a change of its groups, an account's supervisors compile for themselves for so long. */
#define KEEP_MS 60000
/* After this, another supervisor gets the task of one that has not filled its file. */
#define FILL_MS 1000

static int new_file(void)
{
	return memfd_create("sbsh-rules", MFD_CLOEXEC | MFD_ALLOW_SEALING);
}

static bool is_sealed(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);

	return seals >= 0 && (seals & CONFIG_SEALS) == CONFIG_SEALS;
}

static bool is_filled(int fd)
{
	struct stat st;

	return is_sealed(fd) && fstat(fd, &st) == 0 && st.st_size > 0;
}

/* The account's item, or else a new one, or else the oldest. */
static struct cached_rules *find_item(struct rules_cache *cache, uid_t uid)
{
	struct cached_rules *oldest = cache->items;

	FOR_EACH(item, cache->items + 0, cache->len) {
		if (item->uid == uid)
			return item;
		if (item->made_at_ms < oldest->made_at_ms)
			oldest = item;
	}
	if (cache->len == ARRAY_LEN(cache->items))
		return oldest;
	cache->items[cache->len] = (struct cached_rules){ .fd = -1 };
	return &cache->items[cache->len++];
}

int rules_cache_choose(struct rules_cache *cache, uid_t uid, uint64_t now_ms)
{
	struct cached_rules *item = find_item(cache, uid);
	uint64_t age_ms = now_ms - item->made_at_ms;

	if (item->fd >= 0 && item->uid == uid) {
		if (age_ms < KEEP_MS && is_filled(item->fd))
			return item->fd;
		if (age_ms < FILL_MS && !is_sealed(item->fd))
			return -1;
	}
	fd_close(&item->fd);
	*item = (struct cached_rules){ uid, new_file(), now_ms };
	return item->fd;
}

void rules_cache_clear(struct rules_cache *cache)
{
	while (cache->len > 0)
		fd_close(&cache->items[--cache->len].fd);
}

void rules_cache_seal(struct rules_cache *cache)
{
	if (cache && cache->own_fd >= 0 && fcntl(cache->own_fd, F_ADD_SEALS, CONFIG_SEALS) < 0)
		fd_close(&cache->own_fd);
}

static int copy_fd(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static bool fits_in_file(size_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) < 0 || size <= limit.rlim_cur;
}

int rules_cache_resolve(struct rules_cache *cache, const struct policy *policy,
                        const struct account *account, struct profile **ret_profile, int *ret_fd,
                        struct error *err)
{
	int own_fd = cache ? cache->own_fd : -1;
	bool fills = own_fd >= 0 && !is_sealed(own_fd);
	auto_profile struct profile *profile = NULL;
	auto_buf struct buf compiled = { 0 };
	auto_close int fd = -1;

	TRY(policy_resolve_compiled(policy, account, fills ? -1 : own_fd, &profile, &compiled,
	                            err));
	if (cache || fits_in_file(compiled.len)) {
		fd = fills || compiled.len == 0 ? copy_fd(own_fd) : new_file();
		if (fd < 0 ||
		    (compiled.len > 0 && (fd_write_all(fd, compiled.data, compiled.len) < 0 ||
		                          fcntl(fd, F_ADD_SEALS, CONFIG_SEALS) < 0)))
			return error_set(err, errno, "cannot store the rules");
	}
	*ret_profile = take_ptr(&profile);
	*ret_fd = take_fd(&fd);
	return 0;
}
