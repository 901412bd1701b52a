#include "runner/pump.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"

#define COPY_BYTES (64UL * 1024)
#define PREVIEW_BYTES 4096
#define PAUSE_US 50000
#define LINE_FIRST_PAUSE_US 100
#define BULK_AFTER_BYTES (1024UL * 1024)
#define BULK_PIPE_BYTES (512 * 1024)
#define GATHER_US 100
#define STANDBY_COUNT 2
#define STACK_BYTES (256UL * 1024)

static short wait_for(int fd, short events, int timeout_ms)
{
	struct pollfd wanted = { .fd = fd, .events = events };

	TEMP_FAILURE_RETRY(poll(&wanted, 1, timeout_ms));
	return wanted.revents;
}

/* 0 at the end of the stream, whatever form that takes. */
static size_t read_some(int fd, char *data, size_t size)
{
	for (;;) {
		ssize_t got = read(fd, data, size);

		if (got >= 0 || (errno != EAGAIN && errno != EINTR))
			return got < 0 ? 0 : (size_t)got;
		wait_for(fd, POLLIN, -1);
	}
}

static ssize_t peek_pipe(int fd, char *data, size_t size)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;

	ssize_t got = tee(fd, ends[1], size, SPLICE_F_NONBLOCK);

	close(ends[1]);
	if (got > 0)
		got = read(ends[0], data, size);
	close(ends[0]);
	return got;
}

/* Reads the next bytes of a file, a stream socket or a pipe, and leaves them there. */
static ssize_t peek(int fd, char *data, size_t size)
{
	off_t offset = lseek(fd, 0, SEEK_CUR);
	int type = 0;

	if (offset >= 0)
		return pread(fd, data, size, offset);
	if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) == 0)
		return type == SOCK_STREAM ? recv(fd, data, size, MSG_PEEK | MSG_DONTWAIT) : -1;
	return peek_pipe(fd, data, size);
}

/* Puts the caller's next bytes into the pipe, and leaves them where they are too. */
static ssize_t preview(const struct input_pump *pump)
{
	char data[PREVIEW_BYTES];
	ssize_t got = peek(pump->from, data, sizeof(data));

	return got <= 0 ? got : input_log_write(pump->log, data, (size_t)got);
}

/* Takes from the caller as much of the preview as the command has read. */
static void take_what_was_read(struct input_pump *pump)
{
	char data[PREVIEW_BYTES];
	int unread = 0;

	if (pump->previewed > 0 && ioctl(pump->to, FIONREAD, &unread) == 0 &&
	    (size_t)unread < pump->previewed && wait_for(pump->from, POLLIN, 0))
		read_some(pump->from, data, pump->previewed - (size_t)unread);
	pump->previewed = 0;
}

/* False once the line has returned. */
static bool await_input(const struct input_pump *pump)
{
	struct pollfd fds[] = { { pump->from, POLLIN, 0 }, { pump->stop_fd, POLLIN, 0 } };

	TEMP_FAILURE_RETRY(poll(fds, ARRAY_LEN(fds), -1));
	return !fds[1].revents;
}

/*
 * A command that ignores its input must leave it alone, as within `while read`. A pipe of one page
 * turns writable only when it is empty, which tells that the command is reading.
 */
static bool await_reader(struct input_pump *pump)
{
	int size = fcntl(pump->to, F_GETPIPE_SZ);

	if (size < 0 || fcntl(pump->to, F_SETPIPE_SZ, PREVIEW_BYTES) < 0)
		return true;
	if (!await_input(pump))
		return false;
	pthread_mutex_lock(&pump->lock);

	ssize_t previewed = preview(pump);

	pump->previewed = previewed > 0 ? (size_t)previewed : 0;
	pthread_mutex_unlock(&pump->lock);

	bool reading = !(wait_for(pump->to, POLLOUT, -1) & POLLERR);

	pthread_mutex_lock(&pump->lock);
	take_what_was_read(pump);
	pthread_mutex_unlock(&pump->lock);
	fcntl(pump->to, F_SETPIPE_SZ, size);
	return reading;
}

/* A terminal with EXTPROC keeps no lines apart, and sees an end of file only if it comes alone. */
static void await_line_read(const struct input_pump *pump)
{
	for (useconds_t pause = LINE_FIRST_PAUSE_US;
	     pump->log->outer_terminal >= 0 && pump->end_of_file >= 0 &&
	     terminal_has_unread(pump->to);
	     pause = MIN(pause * 2, PAUSE_US))
		usleep(pause);
}

/* A terminal is awaited in poll(), since a read that has begun could not be called off. */
static size_t read_input(const struct input_pump *pump, char *data, size_t size)
{
	while (pump->end_of_file >= 0 || pump->stop_fd >= 0) {
		if (!await_input(pump))
			return 0;
		if (!pump->paused || pump->end_of_file < 0)
			break;
		usleep(PAUSE_US);
	}
	return read_some(pump->from, data, size);
}

static bool write_input(const struct input_pump *pump, const char *data, size_t len)
{
	for (size_t at = 0; at < len;) {
		ssize_t sent = input_log_write(pump->log, data + at, len - at);

		if (sent >= 0)
			at += (size_t)sent;
		else if (errno != EAGAIN || wait_for(pump->to, POLLOUT, -1) != POLLOUT)
			return false;
	}
	return true;
}

static void *pump_input(void *argument)
{
	struct input_pump *pump = argument;
	auto_free char *data = xmalloc(COPY_BYTES);
	size_t len = 0;

	if (await_reader(pump))
		while ((len = read_input(pump, data, COPY_BYTES)) > 0 &&
		       write_input(pump, data, len))
			await_line_read(pump);
	if (pump->end_of_file < 0)
		input_log_close_pipe(pump->log);
	else
		(void)fd_write_all(pump->to, &(char){ (char)pump->end_of_file }, 1);
	return NULL;
}

void input_pump_finish(struct input_pump *pump)
{
	pthread_mutex_lock(&pump->lock);
	take_what_was_read(pump);
}

void input_pump_detach(struct input_pump *pump)
{
	eventfd_write(pump->stop_fd, 1);
	pthread_mutex_unlock(&pump->lock);
}

/* A pump that waited at the pipe would be woken for each of the command's writes. */
static void let_output_gather(const struct output_pump *pump)
{
	int waiting;

	if (pump->is_bulk && ioctl(pump->from, FIONREAD, &waiting) == 0 &&
	    (size_t)waiting < COPY_BYTES)
		usleep(GATHER_US);
}

/* Once a stream has proved long, larger pipes let both ends go on while the pump rests. */
static void note_volume(struct output_pump *pump, size_t len)
{
	bool was_short = pump->total < BULK_AFTER_BYTES;

	pump->total += len;
	if (!was_short || pump->total < BULK_AFTER_BYTES)
		return;
	pump->is_bulk = fcntl(pump->from, F_SETPIPE_SZ, BULK_PIPE_BYTES) > 0;

	int size = fcntl(pump->to, F_GETPIPE_SZ);

	if (size > 0 && size < BULK_PIPE_BYTES)
		(void)fcntl(pump->to, F_SETPIPE_SZ, BULK_PIPE_BYTES);
}

/*
 * Moves pages from pipe to pipe for as long as that works. Into a socket, splice() would wait with
 * the command's pipe locked, and a writer could then not even be killed.
 */
static void splice_through(struct output_pump *pump)
{
	ssize_t moved;

	if (fcntl(pump->to, F_GETPIPE_SZ) < 0)
		return;
	while ((moved = splice(pump->from, NULL, pump->to, NULL, INT32_MAX, 0)) > 0) {
		capture_skip(pump->capture, (size_t)moved);
		note_volume(pump, (size_t)moved);
		let_output_gather(pump);
	}
}

static size_t read_output(struct output_pump *pump, char *data, size_t size)
{
	if (pump->is_tracked) {
		pump->is_busy = false;
		wait_for(pump->from, POLLIN, -1);
		pump->is_busy = true;
	}
	return read_some(pump->from, data, size);
}

/* The margin is for a piece in the pump's hands, and for what a terminal holds beyond its count. */
void output_pump_mark(struct output_pump *pump)
{
	int unread = 0;

	if (pump->is_tracked && !pump->has_ended)
		ioctl(pump->from, FIONREAD, &unread);
	pump->mark = pump->total + (uint64_t)unread + 3 * COPY_BYTES;
}

/* The mark serves where a job keeps the pump from ever being idle. */
bool output_pump_has_caught_up(const struct output_pump *pump)
{
	return !pump->is_tracked || pump->has_ended || pump->total >= pump->mark ||
	       (!(wait_for(pump->from, POLLIN, 0) & POLLIN) && !pump->is_busy);
}

/* A piece that was under way when the line returned is the job's first output. */
static int deliver(struct output_pump *pump, const char *data, size_t len)
{
	int result = pump->is_detached ? -EBADF : fd_write_all(pump->to, data, len);

	if (result == 0 || !pump->is_detached)
		return result;
	capture_keep_for_job(pump->capture, (struct bytes){ data, len });
	return 0;
}

static void *pump_output(void *argument)
{
	struct output_pump *pump = argument;
	auto_free char *data =
		xmalloc(COPY_BYTES); /* On the stack, each of its pages would be probed. */
	int result = 0;
	size_t len;

	while (result == 0 && (len = read_output(pump, data, COPY_BYTES)) > 0) {
		bool has_room = capture_add(pump->capture, pump->stream, data, len);

		if (pump->screen)
			screen_scan(pump->screen, data, len);
		result = deliver(pump, data, len);
		note_volume(pump, len);
		if (result == 0 && !has_room && !pump->is_tracked)
			splice_through(pump);
		let_output_gather(pump);
	}
	if (result < 0 && !(wait_for(pump->to, 0, 0) & (POLLERR | POLLHUP)) && result != -EPIPE)
		pump->write_error = -result;
	pump->has_ended = true;
	close(pump->from);
	eventfd_write(pump->done_fd, 1);
	return NULL;
}

static int create_thread(void *(*work)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

	int result = pthread_create(&thread, &attributes, work, argument);

	pthread_attr_destroy(&attributes);
	return -result;
}

/* A thread that waits for its work. */
struct standby {
	sem_t called;
	void *(*work)(void *);
	void *argument;
};

static struct standby standbys[STANDBY_COUNT];
static size_t standby_count;

static void *stand_by(void *argument)
{
	struct standby *self = argument;

	TEMP_FAILURE_RETRY(sem_wait(&self->called));
	self->work(self->argument);
	/* It ends with the runner, after the caller has its status. */
	TEMP_FAILURE_RETRY(sem_wait(&self->called));
	return NULL;
}

void pumps_prepare(void)
{
	mallopt(M_ARENA_MAX, 1); /* A heap for each thread takes longer to map than it saves. */
	while (standby_count < STANDBY_COUNT &&
	       sem_init(&standbys[standby_count].called, 0, 0) == 0 &&
	       create_thread(stand_by, &standbys[standby_count]) == 0)
		standby_count++;
}

static int start_thread(void *(*work)(void *), void *argument)
{
	if (standby_count == 0)
		return create_thread(work, argument);

	struct standby *standby = &standbys[--standby_count];

	standby->work = work;
	standby->argument = argument;
	return sem_post(&standby->called) < 0 ? -errno : 0;
}

int input_pump_start(struct input_pump *pump)
{
	return start_thread(pump_input, pump);
}

int output_pump_start(struct output_pump *pump)
{
	return start_thread(pump_output, pump);
}
