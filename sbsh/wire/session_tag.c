#include "wire/session_tag.h"

#include <md5.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"

#define PREFIX "sbsh-client-"

/* Any account can list the addresses, and 16 bits tell it little of a name. */
uint32_t session_tag_of(const char *session)
{
	uint8_t digest[MD5_DIGEST_LENGTH];
	MD5_CTX context;

	MD5Init(&context);
	MD5Update(&context, (const uint8_t *)session, strlen(session));
	MD5Final(digest, &context);
	return (uint32_t)digest[0] << 8 | digest[1];
}

/* The address is an abstract one. A process may have several connections at once. */
void session_tag_bind(int fd, const char *session)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!session[0])
		return;
	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, PREFIX "%04x-%08x",
	         session_tag_of(session), arc4random());
	(void)bind(fd, (const struct sockaddr *)&address, sizeof(address));
}

uint32_t session_tag_of_peer(int fd)
{
	struct sockaddr_un address = { 0 };

	/* The last byte stays NUL. */
	getpeername(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) - 1 });

	const char *tag = text_after(address.sun_path + 1, PREFIX);

	return tag ? (uint16_t)strtoul(tag, NULL, 16) : session_tag_of("");
}
