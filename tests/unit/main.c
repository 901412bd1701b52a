#include <errno.h>
#include <stdlib.h>

#include "unit.h"

#define TIMEOUT_SECONDS 120

static uint64_t random_state = 1;

uint32_t unit_random(uint32_t bound)
{
	random_state = random_state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(random_state >> 33) % bound;
}

int main(void)
{
	Suite *suite = suite_create(program_invocation_short_name);
	TCase *tests = tcase_create("unit");
	const char *seed = getenv("SEED");

	if (seed)
		random_state = strtoull(seed, NULL, 10);
	tcase_set_timeout(tests, TIMEOUT_SECONDS);
	unit_add_tests(tests);
	suite_add_tcase(suite, tests);

	SRunner *runner = srunner_create(suite);

	srunner_run_all(runner, CK_ENV);

	int failed = srunner_ntests_failed(runner);

	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
