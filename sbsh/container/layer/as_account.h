/* Keeps root from reading or parsing a workspace's files with its own rights. */
#pragma once

#include "base/buf.h"
#include "container/layer/idmap.h"

/* They borrow the account's groups. */
struct file_ids file_ids_of(const struct account *account);

typedef int account_work(const void *input, struct buf *output, struct error *err);

/*
 * Calls work. Where the caller is root, it does so in a child process that has these ids,
 * and no descriptor but the standard ones and keep_fd. Only the output and the error come back.
 */
int as_account(const struct file_ids *ids, int keep_fd, account_work *work, const void *input,
               struct buf *output, struct error *err);
