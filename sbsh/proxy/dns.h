/* The DNS stub. It answers from the rules alone and asks nobody, so a name carries nothing out. */
#pragma once

#include "verdict/network/netrule.h"

#define DNS_PACKET_MAX 512

struct dns_answer {
	unsigned char packet[DNS_PACKET_MAX];
	size_t len;                       /* 0 if the query gets no answer. */
	char refused[HOST_BYTES_MAX + 1]; /* The host that was asked for, if it is not approved. */
	size_t question_end;
	bool wants_address;
};

void dns_answer(const struct net_rules *rules, const unsigned char *query, size_t len,
                struct dns_answer *ret_answer);
/* Turns the refusal of a host into an answer with this address. */
void dns_answer_accept(struct dns_answer *answer, uint32_t address);
