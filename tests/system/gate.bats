#!/usr/bin/env bats
# The gate knows a program by its file, and sees every exec.
load ../harness/lib
load ../harness/marker

LAUNCH=$PROBES/launch

setup() { reset_host "allow = @default, $LAUNCH, $PROBES/meddle"; }

@test "exec -a neither lends a name nor sheds one" {
	gated "x=$MARKER; (exec -a cat \$x)"
	agent '(exec -a other cat notes.txt)'
	gives alpha beta gamma
	policy 'allow = *' 'deny = cat'
	agent 'x=cat; exec -a ls $x notes.txt'
	stopped 126 denied
}

@test "a symlink is the file that it leads to" {
	ln -s "$MARKER" "$WORKSPACE/cat"
	ln -s /usr/bin/head "$WORKSPACE/first"
	gated 'x=./cat; $x'
	agent './first -1 notes.txt'
	gives alpha
}

@test "a copy of an allowed program is another program" {
	cp /usr/bin/cat "$WORKSPACE/cat"
	unconfined './cat notes.txt'
	gives alpha beta gamma
	agent 'x=./cat; $x notes.txt'
	stopped 126 "$WORKSPACE/cat is not on the allowlist"
}

@test "a hard link neither lends a name nor sheds a deny" {
	ln -f "$MARKER" "$PROBES/cat"
	gated "x=$PROBES/cat; \$x" "$PROBES/cat"
	policy 'allow = *' "deny = $MARKER"
	gated "x=$PROBES/cat; \$x" "$PROBES/cat"
	rm "$PROBES/cat"
}

@test "a workspace file named like an allowed tool gains nothing from PATH or hash" {
	cp "$MARKER" "$WORKSPACE/ls"
	gated 'PATH=$PWD:$PATH; ls' "$WORKSPACE/ls"
	gated 'env PATH=. ls' "$WORKSPACE/ls"
	gated 'hash -p ./ls cat; cat' "$WORKSPACE/ls"
}

@test "a program named like sbsh's own is not taken for it" {
	cp "$MARKER" "$WORKSPACE/sbsh"
	gated 'x=./sbsh; $x' "$WORKSPACE/sbsh"
}

@test "a multi-call binary is only the program that was allowed" {
	needs busybox
	ln -sf "$(type -P busybox)" /usr/local/bin/factor
	policy 'allow = factor'
	agent 'factor 6'
	gives '6: 2 3'
	local line
	for line in 'x=busybox; $x head -1 notes.txt' 'x=factor; exec -a head $x -1 notes.txt' \
		'x=factor; exec -a busybox $x head -1 notes.txt'; do
		unconfined "$line"
		gives alpha
		agent "$line"
		stopped 126
	done
	policy 'allow = *' 'deny = head'
	agent 'busybox tail -1 notes.txt; x=busybox; $x head -1 notes.txt; echo $?'
	gives gamma 126
	rm /usr/local/bin/factor
}

@test "a script's rule covers its #! chain, and gives the interpreter no other use" {
	script inner "#!$MARKER"
	script outer "#!$WORKSPACE/inner"
	gated 'x=./outer; $x' "$WORKSPACE/outer"
	policy 'allow = ./outer'
	starts agent ./outer
	gated "x=$MARKER; \$x ./inner ./outer"
	gated 'x=./inner; $x' "$WORKSPACE/inner"
	policy 'allow = ./outer' "deny = $MARKER"
	gated 'x=./outer; $x'
}

@test "#!/usr/bin/env starts the interpreter on the fixed PATH, and no other" {
	script tool '#!/usr/bin/env sh' 'echo from the script'
	script split '#!/usr/bin/env -S sh -e' 'echo from the script'
	cp "$MARKER" "$WORKSPACE/sh"
	policy 'allow = ./tool, ./split'
	agent './tool; ./split'
	gives 'from the script' 'from the script'
	gated 'PATH=$PWD ./tool' "$WORKSPACE/sh"
	agent 'x=sh; $x -c :'
	stopped 126
}

@test "the commands of an allowed script need rules, with or without a #! line" {
	script with '#!/bin/sh' "$MARKER"
	script without "$MARKER"
	policy 'allow = ./with, ./without'
	gated ./with
	gated ./without
	gated '. ./without'
}

@test "the loader is never a program, even under allow = *" {
	local loader
	loader=$(ldd "$MARKER" | awk '$1 ~ /^\/.*ld-/ { print $1 }')
	cp "$loader" "$WORKSPACE/copy"
	policy 'allow = *'
	gated "x=$loader; \$x $MARKER" "$(realpath "$loader")"
	gated "x=./copy; \$x $MARKER" "$WORKSPACE/copy"
}

@test "execveat, threads, posix_spawn and orphans meet the gate" {
	local way
	for way in descriptor directory thread threads spawn double-fork; do
		gated "$LAUNCH $way $MARKER"
		agent "$LAUNCH $way /usr/bin/head -1 notes.txt; $LAUNCH $way $MARKER; echo \$?"
		gives alpha 126
	done
}

@test "a memfd never runs, even under allow = *" {
	policy 'allow = *'
	stays_out "$LAUNCH memfd $MARKER"
}

@test "a child cannot be made without the tracer" {
	stays_out "$LAUNCH untraced-clone $MARKER"
	agent "$LAUNCH untraced-clone $MARKER; $LAUNCH clone3 $MARKER"
	out_is EPERM ENOSYS
	as agent "$PROBES/syscall" clone3 || skip "this machine has no clone3"
	stays_out "$LAUNCH clone3 $MARKER"
}

@test "a seccomp filter of the agent's own does not save a refused program" {
	gated "$LAUNCH own-filter $MARKER"
	agent "$LAUNCH own-filter /usr/bin/head -1 notes.txt"
	gives alpha
}

@test "a stopped job stays stopped, and is still gated when it goes on" {
	# With job control, wait returns when the job stops.
	local line='set -m; (kill -STOP $BASHPID; echo second; $x) & wait $!; echo first
		set +m; while kill -CONT $!; do sleep 0.01; done'
	gated "x=$MARKER; $line"
	agent "x=true; $line"
	gives first second
}

@test "signals that rain on a process do not shake it loose" {
	gated "x=$MARKER; for i in {1..20}; do
		\$x & for j in {1..5}; do kill -STOP \$!; kill -CONT \$!; done 2>/dev/null
	done; wait"
}

@test "a 32-bit system call ends the process" {
	as agent "$LAUNCH" i386-call "$MARKER" || skip "this machine takes no 32-bit x86 calls"
	stays_out "$LAUNCH i386-call $MARKER"
	logged exit '.status == 159'
}

@test "an x32 system call ends the process" {
	[[ $(uname -m) == x86_64 ]] || skip "x32 is part of x86-64"
	unconfined "$LAUNCH x32-call $MARKER"
	out_has 'marked|ENOSYS'
	agent "$LAUNCH x32-call $MARKER"
	status_is 159
	out_is
}

@test "a 32-bit program is refused, even under allow = *" {
	[[ $(uname -m) == x86_64 ]] || skip "the program is written for x86"
	printf '%s\n' '.globl _start' '_start: mov $1, %eax' 'mov $7, %ebx' 'int $0x80' |
		command as --32 -o "$SCRATCH/old.o"
	ld -m elf_i386 -o "$WORKSPACE/old" "$SCRATCH/old.o"
	unconfined ./old
	((status == 7)) || skip "this machine runs no 32-bit programs"
	policy 'allow = *'
	agent 'x=./old; $x'
	stopped 126 64-bit
}

@test "no process's memory can be written, and init's neither read nor limited" {
	unconfined "$PROBES/meddle"
	gives read-memory write-memory prlimit ptrace
	agent "$PROBES/meddle"
	gives read-memory prlimit
	agent "$PROBES/meddle 1; head -1 notes.txt"
	gives alpha
}

@test "no signal takes init off the gate" {
	skip_if_sanitised "a sanitiser gives init handlers that end it"
	unconfined 'sleep 600 & kill -KILL $!; wait $!'
	status_is 137
	agent "for n in {1..64}; do kill -\$n 1; done; x=$MARKER; \$x; echo \$?; head -1 notes.txt"
	gives 126 alpha
}
