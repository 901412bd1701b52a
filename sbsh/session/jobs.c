/* The commands whose line has returned and whose container goes on; `sbsh jobs` and `sbsh kill`. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/session.h"
#include "sessions/directory.h"
#include "wire/job_output.h"

#define ENDED_JOBS_KEPT 16
#define LINE_BYTES_SHOWN 200
#define US_PER_SECOND 1000000

static struct background_job *find(const struct jobs *jobs, uint32_t id)
{
	for (size_t i = 0; i < jobs->len; i++)
		if (jobs->items[i].id == id)
			return &jobs->items[i];
	return NULL;
}

size_t jobs_count_running(const struct session *self)
{
	size_t count = 0;

	for (size_t i = 0; i < self->jobs.len; i++)
		count += !self->jobs.items[i].ending;
	return count;
}

static void publish_count(const struct session *self)
{
	auto_free char *count = xasprintf("%zu", jobs_count_running(self));

	session_dir_put(self->fds[SESSION_DIR_FD], SESSION_JOBS, count, strlen(count));
}

static char *shorten(const char *line)
{
	size_t len = text_whole_chars(line, strnlen(line, LINE_BYTES_SHOWN));
	struct buf shown = { 0 };

	text_add_visible(&shown, line, len);
	buf_add_str(&shown, line[len] ? "..." : "");
	return buf_take(&shown);
}

uint32_t jobs_add(struct session *self, struct client *client)
{
	auto_fd_list struct fd_list fds = channel_take_fds(&client->channel, &client->question);
	struct reader in = message_reader(&client->question);
	uint64_t max_jobs = reader_u64(&in);
	struct jobs *jobs = &self->jobs;

	if (fds.len != 1 || jobs_count_running(self) >= max_jobs)
		return 0;
	jobs->items = xreallocarray(jobs->items, jobs->len + 1, sizeof(*jobs->items));
	jobs->items[jobs->len++] = (struct background_job){ .id = ++jobs->last_id,
		                                            .line = shorten(reader_str(&in)),
		                                            .output_fd = take_fd(&fds.fds[0]),
		                                            .began_at = clock_us() };
	client->job_id = jobs->last_id;
	publish_count(self);
	return client->job_id;
}

static void forget_oldest_ended(struct jobs *jobs)
{
	struct background_job *oldest = NULL;

	FOR_EACH(at, jobs->items, jobs->len)
		if (at->ending && (!oldest || at->ended_at < oldest->ended_at))
			oldest = at;
	if (!oldest)
		return;
	free(oldest->line);
	free(oldest->ending);
	fd_close(&oldest->output_fd);
	jobs->len--;
	memmove(oldest, oldest + 1, (size_t)(jobs->items + jobs->len - oldest) * sizeof(*oldest));
}

void jobs_note_end(struct session *self, uint32_t id, const char *reason)
{
	struct background_job *job = find(&self->jobs, id);

	if (!job || job->ending)
		return;
	job->ending = shorten(reason);
	job->ended_at = clock_us();
	if (reason[0] && !job->was_told_to_end) {
		auto_free char *text = xasprintf("job %" PRIu32 " has ended: %s", id, job->ending);

		session_tell(self, text);
	}
	if (self->jobs.len - jobs_count_running(self) > ENDED_JOBS_KEPT)
		forget_oldest_ended(&self->jobs);
	publish_count(self);
}

bool jobs_is_running(const struct session *self, uint32_t id)
{
	const struct background_job *job = find(&self->jobs, id);

	return job && !job->ending;
}

bool jobs_end(struct session *self, uint32_t id, const char *reason)
{
	struct background_job *job = find(&self->jobs, id);
	auto_buf struct buf body = { 0 };

	if (!job || job->ending || job->was_told_to_end)
		return job != NULL;
	job->was_told_to_end = true;
	pack_str(&body, reason);
	for (size_t i = 0; i < self->client_count; i++)
		if (self->clients[i].job_id == id)
			channel_send(&self->clients[i].channel, SESSION_END_JOB, &body, NULL);
	return true;
}

void jobs_end_all(struct session *self, const char *reason)
{
	for (size_t i = 0; i < self->jobs.len; i++)
		jobs_end(self, self->jobs.items[i].id, reason);
}

void jobs_list(const struct session *self, struct buf *out)
{
	for (size_t i = 0; i < self->jobs.len; i++) {
		const struct background_job *job = &self->jobs.items[i];
		uint64_t seconds = (clock_us() - job->began_at) / US_PER_SECOND;

		if (!job->ending)
			buf_printf(out, "%-3" PRIu32 " running %3" PRIu64 ":%02u:%02u  %s\n",
			           job->id, seconds / 3600, (unsigned)(seconds / 60 % 60),
			           (unsigned)(seconds % 60), job->line);
		else if (!job->was_told_to_end)
			buf_printf(out, "%-3" PRIu32 " %-17s  %s\n", job->id, "ended", job->line);
	}
}

bool jobs_show(const struct session *self, uint32_t id, struct buf *out, struct buf *notes)
{
	const struct background_job *job = find(&self->jobs, id);
	uint64_t dropped = job ? job_output_read(job->output_fd, out) : 0;

	if (dropped > 0)
		buf_printf(notes, "sbsh: the first %" PRIu64 " bytes are no longer kept\n",
		           dropped);
	if (job && job->ending)
		buf_printf(notes, "sbsh: job %" PRIu32 " has ended%s%s\n", id,
		           job->ending[0] ? ": " : "", job->ending);
	return job != NULL;
}
