/*
 * Chromium takes further authorities only from an NSS database, which is an SQLite file. This one
 * is two pages of fixed shape, so it is written without loading either library for each command.
 */
#pragma once

#include <openssl/x509.h>

#include "base/buf.h"

/* Appends a cert9.db that trusts one small certificate to vouch for servers. */
void nss_database_make(const X509 *authority, struct buf *out);
