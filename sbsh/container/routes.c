#include "container/routes.h"

#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"

#define LOOPBACK_INDEX 1
#define LOOPBACK_NET 0x7f000000U

struct attribute {
	uint16_t type; /* 0 ends a list. */
	uint32_t value;
};

/* Sends a request whose attributes are all of four bytes, and waits for the kernel's answer. */
static int ask(int fd, uint16_t type, struct bytes body, const struct attribute *attributes)
{
	bool removes = type == RTM_DELRULE;
	struct nlmsghdr header = { .nlmsg_type = type,
		                   .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK |
		                                  (removes ? 0 : NLM_F_CREATE) };
	auto_buf struct buf request = { 0 };
	struct {
		struct nlmsghdr header;
		struct nlmsgerr result;
	} answer;

	buf_add(&request, &header, sizeof(header));
	buf_add(&request, body.data, body.len);
	for (; attributes->type; attributes++) {
		/* This one is a single byte, and the rest is padding. */
		bool is_byte = type == RTM_NEWRULE && attributes->type == FRA_IP_PROTO;
		struct rtattr head = { RTA_LENGTH(is_byte ? 1 : sizeof(uint32_t)),
			               attributes->type };

		buf_add(&request, &head, sizeof(head));
		pack_u32(&request, is_byte ? htole32(attributes->value) : attributes->value);
	}
	header.nlmsg_len = (uint32_t)request.len;
	memcpy(request.data, &header, sizeof(header));
	if (send(fd, request.data, request.len, 0) < 0 || recv(fd, &answer, sizeof(answer), 0) < 0)
		return -errno;
	return answer.result.error;
}

#define ASK(fd, type, body, ...) \
	ask(fd, type, (struct bytes){ (const char *)&(body), sizeof(body) }, \
	    (const struct attribute[]){ __VA_ARGS__, { 0 } })

/* The C library asks DNS for IPv4 only on a host that has some address besides 127.0.0.1. */
static int add_second_address(int fd)
{
	const struct ifaddrmsg address = { .ifa_family = AF_INET,
		                           .ifa_prefixlen = 32,
		                           .ifa_scope = RT_SCOPE_HOST,
		                           .ifa_index = LOOPBACK_INDEX };

	return ASK(fd, RTM_NEWADDR, address, { IFA_LOCAL, htonl(NET_DNS_ADDRESS) });
}

static int make_local(int fd, uint32_t address, unsigned char bits)
{
	const struct rtmsg route = { .rtm_family = AF_INET,
		                     .rtm_dst_len = bits,
		                     .rtm_table = RT_TABLE_LOCAL,
		                     .rtm_protocol = RTPROT_STATIC,
		                     .rtm_scope = RT_SCOPE_HOST,
		                     .rtm_type = RTN_LOCAL };
	int result = ASK(fd, RTM_NEWROUTE, route, { RTA_DST, htonl(address) },
	                 { RTA_OIF, LOOPBACK_INDEX }, { RTA_PREFSRC, htonl(INADDR_LOOPBACK) });

	return result == -EEXIST ? 0 : result;
}

/* In place of the rule by which all packets go by the local table: those to 127/8, and TCP. */
static int narrow_local_table(int fd)
{
	const struct fib_rule_hdr any = { .family = AF_INET,
		                          .table = RT_TABLE_LOCAL,
		                          .action = FR_ACT_TO_TBL };
	struct fib_rule_hdr to_net = any;

	to_net.dst_len = 8;
	return ASK(fd, RTM_NEWRULE, to_net, { FRA_PRIORITY, 1 }, { FRA_DST, htonl(LOOPBACK_NET) })
	               ?: ASK(fd, RTM_NEWRULE, any, { FRA_PRIORITY, 2 }, { FRA_IP_PROTO, IPPROTO_TCP })
	               ?: ASK(fd, RTM_DELRULE, any, { FRA_PRIORITY, 0 });
}

int routes_set_up(const struct endpoints *endpoints)
{
	auto_close int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	int result = fd < 0 ? -errno : add_second_address(fd);

	if (result == 0 && narrow_local_table(fd) == 0)
		return make_local(fd, INADDR_ANY, 0);
	for (size_t i = 0; i < endpoints->len && result == 0; i++)
		if (endpoints->items[i].address >> 24 != IN_LOOPBACKNET)
			result = make_local(fd, endpoints->items[i].address, 32);
	return result;
}
