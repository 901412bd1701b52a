#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "unit.h"
#include "wire/messages.h"

static struct channel near, far;

static void connect_pair(void)
{
	ck_assert_int_eq(channel_pair(&near, &far), 0);
}

static void close_pair(void)
{
	channel_close(&near);
	channel_close(&far);
}

static void add_frame(struct buf *out, uint32_t type, uint32_t len, uint32_t fd_count)
{
	pack_u32(out, type);
	pack_u32(out, len);
	pack_u32(out, fd_count);
}

START_TEST(messages_arrive_whole_however_the_bytes_are_cut)
{
	auto_buf struct buf bytes = { 0 };
	struct message message;
	uint32_t received = 0;

	for (uint32_t type = 0; type < 200; type++) {
		add_frame(&bytes, type, type, 0);
		for (uint32_t i = 0; i < type; i++)
			buf_add_char(&bytes, (char)type);
	}
	for (size_t at = 0, len; at < bytes.len; at += len) {
		len = 1 + unit_random((uint32_t)(bytes.len - at < 300 ? bytes.len - at : 300));
		ck_assert_int_eq(fd_write_all(near.fd, bytes.data + at, len), 0);
		ck_assert_int_eq(channel_fill(&far), 0);
		for (; channel_next(&far, &message) > 0; received++) {
			ck_assert_uint_eq(message.type, received);
			ck_assert_uint_eq(message.body.len, received);
			ck_assert(!received || message.body.data[received - 1] == (char)received);
		}
	}
	ck_assert_uint_eq(received, 200);
}

START_TEST(descriptors_stay_with_their_message)
{
	struct message message;
	int ends[2];
	char byte = 0;

	ck_assert_int_eq(pipe(ends), 0);
	ck_assert_int_eq(channel_send(&near, 1, NULL, NULL), 0);
	ck_assert_int_eq(channel_send(&near, 2, NULL, &(struct fd_list){ { ends[1] }, 1 }), 0);
	ck_assert_int_eq(channel_wait(&far, NO_DEADLINE, &message), 0);
	ck_assert_uint_eq(channel_take_fds(&far, &message).len, 0);
	ck_assert_int_eq(channel_wait(&far, NO_DEADLINE, &message), 0);

	auto_fd_list struct fd_list fds = channel_take_fds(&far, &message);

	ck_assert_uint_eq(fds.len, 1);
	ck_assert_int_eq(fcntl(fds.fds[0], F_GETFD), FD_CLOEXEC);
	ck_assert_int_eq(write(fds.fds[0], "x", 1), 1);
	ck_assert_int_eq(read(ends[0], &byte, 1), 1);
	ck_assert_int_eq(byte, 'x');
}

static const struct {
	uint32_t len;
	uint32_t fd_count;
	int result;
} bad_frames[] = {
	{ MESSAGE_BYTES_MAX + 1, 0, -EMSGSIZE },
	{ 0, 1, -EPROTO },
	{ 10, 0, -ETIMEDOUT },
};

START_TEST(a_frame_that_lies_is_refused)
{
	auto_buf struct buf bytes = { 0 };
	struct message message;

	add_frame(&bytes, 1, bad_frames[_i].len, bad_frames[_i].fd_count);
	ck_assert_int_eq(fd_write_all(near.fd, bytes.data, bytes.len), 0);
	ck_assert_int_eq(channel_fill(&far), 0);
	ck_assert_int_eq(channel_wait(&far, clock_deadline(1), &message), bad_frames[_i].result);
}

START_TEST(a_peer_cannot_pile_up_descriptors)
{
	int result = 0;

	for (int i = 0; i <= MESSAGE_FDS_MAX && result == 0; i++) {
		ck_assert_int_eq(channel_send(&near, 1, NULL, &(struct fd_list){ { near.fd }, 1 }),
		                 0);
		result = channel_fill(&far);
	}
	ck_assert_int_eq(result, -EPROTO);
}

START_TEST(an_offer_never_waits)
{
	int result;

	while ((result = channel_offer(&near, MESSAGE_SIGNAL, SIGINT)) == 0)
		continue;
	ck_assert_int_eq(result, -EAGAIN);
}

START_TEST(only_some_signals_can_be_sent)
{
	struct message message;

	for (int number = 0; number < NSIG; number++) {
		ck_assert_int_eq(channel_offer(&near, MESSAGE_SIGNAL, (uint32_t)number), 0);
		ck_assert_int_eq(channel_wait(&far, NO_DEADLINE, &message), 0);
		if (number == SIGINT || number == SIGTERM)
			ck_assert_int_eq(signal_unpack(&message), number);
		if (number == SIGSTOP || number == SIGKILL || number >= SIGRTMIN)
			ck_assert_int_eq(signal_unpack(&message), 0);
	}
}

START_TEST(an_outcome_out_of_range_is_malformed)
{
	const struct outcome sent[] = { { .status = 255, .ending = ENDING_MEMORY, .cpu_us = 7 },
		                        { .status = 256 },
		                        { .ending = ENDING_COUNT } };
	struct outcome received = { 0 };
	struct message message;

	for (size_t i = 0; i < ARRAY_LEN(sent); i++) {
		ck_assert_int_eq(outcome_send(&near, &sent[i]), 0);
		ck_assert_int_eq(channel_wait(&far, NO_DEADLINE, &message), 0);
		ck_assert_int_eq(outcome_unpack(&message, &received), i == 0);
		ck_assert_uint_eq(received.cpu_us, 7);
	}
}

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, connect_pair, close_pair);
	tcase_add_test(tests, messages_arrive_whole_however_the_bytes_are_cut);
	tcase_add_test(tests, descriptors_stay_with_their_message);
	tcase_add_loop_test(tests, a_frame_that_lies_is_refused, 0, ARRAY_LEN(bad_frames));
	tcase_add_test(tests, a_peer_cannot_pile_up_descriptors);
	tcase_add_test(tests, an_offer_never_waits);
	tcase_add_test(tests, only_some_signals_can_be_sent);
	tcase_add_test(tests, an_outcome_out_of_range_is_malformed);
}
