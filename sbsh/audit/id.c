#include "audit/id.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void record_new_id(char ret_id[RECORD_ID_SIZE])
{
	snprintf(ret_id, RECORD_ID_SIZE, "%08x%08x", arc4random(), arc4random());
}

bool record_is_id(const char *text)
{
	return strlen(text) == RECORD_ID_SIZE - 1 && !text[strspn(text, "0123456789abcdef")];
}
