#include "proxy/http/upgrade.h"

#include "proxy/server.h"

static bool pump_frames(struct exchange *exchange, struct websocket *socket, struct stream *from,
                        struct stream *to, struct capture *capture)
{
	struct client_connection *connection = exchange->connection;
	bool guarded = exchange->guarded && to == &connection->client;
	struct bytes in =
		connection_has_room(connection, to) ? stream_peek(from) : (struct bytes){ 0 };
	auto_buf struct buf frames = { 0 };
	auto_buf struct buf payload = { 0 };

	if (!websocket_relay(socket, guarded ? &connection->proxy->vault.from_agent : NULL, in,
	                     &frames, &payload))
		return false;
	capture_add(&connection->proxy->reporter, capture, buf_str(&payload), payload.len);
	capture->whole = socket->head_len == 0;
	stream_write(to, frames.data, frames.len);
	stream_consume(from, in.len);
	return true;
}

void upgrade_advance(struct exchange *exchange)
{
	struct stream *client = &exchange->connection->client;
	struct stream *server = &exchange->server->stream;

	(void)pump_frames(exchange, &exchange->outward, client, server, &exchange->sent);
	if (!pump_frames(exchange, &exchange->inward, server, client, &exchange->received))
		exchange_fail(exchange, HTTP_STATUS_BAD_GATEWAY,
		              "the server sent frames that cannot be searched for secrets");
	else if (server->ended || (client->ended && !stream_queued(server)) || client->unwritable)
		exchange_close(exchange, ENDED_WHOLE,
		               server->broken ? "the connection was reset" : "");
}
