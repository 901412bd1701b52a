#include "session/loopback/listeners.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/error.h"

#define DUMP_BYTES (32UL * 1024)

static bool is_ipv6_only(struct nlmsghdr *header)
{
	int left = (int)(header->nlmsg_len - NLMSG_LENGTH(sizeof(struct inet_diag_msg)));
	struct rtattr *attribute = (void *)((struct inet_diag_msg *)NLMSG_DATA(header) + 1);

	for (; RTA_OK(attribute, left); attribute = RTA_NEXT(attribute, left))
		if (attribute->rta_type == INET_DIAG_SKV6ONLY)
			return *(uint8_t *)RTA_DATA(attribute);
	return false;
}

static void add_reported(struct nlmsghdr *header, struct listeners *list)
{
	const struct inet_diag_msg *report = NLMSG_DATA(header);
	struct listener listener;
	union address *address = &listener.address;

	memset(&listener, 0, sizeof(listener));
	listener.is_ipv6_only = is_ipv6_only(header);
	listener.inode = report->idiag_inode;
	address->ipv4.sin_family = report->idiag_family;
	address->ipv4.sin_port = report->id.idiag_sport;
	if (report->idiag_family == AF_INET)
		address->ipv4.sin_addr.s_addr = report->id.idiag_src[0];
	else
		memcpy(&address->ipv6.sin6_addr, report->id.idiag_src, sizeof(struct in6_addr));
	listeners_add(list, &listener);
}

static int receive_dump(int diag_fd, struct listeners *list)
{
	static struct nlmsghdr buffer[DUMP_BYTES / sizeof(struct nlmsghdr)];

	for (ssize_t left; (left = recv(diag_fd, buffer, sizeof(buffer), MSG_DONTWAIT)) > 0;) {
		for (struct nlmsghdr *at = buffer; NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
			if (at->nlmsg_type != SOCK_DIAG_BY_FAMILY)
				return at->nlmsg_type == NLMSG_DONE ? 0 : -EPROTO;
			add_reported(at, list);
		}
	}
	return -EIO;
}

static int list_family(int diag_fd, uint8_t family, struct listeners *list)
{
	const struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 query;
	} request = {
		{ .nlmsg_len = sizeof(request),
		  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
		  .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP },
		{ family, IPPROTO_TCP, .idiag_states = 1U << TCP_LISTEN },
	};

	return send(diag_fd, &request, sizeof(request), 0) < 0 ? -errno
	                                                       : receive_dump(diag_fd, list);
}

int listeners_list(int diag_fd, struct listeners *list)
{
	TRY(list_family(diag_fd, AF_INET, list));
	return list_family(diag_fd, AF_INET6, list);
}

void listeners_add(struct listeners *list, const struct listener *listener)
{
	list->items = xreallocarray(list->items, list->len + 1, sizeof(*listener));
	memcpy(&list->items[list->len++], listener, sizeof(*listener));
}

bool listeners_have_inode(const struct listeners *list, uint32_t inode)
{
	for (size_t i = 0; i < list->len; i++)
		if (list->items[i].inode == inode)
			return true;
	return false;
}

void listeners_free(struct listeners *list)
{
	free(list->items);
	*list = (struct listeners){ 0 };
}

uint16_t listener_port(const struct listener *listener)
{
	return ntohs(listener->address.ipv4.sin_port);
}

bool listener_has_same_address(const struct listener *one, const struct listener *other)
{
	return memcmp(&one->address.ipv6, &other->address.ipv6, sizeof(one->address.ipv6)) == 0 &&
	       one->is_ipv6_only == other->is_ipv6_only;
}

/* The kernel takes a wildcard for the loopback, but Docker's loopback may lack ::1. */
union address listener_destination(const struct listener *listener)
{
	union address address = listener->address;

	if (address.any.sa_family == AF_INET6 && !listener->is_ipv6_only &&
	    IN6_IS_ADDR_UNSPECIFIED(&address.ipv6.sin6_addr))
		address.ipv4 = (struct sockaddr_in){ .sin_family = AF_INET,
			                             .sin_port = address.ipv6.sin6_port,
			                             .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	return address;
}
