/* Sixteen random hex digits, which name one command. */
#pragma once

#include <stdbool.h>

#define RECORD_ID_SIZE 17

void record_new_id(char ret_id[RECORD_ID_SIZE]);
bool record_is_id(const char *text);
