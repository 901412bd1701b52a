#!/usr/bin/env bats
# sbshctl metrics, as Prometheus's own checker sees it.
load ../harness/lib

@test "promtool accepts the metrics of real commands, and of any account's name" {
	command -v promtool >/dev/null || skip "there is no promtool"
	agent 'ls'
	agent 'rm notes.txt'
	logged refuse
	{ new_lines && new_lines | jq -c '.user = "a\"b\\c\nd"'; } >"$SCRATCH/log"
	try sbshctl metrics "$SCRATCH/log"
	out_has '^sbsh_commands_total\{user="agent",outcome="succeeded"\} 1$'
	out_has '^sbsh_commands_total\{user="agent",outcome="refused"\} 1$'
	promtool check metrics <"$OUT"
	not promtool check metrics < <(sed 's/\\"/"/' "$OUT")
}
