#include "logger/notify.h"

#include "base/clock.h"
#include "base/text.h"
#include "logger/call.h"

/* Room for all that can wait, and as many other records. */
#define QUEUE_MAX (2UL * LOGGER_WAITING_MAX)
#define QUEUES_MAX 1024
/* So that a record fits in the socket. */
#define FIELD_BYTES_MAX (16UL * 1024)
#define START_PATIENCE_MS 2000

static bool is_ask(const json_t *record)
{
	return approval_has(record, "event", "ask");
}

static bool is_noteworthy(const json_t *record)
{
	return is_ask(record) || approval_has(record, "event", "refuse") ||
	       json_is_false(json_object_get(record, "allowed")) ||
	       (approval_has(record, "event", "end") &&
	        (text_lists("timeout memory", approval_text(record, "why")) ||
	         json_object_get(record, "over_share")));
}

static json_t *shortened(const json_t *record)
{
	json_t *copy = json_copy((json_t *)record);
	const char *key;
	json_t *value;

	json_object_foreach((json_t *)record, key, value) {
		if (json_dumpb(value, NULL, 0, JSON_ENCODE_ANY | JSON_ENSURE_ASCII) >
		    FIELD_BYTES_MAX) {
			json_object_del(copy, key);
			record_set(copy, "shortened", json_true());
		}
	}
	return copy;
}

static bool is_for(const struct notify_queue *queue, const struct client *client)
{
	return client->notify && streq(queue->program, client->notify) &&
	       streq(queue->user, client->state.user);
}

/* The link that leads to the client's queue, or else the list's end. */
static struct notify_queue **find_queue(struct logger *logger, const struct client *client)
{
	struct notify_queue **link = &logger->notify_queues;

	while (*link && !is_for(*link, client))
		link = &(*link)->next;
	return link;
}

/* The newest record stands for the earlier one too. Asks give way last. */
static void fold_one(json_t *records)
{
	size_t last = json_array_size(records) - 1;
	size_t victim = 0;

	while (victim < last && is_ask(json_array_get(records, victim)))
		victim++;
	victim = victim < last ? victim : 0;

	json_t *newest = json_array_get(records, last);

	record_number(newest, "folded",
	              approval_number(newest, "folded") + 1 +
	                      approval_number(json_array_get(records, victim), "folded"));
	json_array_remove(records, victim);
}

static size_t count_others(const json_t *records)
{
	size_t count = 0;

	for (size_t i = 0; i < json_array_size(records); i++)
		count += !is_ask(json_array_get(records, i));
	return count;
}

static int deliver(struct logger *logger, struct client *notifier)
{
	struct notify_queue **link = find_queue(logger, notifier);
	struct notify_queue *queue = *link;
	auto_buf struct buf line = { 0 };

	if (!queue)
		return 0;
	while (notifier->is_behind && count_others(queue->records) > 1)
		fold_one(queue->records);
	record_dump(json_array_get(queue->records, 0), &line);
	buf_add_char(&line, '\n');
	json_array_remove(queue->records, 0);
	if (json_array_size(queue->records) == 0) {
		*link = queue->next;
		logger->notify_queue_count--;
		json_decref(queue->records);
		free(queue->user);
		free(queue->program);
		free(queue);
	}
	notifier->awaits_record = false;
	return client_answer(notifier, LOGGER_DONE, &line);
}

static struct client *find_notifier(const struct logger *logger, const struct notify_queue *queue)
{
	for (size_t i = 0; i < logger->clients.len; i++) {
		struct client *client = logger->clients.items[i];

		if (client->state.role == LOGGER_NOTIFIER && client->channel.fd >= 0 &&
		    is_for(queue, client))
			return client;
	}
	return NULL;
}

static struct notify_queue *get_queue(struct logger *logger, const struct client *client)
{
	struct notify_queue **link = find_queue(logger, client);

	if (*link || logger->notify_queue_count >= QUEUES_MAX)
		return *link;
	logger->notify_queue_count++;
	*link = xmalloc(sizeof(**link));
	**link = (struct notify_queue){ .user = xstrdup(client->state.user),
		                        .program = xstrdup(client->notify),
		                        .records = json_array() };
	return *link;
}

void notify_offer(struct logger *logger, const struct client *client)
{
	struct notify_queue *queue =
		is_noteworthy(client->record) ? get_queue(logger, client) : NULL;

	if (!queue)
		return;
	if (json_array_append_new(queue->records, shortened(client->record)) < 0)
		out_of_memory();
	if (json_array_size(queue->records) > QUEUE_MAX)
		fold_one(queue->records);

	struct client *notifier = find_notifier(logger, queue);

	if (notifier && notifier->awaits_record)
		(void)deliver(logger, notifier);
}

bool notify_needs_start(struct logger *logger, const struct client *client)
{
	struct notify_queue *queue = *find_queue(logger, client);

	if (!queue || clock_ms_until(queue->next_start) > 0 || find_notifier(logger, queue))
		return false;
	queue->next_start = clock_deadline(START_PATIENCE_MS);
	return true;
}

static bool has_notifier(const struct logger *logger, char *user, const char *program)
{
	return find_notifier(logger,
	                     &(struct notify_queue){ .user = user, .program = (char *)program });
}

/* A second sbsh-notify for the same queue loses its connection, and so leaves at once. */
int notify_on_next(struct call *call)
{
	struct client *notifier = call->client;
	const char *program = reader_str(&call->in);

	free(take_ptr(&notifier->notify));
	if (has_notifier(call->logger, notifier->state.user, program))
		return -EBUSY;
	notifier->notify = xstrdup(program);
	notifier->is_behind = reader_u32(&call->in);
	notifier->awaits_record = true;
	return reader_finish(&call->in) ? deliver(call->logger, notifier) : -EPROTO;
}
