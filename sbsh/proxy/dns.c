#include "proxy/dns.h"

#include <arpa/nameser.h>

#include "base/text.h"
#include "verdict/network/netmap.h"

#define TTL_SECONDS 3600

/* An extended error (RFC 8914). */
#define OPTION_ERROR 15
#define ERROR_BLOCKED 15
#define REASON "sbsh: this name is denied, or not in the policy's `network`; see `sbsh help`"

/* Offsets and bits within the header (RFC 1035, 4.1.1). */
#define FLAGS_AT 2
#define RESULT_AT 3
#define QUESTIONS_AT 4
#define ANSWERS_AT 6
#define ADDITIONS_AT 10
#define IS_RESPONSE 0x80
#define OPCODE 0x78
#define AUTHORITATIVE 0x04
#define RECURSION_DESIRED 0x01
#define RECURSION_AVAILABLE 0x80

struct question {
	char name[NS_MAXCDNAME + 1];
	size_t name_len;
	bool odd; /* A label has a dot within it. */
	unsigned type;
	unsigned class;
	size_t end;
};

static unsigned number_at(const unsigned char *bytes)
{
	return (unsigned)bytes[0] << 8 | bytes[1];
}

static bool read_question(const unsigned char *query, size_t len, struct question *question)
{
	size_t at = NS_HFIXEDSZ;

	for (size_t size; at < len && (size = query[at]) > 0; at += size + 1) {
		if (size > NS_MAXLABEL || at + 1 + size > len ||
		    question->name_len + size + 1 >= NS_MAXCDNAME)
			return false;
		question->odd |= memchr(query + at + 1, '.', size) != NULL;
		memcpy(question->name + question->name_len, query + at + 1, size);
		question->name_len += size;
		question->name[question->name_len++] = '.';
	}
	question->end = at + 1 + NS_QFIXEDSZ;
	if (question->end > len || number_at(query + QUESTIONS_AT) != 1)
		return false;
	question->type = number_at(query + at + 1);
	question->class = number_at(query + at + 3);
	return true;
}

static void add_number(struct dns_answer *answer, uint32_t number, size_t size)
{
	while (size-- > 0)
		answer->packet[answer->len++] = (unsigned char)(number >> size * 8);
}

static void add_address(struct dns_answer *answer, uint32_t address)
{
	answer->packet[ANSWERS_AT + 1] = 1;
	add_number(answer, NS_CMPRSFLGS << 8 | NS_HFIXEDSZ, 2); /* The name in the question. */
	add_number(answer, ns_t_a, 2);
	add_number(answer, ns_c_in, 2);
	add_number(answer, TTL_SECONDS, 4);
	add_number(answer, NS_INADDRSZ, 2);
	add_number(answer, address, NS_INADDRSZ);
}

/* Whether the question is followed by an OPT record, without which an answer may have none. */
static bool takes_options(const unsigned char *query, size_t len, size_t end)
{
	return number_at(query + ADDITIONS_AT) > 0 && end + 1 + NS_RRFIXEDSZ <= len &&
	       query[end] == 0 && number_at(query + end + 1) == ns_t_opt;
}

static void add_reason(struct dns_answer *answer)
{
	const uint32_t len = sizeof(REASON) - 1;

	answer->packet[ADDITIONS_AT + 1] = 1;
	add_number(answer, 0, 1); /* The root's name. */
	add_number(answer, ns_t_opt, 2);
	add_number(answer, DNS_PACKET_MAX, 2);
	add_number(answer, 0, 4); /* The version and flags. */
	add_number(answer, 6 + len, 2);
	add_number(answer, OPTION_ERROR, 2);
	add_number(answer, 2 + len, 2);
	add_number(answer, ERROR_BLOCKED, 2);
	memcpy(answer->packet + answer->len, REASON, len);
	answer->len += len;
}

static ns_rcode resolve(const struct net_rules *rules, const struct question *question,
                        struct dns_answer *answer)
{
	struct authority asked;

	if (question->odd || !authority_parse(question->name, question->name_len, &asked) ||
	    host_is_address(asked.host) || host_covers("*.arpa", asked.host))
		return ns_r_nxdomain;

	uint32_t address =
		streq(asked.host, LOCALHOST) ? INADDR_LOOPBACK : net_map_address(rules, asked.host);

	answer->question_end = question->end;
	answer->wants_address = question->type == ns_t_a && question->class == ns_c_in;
	if (!address) {
		memcpy(answer->refused, asked.host, sizeof(answer->refused));
		return ns_r_nxdomain;
	}
	if (answer->wants_address)
		add_address(answer, address);
	return ns_r_noerror;
}

void dns_answer(const struct net_rules *rules, const unsigned char *query, size_t len,
                struct dns_answer *ret_answer)
{
	struct question question = { 0 };
	unsigned char *packet = ret_answer->packet;
	ns_rcode result;

	*ret_answer = (struct dns_answer){ 0 };
	if (len < NS_HFIXEDSZ || (query[FLAGS_AT] & IS_RESPONSE))
		return;
	ret_answer->len = NS_HFIXEDSZ;
	if (query[FLAGS_AT] & OPCODE) {
		result = ns_r_notimpl;
	} else if (!read_question(query, len, &question)) {
		result = ns_r_formerr;
	} else {
		memcpy(packet + NS_HFIXEDSZ, query + NS_HFIXEDSZ, question.end - NS_HFIXEDSZ);
		packet[QUESTIONS_AT + 1] = 1;
		ret_answer->len = question.end;
		result = resolve(rules, &question, ret_answer);
		if (ret_answer->refused[0] && takes_options(query, len, question.end))
			add_reason(ret_answer);
	}
	memcpy(packet, query, FLAGS_AT);
	packet[FLAGS_AT] =
		IS_RESPONSE | AUTHORITATIVE | (query[FLAGS_AT] & (OPCODE | RECURSION_DESIRED));
	packet[RESULT_AT] = (unsigned char)(RECURSION_AVAILABLE | result);
}

void dns_answer_accept(struct dns_answer *answer, uint32_t address)
{
	answer->refused[0] = '\0';
	answer->len = answer->question_end;
	answer->packet[ADDITIONS_AT + 1] = 0;
	answer->packet[RESULT_AT] = RECURSION_AVAILABLE | ns_r_noerror;
	if (answer->wants_address)
		add_address(answer, address);
}
