#include "ctl/image/gzip_check.h"

#include "base/buf.h"

#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

int gzip_check_add(struct gzip_check *check, const void *bytes, size_t len, struct error *err)
{
	z_stream *inflater = &check->inflater;
	Bytef unused[32 * 1024];

	if (!inflater->state && inflateInit2(inflater, GZIP_WINDOW_BITS) != Z_OK)
		out_of_memory();
	if (len == 0 && inflater->total_out > 0)
		return error_msg(err, "its gzip data is cut short");
	inflater->next_in = (Bytef *)bytes;
	inflater->avail_in = (uInt)len;
	while (!check->is_over && inflater->avail_in > 0) {
		inflater->next_out = unused;
		inflater->avail_out = sizeof(unused);

		int status = inflate(inflater, Z_NO_FLUSH);

		if (status == Z_MEM_ERROR)
			out_of_memory();
		if (status == Z_STREAM_END)
			inflateReset(inflater);
		else if (status != Z_OK && inflater->total_out > 0)
			return error_msg(err, "its gzip data is damaged (%s)", inflater->msg ?: "");
		else if (status != Z_OK)
			check->is_over = true;
	}
	return 0;
}

void gzip_check_free(struct gzip_check *check)
{
	inflateEnd(&check->inflater);
}
