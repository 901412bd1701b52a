/* What the files of work/ share, and no caller needs. */
#pragma once

#include "work/work.h"

/* The bytes of the state file. */
void work_state_pack(const struct work *work, struct buf *out);
/* Fills an empty work, which the caller closes whatever the result. -EBADMSG with the reason. */
int work_state_unpack(struct bytes state, struct work *work, struct error *err);
void work_digest(struct bytes bytes, uint8_t ret_digest[SHA256_DIGEST_LENGTH]);
/* Makes the data file, if there is none yet. */
int work_start_data(struct work *work, struct error *err);
/* -EDQUOT if size is past max_bytes. */
int work_check_size(const struct work *work, uint64_t size, struct error *err);
