/* sshd discards a subsystem's standard error, so an SFTP client is told in its own protocol. */
#pragma once

/*
 * If the line was an SFTP server that sbsh did not start, as its status says, answers each request
 * on standard input with that refusal or failure, until the client leaves.
 */
void sftp_explain(const char *line, int status);
