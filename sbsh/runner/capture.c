#include "runner/capture.h"

#include "base/text.h"
#include "policy/hint.h"
#include "wire/job_output.h"

#define PHRASE_BYTES_MAX 64

/* Without their first letter, which Go and Node write in lower case. */
static const struct {
	const char *text;
	enum sign sign;
} phrases[] = {
	{ "ead-only file system", SIGN_READ_ONLY },
	{ "o space left on device", SIGN_FULL },
	{ "ermission denied", SIGN_DENIED },
	{ "fork/exec ", SIGN_NOT_EXECUTED },
	{ "Error 126", SIGN_NOT_EXECUTED },
	{ "failed to map segment", SIGN_NOT_EXECUTED | SIGN_DENIED },
	{ "/tmp/", SIGN_TMP },
	{ "/dev/shm/", SIGN_TMP },
	{ "alue too large for defined data type", SIGN_UNMAPPED },
	{ "ENOTFOUND", SIGN_NO_HOST },
	{ "resolve host", SIGN_NO_HOST },
	{ "ame or service not known", SIGN_NO_HOST },
	{ "dial tcp: lookup", SIGN_NO_HOST },
	{ "UnknownHostException", SIGN_NO_HOST },
};

static void scan_for_signs(const char *data, size_t len, uint32_t *signs)
{
	for (size_t i = 0; i < ARRAY_LEN(phrases); i++)
		if (memmem(data, len, phrases[i].text, strlen(phrases[i].text)))
			*signs |= phrases[i].sign;
}

static void scan_error_stream(struct capture *capture, const char *data, size_t len)
{
	struct buf *tail = &capture->error_tail;
	size_t edge = len < PHRASE_BYTES_MAX ? len : PHRASE_BYTES_MAX;

	buf_add(tail, data, edge);
	scan_for_signs(tail->data, tail->len, &capture->signs);
	if (len > edge) {
		scan_for_signs(data, len, &capture->signs);
		buf_add(tail, data + len - edge, edge);
	}
	if (tail->len > PHRASE_BYTES_MAX)
		buf_drop_front(tail, tail->len - PHRASE_BYTES_MAX);
}

#define RECORD_BYTES (32UL * 1024)

void capture_init(struct capture *capture, struct channel *supervisor, uint64_t limit)
{
	*capture = (struct capture){ .lock = PTHREAD_MUTEX_INITIALIZER,
		                     .supervisor = supervisor,
		                     .limit = limit };
	for (int i = 0; i < STREAM_COUNT; i++)
		capture->streams[i].room = limit;
}

/* A character that is cut short waits for its rest, or the whole record would count as binary. */
static void send_pending(struct capture *capture, int stream, bool all)
{
	struct buf *pending = &capture->streams[stream].pending;
	size_t len = all ? pending->len : text_whole_chars(pending->data, pending->len);

	if (len == 0)
		return;
	output_report_send(capture->supervisor,
	                   &(struct output_report){ (uint32_t)stream, { pending->data, len } });
	buf_drop_front(pending, len);
}

bool capture_add(struct capture *capture, int stream, const char *data, size_t len)
{
	struct captured_stream *own = &capture->streams[stream];

	pthread_mutex_lock(&capture->lock);

	size_t kept = len < own->room ? len : own->room;

	if (stream == capture->error_stream)
		scan_error_stream(capture, data, len);
	buf_add(&own->pending, data, kept);
	own->room -= kept;
	capture->not_captured += len - kept;
	if (own->pending.len >= RECORD_BYTES || own->room == 0)
		send_pending(capture, stream, false);

	bool has_room = own->room > 0;

	pthread_mutex_unlock(&capture->lock);
	return has_room;
}

void capture_skip(struct capture *capture, size_t len)
{
	pthread_mutex_lock(&capture->lock);
	capture->not_captured += len;
	pthread_mutex_unlock(&capture->lock);
}

void capture_flush(struct capture *capture)
{
	pthread_mutex_lock(&capture->lock);
	for (int i = 0; i < STREAM_COUNT; i++)
		send_pending(capture, i, false);
	pthread_mutex_unlock(&capture->lock);
}

void capture_forward(struct capture *capture, const struct message *message)
{
	pthread_mutex_lock(&capture->lock);
	channel_forward(capture->supervisor, message);
	pthread_mutex_unlock(&capture->lock);
}

void capture_fail(struct capture *capture, const char *reason)
{
	pthread_mutex_lock(&capture->lock);
	failure_send(capture->supervisor, MESSAGE_FAILED, reason);
	pthread_mutex_unlock(&capture->lock);
}

static struct outcome end_line(struct capture *capture, struct outcome outcome)
{
	for (int i = 0; i < STREAM_COUNT; i++) {
		send_pending(capture, i, true);
		capture->streams[i].room = capture->limit;
	}
	outcome.not_captured = capture->not_captured;
	outcome.signs = capture->signs;
	capture->signs = 0;
	buf_free(&capture->error_tail);
	return outcome;
}

void capture_return(struct capture *capture, struct outcome outcome)
{
	pthread_mutex_lock(&capture->lock);
	outcome = end_line(capture, outcome);
	outcome_send_returned(capture->supervisor, &outcome);
	pthread_mutex_unlock(&capture->lock);
}

void capture_detach(struct capture *capture, struct outcome outcome)
{
	pthread_mutex_lock(&capture->lock);
	outcome = end_line(capture, outcome);
	outcome_send_detached(capture->supervisor, &outcome, capture->job_output_fd);
	pthread_mutex_unlock(&capture->lock);
}

void capture_keep_for_job(struct capture *capture, struct bytes data)
{
	pthread_mutex_lock(&capture->lock);
	job_output_append(capture->job_output_fd, data);
	pthread_mutex_unlock(&capture->lock);
}

uint64_t capture_finish(struct capture *capture)
{
	pthread_mutex_lock(&capture->lock);
	for (int i = 0; i < STREAM_COUNT; i++) {
		send_pending(capture, i, true);
		buf_free(&capture->streams[i].pending);
	}
	buf_free(&capture->error_tail);
	return capture->not_captured;
}
