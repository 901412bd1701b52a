#include "daemon/children.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "daemon/admit.h"
#include "wire/session_tag.h"

/* Long, since on an overloaded host even a look-up in /etc can take ten. */
#define LOOK_UP_PATIENCE_SECONDS 60

#define RUSH_MS 50

static bool is_systemd_service(void)
{
	auto_free char *own_pid = xasprintf("%d", getpid());

	return streq(getenv("SYSTEMD_EXEC_PID") ?: "", own_pid);
}

struct children children_new(void)
{
	long processors = sysconf(_SC_NPROCESSORS_ONLN);

	return (struct children){ .rush_size = 2 * (size_t)(processors > 2 ? processors : 2) + 1,
		                  .dies_with = is_systemd_service() ? getpid() : 0,
		                  .caches_fd = -1,
		                  .publish_fd = -1 };
}

static void die_with(pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(STATUS_FAILED);
}

static pid_t fork_keeping(struct children *children, uid_t caller, const int *keep, size_t count)
{
	pid_t pid = fork();

	if (pid == 0 && children->dies_with)
		die_with(children->dies_with);
	if (pid == 0 && fd_close_others(keep, count) < 0)
		_exit(STATUS_FAILED);
	if (pid == 0)
		account_bound_waits(LOOK_UP_PATIENCE_SECONDS);
	/* It never shrinks, which would leave the heap full of holes. */
	if (pid > 0 && children->len == children->room) {
		children->room = 2 * children->room + 16;
		children->items =
			xreallocarray(children->items, children->room, sizeof(*children->items));
	}
	if (pid > 0) {
		children->items[children->len++] = (struct child){ .pid = pid,
			                                           .caller = caller,
			                                           .parked = channel_of(-1),
			                                           .review = channel_of(-1) };
	}
	return pid;
}

pid_t children_fork(struct children *children, const struct engine *engine, uid_t caller,
                    int keep_fd)
{
	const int keep[] = { keep_fd, engine->park_request_fd, engine->root_fd };

	return fork_keeping(children, caller, keep, ARRAY_LEN(keep));
}

pid_t children_fork_supervisor(struct children *children, const struct engine *engine, uid_t caller,
                               int keep_fd)
{
	int rules_fd = rules_cache_choose(engine->rules_cache, caller, clock_us() / 1000);
	struct hide_cache cache;
	struct kept_view view;
	int publish_fd =
		warm_store_lend(&children->warm, caller, &cache, &view) ? children->publish_fd : -1;
	const int keep[] = { keep_fd,         engine->park_request_fd,
		             engine->root_fd, cache.results_fd,
		             cache.watch_fd,  view.fd,
		             publish_fd,      rules_fd };
	pid_t pid = fork_keeping(children, caller, keep, ARRAY_LEN(keep));

	if (pid == 0) {
		warm_inherit(cache, view, publish_fd);
		engine->rules_cache->own_fd = rules_fd;
	} else {
		fd_close(&view.fd);
	}
	return pid;
}

static struct child *find(const struct children *children, pid_t pid)
{
	for (size_t i = 0; i < children->len; i++)
		if (children->items[i].pid == pid)
			return &children->items[i];
	return NULL;
}

void children_forget(struct children *children, pid_t pid)
{
	struct child *child = find(children, pid);

	if (!child)
		return;
	channel_close(&child->parked);
	channel_close(&child->review);
	children->len--;
	memmove(child, child + 1,
	        (size_t)(children->items + children->len - child) * sizeof(*child));
}

size_t children_of(const struct children *children, uid_t caller)
{
	size_t count = 0;

	for (size_t i = 0; i < children->len; i++)
		count += children->items[i].caller == caller && children->items[i].parked.fd < 0;
	return count;
}

static bool is_parked_for(const struct child *child, uid_t caller)
{
	return child->parked.fd >= 0 && child->caller == caller;
}

/* An account's first container for a session takes the place of its oldest for another. */
static bool make_room(struct children *children, const struct park_request *park_request,
                      uint32_t session_tag)
{
	struct child *oldest = NULL;
	bool session_has_one = false;
	size_t all = 0;
	size_t own = 0;

	for (size_t i = 0; i < children->len; i++) {
		struct child *child = &children->items[i];

		all += child->parked.fd >= 0;
		if (!is_parked_for(child, park_request->uid))
			continue;
		own++;
		oldest = oldest ?: child;
		session_has_one |= child->session_tag == session_tag;
	}
	/* In a rush no processor is free to work ahead, and parking takes a sixth more work. */
	if (clock_ms_until(children->rush_until) > 0 && children->len - all > children->rush_size)
		return false;
	if (all < PARKED_MAX && own < park_request->parked_max)
		return true;
	if (!oldest || session_has_one)
		return false;
	channel_close(&oldest->parked);
	return true;
}

static void park(struct children *children, const struct engine *engine,
                 const struct park_request *park_request)
{
	auto_channel struct channel outer = channel_of(-1);
	auto_channel struct channel inner = channel_of(-1);
	uint32_t session_tag =
		park_request->keeps_files ? session_tag_of(park_request->session) : SESSION_TAG_ANY;

	if (!make_room(children, park_request, session_tag) || channel_pair(&outer, &inner) < 0)
		return;

	pid_t pid = children_fork_supervisor(children, engine, park_request->uid, inner.fd);

	if (pid == 0) {
		admit_ahead(engine, park_request, &inner);
		_exit(0);
	}
	if (pid > 0) {
		children->items[children->len - 1].parked.fd = take_fd(&outer.fd);
		children->items[children->len - 1].session_tag = session_tag;
	}
}

/* Of the next packet, by the kernel's word. -1 if there is none. */
static pid_t peek_sender(int fd)
{
	union {
		struct cmsghdr part;
		char bytes[CMSG_SPACE(sizeof(struct ucred))];
	} control = { .bytes = { 0 } };
	struct msghdr msg = { .msg_control = &control, .msg_controllen = sizeof(control) };
	struct ucred sender;

	if (recvmsg(fd, &msg, MSG_PEEK | MSG_DONTWAIT) < 0 ||
	    control.part.cmsg_type != SCM_CREDENTIALS)
		return -1;
	memcpy(&sender, CMSG_DATA(&control.part), sizeof(sender));
	return sender.pid;
}

/* Each packet is read by itself, so that none can pass for part of another sender's. */
void children_hear(struct children *children, const struct engine *engine, int park_requests_fd)
{
	for (pid_t sender; (sender = peek_sender(park_requests_fd)) >= 0;) {
		struct child *child = find(children, sender);
		auto_channel struct channel packet = channel_of(park_requests_fd);
		struct park_request park_request = { .uid = child ? child->caller : NO_CALLER };
		struct message message;
		bool is_whole = channel_fill(&packet) == 0 && channel_next(&packet, &message) > 0;

		packet.fd = -1;
		if (!is_whole || !child)
			continue;
		if (park_requests_fd == children->caches_fd) {
			warm_store_put_cache(&children->warm, child->caller, &message,
			                     channel_take_fds(&packet, &message));
		} else if (message.type == MESSAGE_VIEW) {
			warm_store_put_view(&children->warm, child->caller, &message,
			                    channel_take_fds(&packet, &message));
		} else if (message.type == MESSAGE_READY) {
			child->is_ready = true;
		} else if (message.type == MESSAGE_DETACHED) {
			if (message.fd_count == 1 && child->review.fd < 0)
				child->review =
					channel_of(channel_take_fds(&packet, &message).fds[0]);
			children->next_review = 0;
		} else if (!child->has_asked_to_park &&
		           park_request_unpack(&message, &park_request)) {
			child->has_asked_to_park = true;
			park(children, engine, &park_request);
		}
	}
}

/* The newest is the least likely to be stale, and those that are not needed grow old and leave. */
bool children_hand_over(struct children *children, uid_t caller, int client_fd)
{
	uint32_t session_tag = session_tag_of_peer(client_fd);

	children->rush_until = clock_deadline(RUSH_MS);
	for (size_t i = children->len; i-- > 0;) {
		struct child *child = &children->items[i];

		if (!is_parked_for(child, caller) || !child->is_ready ||
		    (child->session_tag != SESSION_TAG_ANY && child->session_tag != session_tag))
			continue;

		int result = channel_send(&child->parked, MESSAGE_CLIENT, NULL,
		                          &(struct fd_list){ { client_fd }, 1 });

		channel_close(&child->parked);
		if (result == 0)
			return true;
	}
	return false;
}

void children_drain(struct children *children)
{
	for (size_t i = 0; i < children->len; i++)
		channel_close(&children->items[i].parked);
	warm_store_expire(&children->warm, NO_DEADLINE);
}
