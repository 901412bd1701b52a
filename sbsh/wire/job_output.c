#include "wire/job_output.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/fd.h"

int job_output_open(void)
{
	int fd = memfd_create("sbsh-job-output", MFD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static uint64_t read_total(int fd)
{
	uint64_t total;

	return pread(fd, &total, sizeof(total), 0) == sizeof(total) ? total : 0;
}

static off_t offset_of(uint64_t position)
{
	return (off_t)(sizeof(uint64_t) + position % JOB_OUTPUT_BYTES);
}

static size_t until_wrap(uint64_t position, uint64_t len)
{
	return MIN(len, JOB_OUTPUT_BYTES - position % JOB_OUTPUT_BYTES);
}

void job_output_append(int fd, struct bytes data)
{
	uint64_t total = read_total(fd);

	for (size_t at = 0, len; at < data.len; at += len, total += len) {
		len = until_wrap(total, data.len - at);
		if (fd_write_at(fd, data.data + at, len, offset_of(total)) < 0)
			return;
	}
	(void)fd_write_at(fd, &total, sizeof(total), 0);
}

uint64_t job_output_read(int fd, struct buf *out)
{
	uint64_t total = read_total(fd);
	uint64_t first = total - MIN(total, JOB_OUTPUT_BYTES);

	for (uint64_t at = first, len; at < total; at += len) {
		len = until_wrap(at, total - at);
		if (pread(fd, buf_reserve(out, len), len, offset_of(at)) != (ssize_t)len)
			break;
		buf_resize(out, out->len + len);
	}
	return first;
}
