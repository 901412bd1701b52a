/* A file of the source tree as a string in the program. The Makefile must name the dependency. */
#pragma once

#define EMBED(name, path) \
	__asm__(".pushsection .rodata\n" \
	        ".global " #name "\n" \
	        ".hidden " #name "\n" #name ":\n" \
	        ".incbin \"" path "\"\n" \
	        ".byte 0\n" \
	        ".popsection")
