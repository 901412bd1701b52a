#include "wire/approval.h"

#include <string.h>

#include "base/error.h"

#define TEXT_FIELDS(request) \
	{ \
		&(request)->rule, &(request)->path, &(request)->digest, &(request)->cwd, \
			&(request)->line, &(request)->host, &(request)->method, &(request)->url \
	}

void approval_request_pack(uint32_t number, const struct approval_request *request, struct buf *out)
{
	char *const *texts[] = TEXT_FIELDS(request);

	pack_u32(out, number);
	pack_u32(out, request->ground);
	pack_u32(out, request->is_preview);
	pack_u32(out, request->is_partial);
	pack_u32(out, request->port);
	pack_strv(out, &request->argv);
	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		pack_str(out, *texts[i] ? *texts[i] : "");
}

bool approval_request_unpack(struct bytes body, uint32_t *ret_number,
                             struct approval_request *ret_request)
{
	struct reader in = reader_of(body.data, body.len);
	char **texts[] = TEXT_FIELDS(ret_request);

	*ret_number = reader_u32(&in);
	*ret_request = (struct approval_request){ .ground = reader_u32(&in) };
	ret_request->is_preview = reader_u32(&in);
	ret_request->is_partial = reader_u32(&in);
	ret_request->port = reader_u32(&in);
	reader_strv(&in, &ret_request->argv);
	for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
		const char *text = reader_str(&in);

		*texts[i] = *text ? xstrdup(text) : NULL;
	}
	return reader_finish(&in) && ret_request->ground > GROUND_NONE &&
	       ret_request->ground < GROUND_COUNT && ret_request->port <= UINT16_MAX;
}

int approval_reply_send(struct channel *channel, const struct approval_reply *reply)
{
	auto_buf struct buf out = { 0 };

	pack_u32(&out, reply->number);
	pack_u32(&out, reply->is_approved);
	pack_str(&out, reply->id);
	pack_str(&out, reply->advice);
	return channel_send(channel, APPROVAL_REPLY, &out, NULL);
}

bool approval_reply_unpack(const struct message *message, struct approval_reply *ret_reply)
{
	struct reader in = message_reader(message);

	ret_reply->number = reader_u32(&in);
	ret_reply->is_approved = reader_u32(&in);
	ret_reply->id = reader_str(&in);
	ret_reply->advice = reader_str(&in);
	return reader_finish(&in) && message->type == APPROVAL_REPLY;
}

static int send_queued(struct approval_queue *queue, size_t index)
{
	auto_buf struct buf packed = queue->items[index].packed;

	queue->items[index].packed = (struct buf){ 0 };
	return channel_send(queue->channel, APPROVAL_REQUEST, &packed, NULL);
}

static void remove_queued(struct approval_queue *queue, size_t index)
{
	buf_free(&queue->items[index].packed);
	queue->len--;
	memmove(queue->items + index, queue->items + index + 1,
	        (queue->len - index) * sizeof(*queue->items));
}

int approval_queue_add(struct approval_queue *queue, const struct approval_request *request,
                       void *owner)
{
	size_t index = queue->len++;

	queue->items = xreallocarray(queue->items, queue->len, sizeof(*queue->items));
	queue->items[index] = (struct queued_approval){ ++queue->last_number, .owner = owner };
	approval_request_pack(queue->last_number, request, &queue->items[index].packed);
	return index < APPROVALS_OPEN_MAX ? send_queued(queue, index) : 0;
}

int approval_queue_withdraw(struct approval_queue *queue, const void *owner)
{
	auto_buf struct buf body = { 0 };
	size_t index = 0;

	while (index < queue->len && queue->items[index].owner != owner)
		index++;
	if (index == queue->len)
		return 0;
	if (index >= APPROVALS_OPEN_MAX) {
		remove_queued(queue, index);
		return 0;
	}
	queue->items[index].owner = NULL;
	pack_u32(&body, queue->items[index].number);
	return channel_send(queue->channel, APPROVAL_WITHDRAW, &body, NULL);
}

int approval_queue_finish(struct approval_queue *queue, uint32_t number, void **ret_owner)
{
	size_t index = 0;

	while (index < queue->len && queue->items[index].number != number)
		index++;
	if (index == queue->len || index >= APPROVALS_OPEN_MAX)
		return -EPROTO;
	*ret_owner = queue->items[index].owner;
	remove_queued(queue, index);
	return queue->len >= APPROVALS_OPEN_MAX ? send_queued(queue, APPROVALS_OPEN_MAX - 1) : 0;
}

void approval_queue_free(struct approval_queue *queue)
{
	while (queue->len > 0)
		remove_queued(queue, queue->len - 1);
	free(take_ptr(&queue->items));
}
