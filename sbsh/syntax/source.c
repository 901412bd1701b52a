/* The texts that the cursor moves in, and what is known of their brackets. */
#include "syntax/parser.h"

static size_t origin_of(const struct source *source, size_t offset)
{
	return source->origin ? source->origin[offset] : offset;
}

struct syntax_range source_locate(const struct parser *p, struct syntax_range range)
{
	return (struct syntax_range){ origin_of(p->at.source, range.begin),
		                      origin_of(p->at.source, range.end) };
}

struct source *source_copy(struct parser *p, struct syntax_range range, source_filter *filter,
                           void *state)
{
	const struct source *from = p->at.source;
	struct source *copy = arena_alloc(p->arena, sizeof(*copy));
	size_t room = range.end - range.begin + 1;
	char *text = arena_alloc(p->arena, room);
	size_t *origin = arena_alloc(p->arena, room * sizeof(*origin));
	size_t len = 0;

	for (size_t pos = range.begin; pos < range.end; pos++) {
		origin[len] = origin_of(from, pos);
		pos += filter(from->text, pos, range.end, state);
		if (pos < range.end)
			text[len++] = from->text[pos];
	}
	origin[len] = origin_of(from, range.end);
	*copy = (struct source){ .text = text, .len = len, .origin = origin };
	return copy;
}

bool source_skip_pair(struct parser *p, enum pair pair, size_t opened_at)
{
	const size_t *ends = p->at.source->ends[pair];

	if (!ends || !ends[opened_at] || ends[opened_at] > p->at.end)
		return false;
	p->at.pos = ends[opened_at];
	return true;
}

void source_end_pair(struct parser *p, enum pair pair, size_t opened_at)
{
	struct source *source = p->at.source;

	if (!source->ends[pair])
		source->ends[pair] = arena_alloc(p->arena, source->len * sizeof(size_t));
	source->ends[pair][opened_at] = p->at.pos;
}
