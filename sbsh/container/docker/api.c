#include "container/docker/api.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

/* The API of Docker Engine 25. */
#define API_MINOR 44
#define PING_PATIENCE_MS 20000
#define RECEIVE_BYTES (64UL * 1024)
#define HEAD_BYTES_MAX (64UL * 1024)
#define JSON_BYTES_MAX (16UL * 1024 * 1024)

static int (*connect_to)(const char *path) = docker_connect;

void docker_connect_by(int (*function)(const char *path))
{
	connect_to = function;
}

static int broke_off(int errnum, struct error *err)
{
	if (errnum == EAGAIN)
		error_format(err, 0, "Docker does not answer");
	else
		error_format(err, errnum, "Docker's answer cannot be read");
	error_advise(err, "see `journalctl -u docker`, and try `systemctl restart docker`");
	return errnum == EAGAIN ? -ETIMEDOUT : -EIO;
}

static int unreachable(const char *path, int errnum, struct error *err)
{
	if (errnum == EAGAIN)
		return broke_off(errnum, err);
	error_format(err, errnum, "cannot reach Docker at %s", path);
	error_advise(err, errnum == EACCES
	                          ? "that takes root or the group docker; anyone can use an image "
	                            "that `sbshctl image import` has imported"
	                          : "install Docker Engine 25 or later, and start it with "
	                            "`systemctl start docker`");
	return errnum == EACCES ? -EACCES : -ECONNREFUSED;
}

static int dial(const char *path, uint64_t patience_ms, struct error *err)
{
	const struct timeval patience = { (time_t)(patience_ms / 1000),
		                          (suseconds_t)(patience_ms % 1000 * 1000) };
	auto_close int fd = connect_to(path);

	if (fd < 0)
		return unreachable(path, -fd, err);
	if (fcntl(fd, F_SETFL, 0) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0)
		return unreachable(path, errno, err);
	return take_fd(&fd);
}

static int send_request(int fd, const struct docker_request *request)
{
	auto_free char *body = request->body ? json_dumps(request->body, JSON_COMPACT) : NULL;
	auto_buf struct buf out = { 0 };

	buf_printf(&out, "%s ", request->method);
	/* An older engine must still be able to tell its version. */
	if (!streq(request->path, "/_ping"))
		buf_printf(&out, "/v1.%d", API_MINOR);
	buf_printf(&out,
	           "%s HTTP/1.1\r\nHost: docker\r\nConnection: close\r\n"
	           "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
	           request->path, body ? strlen(body) : 0, body ?: "");
	for (size_t at = 0; at < out.len;) {
		ssize_t sent =
			TEMP_FAILURE_RETRY(send(fd, out.data + at, out.len - at, MSG_NOSIGNAL));

		if (sent < 0)
			return -errno;
		at += (size_t)sent;
	}
	return 0;
}

static int on_header_name(llhttp_t *parser, const char *text, size_t len)
{
	buf_add(&((struct docker_reply *)parser->data)->header_name, text, len);
	return 0;
}

static int on_header_value(llhttp_t *parser, const char *text, size_t len)
{
	struct docker_reply *reply = parser->data;

	if (strcasecmp(buf_str(&reply->header_name), "Api-Version") == 0)
		buf_add(&reply->api_version, text, len);
	return 0;
}

static int on_header_end(llhttp_t *parser)
{
	buf_resize(&((struct docker_reply *)parser->data)->header_name, 0);
	return 0;
}

static int on_head_end(llhttp_t *parser)
{
	((struct docker_reply *)parser->data)->has_head = true;
	return 0;
}

static int on_body(llhttp_t *parser, const char *data, size_t len)
{
	buf_add(&((struct docker_reply *)parser->data)->body, data, len);
	return 0;
}

/* Whatever follows is left unread. */
static int on_end(llhttp_t *parser)
{
	((struct docker_reply *)parser->data)->has_ended = true;
	return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
	.on_header_field = on_header_name,
	.on_header_value = on_header_value,
	.on_header_value_complete = on_header_end,
	.on_headers_complete = on_head_end,
	.on_body = on_body,
	.on_message_complete = on_end,
};

/* Parses what arrives next, and returns how many bytes that was. */
static ssize_t receive(struct docker_reply *reply)
{
	char data[RECEIVE_BYTES];
	ssize_t got = TEMP_FAILURE_RETRY(recv(reply->fd, data, sizeof(data), 0));

	if (got < 0)
		return -errno;
	if (got == 0) {
		llhttp_finish(&reply->parser);
		return reply->has_ended ? 0 : -EPIPE;
	}
	return llhttp_execute(&reply->parser, data, (size_t)got) == HPE_OK || reply->has_ended
	               ? got
	               : -EPROTO;
}

/* Returns the status. */
static int read_head(struct docker_reply *reply)
{
	llhttp_init(&reply->parser, HTTP_RESPONSE, &callbacks);
	reply->parser.data = reply;
	for (size_t total = 0; !reply->has_head;) {
		ssize_t got = total > HEAD_BYTES_MAX ? -EPROTO : receive(reply);

		if (got < 0)
			return (int)got;
		total += (size_t)got;
	}
	return reply->parser.status_code;
}

ssize_t docker_read(struct docker_reply *reply, void *data, size_t len, struct error *err)
{
	while (reply->body.len == 0 && !reply->has_ended) {
		ssize_t got = receive(reply);

		if (got < 0)
			return broke_off((int)-got, err);
	}
	if (len > reply->body.len)
		len = reply->body.len;
	memcpy(data, buf_str(&reply->body), len);
	buf_drop_front(&reply->body, len);
	return (ssize_t)len;
}

static int read_json(struct docker_reply *reply, json_t **ret_json, struct error *err)
{
	auto_buf struct buf body = { 0 };
	ssize_t got;

	while ((got = docker_read(reply, buf_reserve(&body, RECEIVE_BYTES), RECEIVE_BYTES, err)) >
	       0) {
		buf_resize(&body, body.len + (size_t)got);
		if (body.len > JSON_BYTES_MAX)
			return broke_off(EFBIG, err);
	}
	if (got < 0)
		return (int)got;
	*ret_json = json_loadb(buf_str(&body), body.len, 0, NULL);
	return *ret_json ? 0 : broke_off(EPROTO, err);
}

static int refused(struct docker_reply *reply, int status, struct error *err)
{
	json_auto_t *body = NULL;

	(void)read_json(reply, &body, err);

	const char *words = json_string_value(json_object_get(body, "message"));

	if (words)
		error_format(err, 0, "Docker says: %.700s", words);
	else
		error_format(err, 0, "Docker answers with status %d", status);
	if (status != 404)
		error_advise(err, "see `journalctl -u docker`");
	if (status == 409)
		return -EBUSY;
	return status == 404 ? -ENOENT : -EREMOTEIO;
}

int docker_open(const struct docker_request *request, struct docker_reply *ret_reply,
                struct error *err)
{
	*ret_reply = (struct docker_reply){
		.fd = dial(request->socket, request->patience_ms ?: DOCKER_PATIENCE_MS, err)
	};
	if (ret_reply->fd < 0)
		return take_fd(&ret_reply->fd);

	int status = send_request(ret_reply->fd, request);

	if (status == 0)
		status = read_head(ret_reply);
	if (status < 0)
		return broke_off(-status, err);
	return status / 100 == 2 ? 0 : refused(ret_reply, status, err);
}

void docker_close(struct docker_reply *reply)
{
	fd_close(&reply->fd);
	buf_free(&reply->header_name);
	buf_free(&reply->api_version);
	buf_free(&reply->body);
}

int docker_call(const struct docker_request *request, json_t **ret_json, struct error *err)
{
	auto_docker_reply struct docker_reply reply;
	int result = docker_open(request, &reply, err);

	return result == 0 && ret_json ? read_json(&reply, ret_json, err) : result;
}

int docker_ping(const char *socket, struct error *err)
{
	const struct docker_request ping = { socket, "GET", "/_ping", NULL, PING_PATIENCE_MS };
	auto_docker_reply struct docker_reply reply;
	int result = docker_open(&ping, &reply, err);

	if (result < 0)
		return result == -ENOENT ? -EPROTO : result;

	const char *version = buf_str(&reply.api_version);
	char *dot;
	unsigned long major = strtoul(version, &dot, 10);

	if (major > 1 || (major == 1 && *dot == '.' && strtoul(dot + 1, NULL, 10) >= API_MINOR))
		return 0;
	return error_msg(err,
	                 "this Docker is too old (its API is '%.*s', and sbsh needs 1.%d); "
	                 "install Docker Engine 25 or later",
	                 (int)strspn(version, "0123456789."), version, API_MINOR);
}

int docker_inspect_image(const char *socket, const char *name, json_t **ret_image,
                         struct error *err)
{
	if (!text_is_image_name(name))
		return error_msg(err, "'%.80s' is no name of an image; write one like agent-base",
		                 name);

	auto_free char *path = xasprintf("/images/%s/json", name);
	int result = docker_ping(socket, err);

	if (result == 0)
		result = docker_call(&(struct docker_request){ socket, "GET", path, NULL, 0 },
		                     ret_image, err);
	if (result == -ENOENT)
		error_format(err, 0,
		             "Docker has no image %s; build it (sbshctl image build) or pull it "
		             "(docker pull), since sbsh never does so by itself",
		             name);
	return result;
}
