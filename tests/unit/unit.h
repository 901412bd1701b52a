/* Each NAME_test.c is a program of its own: it defines unit_add_tests(), and main.c runs them. */
#pragma once

#include <check.h>
#include <stdint.h>

void unit_add_tests(TCase *tests);

/* A number below bound from a seeded sequence that restarts in each test. SEED picks another. */
uint32_t unit_random(uint32_t bound);
