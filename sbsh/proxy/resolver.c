#include "proxy/resolver.h"

#include <netdb.h>
#include <signal.h>
#include <strings.h>

#include "base/text.h"

/* Look-ups that nobody waits for any more count too, until the C library lets go of them. */
#define LOOKUPS_MAX 2048

struct lookup {
	struct lookup *next;
	const struct waker *waker; /* NULL after lookup_drop(). */
	struct gaicb request;
	char host[HOST_BYTES_MAX + 1];
	int result;
};

static void release(struct lookup *lookup)
{
	if (lookup->request.ar_result)
		freeaddrinfo(lookup->request.ar_result);
	free(lookup);
}

static struct lookup *take_finished(struct resolver *resolver)
{
	for (struct lookup **at = &resolver->lookups; *at; at = &(*at)->next) {
		struct lookup *lookup = *at;

		lookup->result = gai_error(&lookup->request);
		if (lookup->result != EAI_INPROGRESS) {
			*at = lookup->next;
			resolver->count--;
			return lookup;
		}
	}
	return NULL;
}

static void on_finished(evutil_socket_t number, short what, void *resolver)
{
	(void)number, (void)what;
	for (struct lookup *lookup; (lookup = take_finished(resolver));) {
		/* The library's thread may still hold the request; this waits for its lock. */
		(void)gai_cancel(&lookup->request);
		if (lookup->waker)
			lookup->waker->wake(lookup->waker->owner);
		else
			release(lookup);
	}
}

void resolver_init(struct resolver *resolver, struct event_base *base)
{
	/* libevent restores this disposition when it is done, and a look-up may end later. */
	(void)signal(SIGUSR1, SIG_IGN);
	*resolver =
		(struct resolver){ .finished = evsignal_new(base, SIGUSR1, on_finished, resolver) };
	if (!resolver->finished || event_add(resolver->finished, NULL) < 0)
		out_of_memory();
}

void resolver_free(struct resolver *resolver)
{
	if (resolver->finished)
		event_free(resolver->finished);
}

struct lookup *lookup_start(struct resolver *resolver, const char *host, const struct waker *waker)
{
	static const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct sigevent notice = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	struct lookup *lookup = xcalloc(1, sizeof(*lookup));
	struct gaicb *requests[] = { &lookup->request };

	memcpy(lookup->host, host, strnlen(host, HOST_BYTES_MAX));
	lookup->waker = waker;
	lookup->request = (struct gaicb){ .ar_name = lookup->host, .ar_request = &hints };
	lookup->result = EAI_AGAIN;
	if (resolver->count >= LOOKUPS_MAX)
		return lookup;

	int result = getaddrinfo_a(GAI_NOWAIT, requests, 1, &notice);

	/* glibc has then queued the request, but will not say when it is done with it. */
	if (result == EAI_AGAIN)
		out_of_memory();
	if (result == 0) {
		lookup->result = EAI_INPROGRESS;
		lookup->next = resolver->lookups;
		resolver->lookups = lookup;
		resolver->count++;
	}
	return lookup;
}

static struct in6_addr address_of(const struct addrinfo *found)
{
	struct in6_addr address = { .s6_addr = { [10] = 0xff, 0xff } };

	if (found->ai_family == AF_INET6)
		return ((const struct sockaddr_in6 *)found->ai_addr)->sin6_addr;
	address.s6_addr32[3] = ((const struct sockaddr_in *)found->ai_addr)->sin_addr.s_addr;
	return address;
}

int lookup_result(struct lookup *lookup, struct addresses *ret_addresses)
{
	if (lookup->result != 0)
		return lookup->result;
	ret_addresses->len = 0;
	for (const struct addrinfo *found = lookup->request.ar_result;
	     found && ret_addresses->len < ADDRESSES_MAX; found = found->ai_next)
		ret_addresses->items[ret_addresses->len++] = address_of(found);
	return 0;
}

void lookup_drop(struct lookup *lookup)
{
	if (lookup && lookup->result == EAI_INPROGRESS)
		lookup->waker = NULL;
	else if (lookup)
		release(lookup);
}

static bool line_has(char *line, const char *host, const struct in6_addr *address)
{
	static const char blanks[] = " \t\r";
	struct in6_addr listed;
	char *rest;

	line[strcspn(line, "#")] = '\0';

	const char *word = strtok_r(line, blanks, &rest);

	if (!word || !host_address(word, &listed) || !IN6_ARE_ADDR_EQUAL(&listed, address))
		return false;
	while ((word = strtok_r(NULL, blanks, &rest)))
		if (strcasecmp(word, host) == 0)
			return true;
	return false;
}

bool hosts_file_has(const char *text, const char *host, const struct in6_addr *address)
{
	auto_free char *copy = xstrdup(text);

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
		if (line_has(line, host, address))
			return true;
	return false;
}
