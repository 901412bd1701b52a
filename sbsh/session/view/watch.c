#include "session/view/watch.h"

#include <search.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "container/hide/tree_watch.h"

#define EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB)
#define PATHS_MAX 65536

struct watched_dir {
	int descriptor;
	char path[];
};

static int compare_dirs(const void *one, const void *other)
{
	return *(const int *)one - *(const int *)other;
}

static void note_loss(struct watch *watch, bool is_lost)
{
	watch->overflowed |= is_lost;
	watch->lost_events |= is_lost;
}

struct watch watch_open(void)
{
	return (struct watch){ .fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC) };
}

/* From here on, each watch_drain() sets overflowed. */
static void watch_close(struct watch *watch)
{
	fd_close(&watch->fd);
	tdestroy(take_ptr(&watch->dirs), free);
	strv_free(&watch->paths);
	note_loss(watch, true);
}

static struct watched_dir *find_dir(const struct watch *watch, int descriptor)
{
	struct watched_dir **found = tfind(&descriptor, &watch->dirs, compare_dirs);

	return found ? *found : NULL;
}

static void forget_dir(struct watch *watch, int descriptor)
{
	auto_free struct watched_dir *dir = find_dir(watch, descriptor);

	if (dir)
		tdelete(dir, &watch->dirs, compare_dirs);
}

void watch_add(struct watch *watch, int dir_fd, const char *path)
{
	if (watch->fd < 0)
		return;

	int descriptor = inotify_add_local(watch->fd, dir_fd, EVENTS);

	if (descriptor < 0) {
		watch_close(watch);
		return;
	}

	/* A directory that has been moved keeps its descriptor. */
	struct watched_dir *dir = xmalloc(sizeof(*dir) + strlen(path) + 1);

	dir->descriptor = descriptor;
	memcpy(dir->path, path, strlen(path) + 1);
	forget_dir(watch, descriptor);
	if (!tsearch(dir, &watch->dirs, compare_dirs))
		out_of_memory();
}

static void note_path(struct watch *watch, const char *path)
{
	struct strv *paths = &watch->paths;

	if ((watch->overflowed && watch->lost_events) ||
	    (paths->len > 0 && streq(paths->items[paths->len - 1], path)))
		return;
	strv_add(paths, path);
	if (paths->len < PATHS_MAX)
		return;
	strv_sort_unique(paths);
	note_loss(watch, paths->len > PATHS_MAX / 2);
}

static void handle_event(struct watch *watch, const struct inotify_event *event,
                         watch_handler *on_new, void *context)
{
	const struct watched_dir *dir = find_dir(watch, event->wd);

	note_loss(watch, event->mask & (IN_Q_OVERFLOW | IN_UNMOUNT));
	if (event->mask & IN_IGNORED)
		forget_dir(watch, event->wd);
	else if (dir && event->len > 0) {
		auto_free char *path = xasprintf("%s/%s", dir->path, event->name);

		note_path(watch, path);
		if (on_new && event->mask & (IN_CREATE | IN_MOVED_TO))
			on_new(path, context);
	}
}

bool watch_drain(struct watch *watch, watch_handler *on_new, void *context)
{
	char events[16384] __attribute__((aligned(__alignof__(struct inotify_event))));
	bool has_any = watch->fd < 0;
	ssize_t len;

	note_loss(watch, watch->fd < 0);
	while (watch->fd >= 0 && (len = read(watch->fd, events, sizeof(events))) > 0) {
		has_any = true;
		for (const char *next = events; next < events + len;) {
			const struct inotify_event *event = (const void *)next;

			handle_event(watch, event, on_new, context);
			next += sizeof(*event) + event->len;
		}
	}
	return has_any;
}

/* A slash sorts first, so that what lies below a directory follows it directly. */
static int compare_paths(const void *one, const void *other)
{
	const unsigned char *a = *(unsigned char *const *)one;
	const unsigned char *b = *(unsigned char *const *)other;

	for (; *a && *a == *b; a++)
		b++;
	return (*a == '/' ? 1 : 2 * *a) - (*b == '/' ? 1 : 2 * *b);
}

void paths_keep_topmost(struct strv *paths)
{
	struct strv kept = { 0 };

	if (paths->len > 0)
		qsort(paths->items, paths->len, sizeof(*paths->items), compare_paths);
	for (size_t i = 0; i < paths->len; i++)
		if (kept.len == 0 || !path_below(paths->items[i], kept.items[kept.len - 1]))
			strv_add(&kept, paths->items[i]);
	strv_free(paths);
	*paths = kept;
}
