#include "ctl/image/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

#define REDRAW_MS 100
#define WIPE "\r\033[K"

static struct {
	bool shown;
	char label[32];
	uint64_t done;
	uint64_t total;
	uint64_t next_draw;
} bar;

static void draw(void)
{
	static const char full[] = "##############################";
	const int width = sizeof(full) - 1;
	double part = bar.done < bar.total ? (double)bar.done / (double)bar.total : 1;

	if (bar.total > 0)
		fprintf(stderr, WIPE "%-16s [%-*.*s] %3.0f%%", bar.label, width,
		        (int)(part * width), full, part * 100);
	else
		fprintf(stderr, WIPE "%-16s %.0f MB", bar.label, (double)bar.done / 1e6);
	bar.next_draw = clock_deadline(REDRAW_MS);
}

void progress_begin(const char *label, uint64_t total)
{
	bar.shown = isatty(STDERR_FILENO);
	snprintf(bar.label, sizeof(bar.label), "%s", label);
	bar.done = 0;
	bar.total = total;
	if (bar.shown)
		draw();
}

void progress_add(uint64_t bytes)
{
	bar.done += bytes;
	if (bar.shown && clock_ms_until(bar.next_draw) == 0)
		draw();
}

void progress_end(void)
{
	if (isatty(STDERR_FILENO))
		fputs(WIPE, stderr);
	bar.shown = false;
}
