/* Rules and entries as an index holds them, with texts and numbers in place of pointers. */
#pragma once

#include "verdict/index/index.h"

/* Raise it when the index changes. */
#define INDEX_VERSION 0x73627201U

struct stored_rule {
	uint32_t text;
	uint32_t file;
	uint32_t line;
	uint32_t set;
	uint32_t program; /* The arguments follow it. */
	uint32_t arguments_len;
	uint32_t never;
	uint32_t tool;
	uint32_t subcommands;
	uint32_t grant;
	uint32_t next_in_entry;
	uint32_t next_of_tool;
	uint32_t kind : 2;
	uint32_t optional_tail : 1;
	uint32_t is_claude : 1;
	uint32_t is_everything : 1;
	uint32_t is_implied : 1;
	uint32_t drops_variables : 1;
};

struct stored_tool {
	uint32_t runs;
	uint32_t multicall;
	struct index_list options;
	struct index_list value_options;
	struct index_list other_files;
};

struct stored_entry {
	uint32_t key;
	uint32_t next_in_bucket;
	uint32_t rules[KIND_COUNT];
	struct index_list shortlists[KIND_RUNS];
	struct index_list tool; /* One struct stored_tool, or none. */
};
