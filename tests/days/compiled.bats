#!/usr/bin/env bats
# Rust and Go: a test fails, is mended, and passes. C: AddressSanitizer and gdb find a fault.
load ../harness/days

rust_day() {
	put .gitignore target
	put Cargo.toml '[package]' 'name = "calc"' 'version = "0.1.0"' 'edition = "2021"'
	put src/lib.rs 'pub fn add(a: i32, b: i32) -> i32 { a - b }' '#[test]' 'fn adds() { assert_eq!(add(2, 2), 4); }'
	begin_day "$1"
	fails 'cargo test' 'test adds \.\.\. FAILED'
	mend src/lib.rs 'a - b' 'a + b'
	succeeds 'cargo test' 'test adds \.\.\. ok'
	end_day Cargo.lock src/lib.rs
}

go_day() {
	put go.mod 'module calc' 'go 1.19'
	put calc.go 'package calc' 'func Add(a, b int) int { return a - b }'
	put calc_test.go 'package calc' 'import "testing"' 'func TestAdd(t *testing.T) { if Add(2, 2) != 4 { t.Fail() } }'
	begin_day "$1"
	fails 'go test ./...' 'FAIL: TestAdd'
	mend calc.go 'a - b' 'a + b'
	succeeds 'gofmt -w calc.go && go test ./...' '^ok.*calc'
	end_day calc.go
}

c_day() {
	put .gitignore build
	put CMakeLists.txt 'cmake_minimum_required(VERSION 3.20)' 'project(fill C)' 'add_executable(fill fill.c)' \
		'enable_testing()' 'add_test(NAME fill COMMAND fill)'
	put fill.c '#include <stdlib.h>' 'int main(void) {' '	int *cells = malloc(4 * sizeof(int));' \
		'	for (int i = 0; i <= 4; i++)' '		cells[i] = i;' '	free(cells);' '}'
	begin_day "$1"
	succeeds 'cmake -B build -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-fsanitize=address && cmake --build build'
	fails 'ctest --test-dir build --output-on-failure' 'AddressSanitizer: heap-buffer-overflow' 'fill.c:5'
	succeeds "gdb -batch -ex 'break fill.c:5 if i > 3' -ex run -ex 'print i' build/fill" '^[$]1 = 4'
	mend fill.c 'i <= 4' 'i < 4'
	succeeds 'cmake --build build && ctest --test-dir build --output-on-failure' '100% tests passed'
	logged exec '.argv[0] | endswith("build/fill")'
	end_day fill.c
}

@test "a day of Rust over SSH" { rust_day ssh; }
@test "a day of Rust through MCP" { rust_day mcp; }
@test "a day of Go over SSH" { go_day ssh; }
@test "a day of Go through MCP" { go_day mcp; }
@test "a day of C over SSH" { c_day ssh; }
@test "a day of C through MCP" { c_day mcp; }
