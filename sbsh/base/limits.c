#include "base/limits.h"

void limits_pack(const struct limits *limits, struct buf *out)
{
	const struct limit all[] = { limits->memory, limits->millicpus, limits->cpu_shares,
		                     limits->pids };

	for (size_t i = 0; i < ARRAY_LEN(all); i++) {
		pack_u64(out, all[i].value);
		pack_u32(out, all[i].asked);
	}
}

struct limits limits_unpack(struct reader *in)
{
	struct limit all[4];

	for (size_t i = 0; i < ARRAY_LEN(all); i++) {
		all[i].value = reader_u64(in);
		all[i].asked = reader_u32(in);
	}
	return (struct limits){ all[0], all[1], all[2], all[3] };
}
