/* A prompt's text, in the form that libedit can show. */
#pragma once

/* The caller frees it. */
char *markup_for_libedit(const char *prompt);
