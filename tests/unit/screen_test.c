#include <string.h>

#include "base/alloc.h"
#include "runner/screen.h"
#include "unit.h"

static const struct {
	const char *output;
	bool is_alternate;
} cases[] = {
	{ "plain [?1049h", false },
	{ "a\033[?1049hb", true },
	{ "\033[?47h", true },
	{ "\033[?1049h\033[?1049l", false },
	{ "\033[?1;1049;25h", true },
	{ "\033[?1049h\033[?25l", true },
	{ "\033[?10490h\033[1049h", false },
	{ "\033\033[?1\033[?1047h", true },
};

START_TEST(the_alternate_screen_is_followed_wherever_the_output_is_cut)
{
	const char *output = cases[_i].output;

	for (size_t cut = 0; cut <= strlen(output); cut++) {
		struct screen screen = { 0 };

		screen_scan(&screen, output, cut);
		screen_scan(&screen, output + cut, strlen(output) - cut);
		ck_assert(screen_is_taken(&screen, -1) == cases[_i].is_alternate);
	}
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_alternate_screen_is_followed_wherever_the_output_is_cut, 0,
	                    ARRAY_LEN(cases));
}
