#!/usr/bin/env bats
# Under the preset dev every program runs, untraced and on record, until a deny needs the gate.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/shell
load ../harness/parking

LAUNCH=$PROBES/launch
TRACER='grep TracerPid /proc/self/status'
UNTRACED=$'TracerPid:\t0'
CANNOT='^sbsh: debuggers, strace and leak checks cannot work here'

setup() { reset_host 'preset = dev'; }

# build NAME FLAG...: a program with a leak, an overflow and a race, which its argument chooses.
build() {
	gcc -g -pthread "${@:2}" -o "$WORKSPACE/$1" -x c - <<-'END'
		#include <pthread.h>
		#include <stdlib.h>
		#include <unistd.h>
		int shared;
		int twice(int n) { return 2 * n; }
		void *race(void *unused) { shared++; return unused; }
		void leak(void) { for (int i = 0; i < 9; i++) *(char *)malloc(8) = 1; }
		int main(int argc, char **argv) {
			pthread_t thread;
			if (argc == 1) return twice(21);
			if (*argv[1] == 'l') leak();
			if (*argv[1] == 'o') ((char *)malloc(8))[8] = 1;
			if (*argv[1] == 'r') pthread_create(&thread, 0, race, 0), usleep(100000), race(0), pthread_join(thread, 0);
		}
	END
}

# Prints the words that run a program of the host's. Docker's small image gets a copy.
tool() {
	[[ ${BACKEND-} ]] || { echo "$1" && return; }
	mkdir -p "$WORKSPACE/lib"
	ldd "/usr/bin/$1" | awk '/=>/ { print $3 }' | xargs cp -t "$WORKSPACE/lib" "/usr/bin/$1"
	[[ $1 != gdb ]] || cp -r /usr/lib/python3.* "$WORKSPACE/lib"
	echo "LD_LIBRARY_PATH=lib PYTHONHOME=$WORKSPACE lib/$1"
}

@test "dev runs any program, and check has no warning for it" {
	agent 'perl -e "print 6 * 7, qq(\n)"; ldd /usr/bin/true | grep -c libc.so'
	gives 42 1
	agent "$(ldd /usr/bin/true | grep -o '/\S*/ld-linux\S*') /usr/bin/echo loaded"
	gives loaded
	agent 'no-such-program'
	status_is 127
	try sbshctl check
	status_is 0
	out_lacks warning
	policy 'allow = *' 'trace = auto'
	try sbshctl check
	out_has 'warning: .*trace = auto: .*unverified'
}

@test "each program is on record, unverified, by its file and once" {
	put script '#!/bin/sh' 'env head -n 1 notes.txt'
	chmod +x "$WORKSPACE/script"
	agent './notes.txt 2>&-; ./missing 2>&-; ./script "a b" ""; exec false'
	status_is 1
	out_is alpha
	logged end
	same "$(records exec '[.path, .argv, .allowed, .unverified] | tojson')" \
		"[\"$WORKSPACE/script\",[\"./script\",\"a b\",\"\"],true,true]"'
["/usr/bin/env",["env","head","-n","1","notes.txt"],true,true]
["/usr/bin/head",["head","-n","1","notes.txt"],true,true]
["/usr/bin/false",["false"],true,true]'
	same "$(records exit '[.pid, .status] | tojson')" "[$(records exec .pid | tail -n 1),1]"
	logged start '.protections.gate == false'
}

@test "an exec fails or succeeds as in bash" {
	put plain 'echo no first line'
	chmod +x "$WORKSPACE/plain"
	ln -s nowhere "$WORKSPACE/dangling"
	ln -s /proc/self/fd/57 "$WORKSPACE/own"
	like_bash 'for p in ./plain ./dangling ./notes.txt notes.txt/x /usr /usr/bin/true/ /no/such//x ""; do
		env "$p"; echo $?; done
		exec 57</usr/bin/echo; ./own link; /dev/fd/57 descriptor; cd /usr/bin; /proc/self/cwd/echo cwd
		env true $(seq 50000); echo $?; /usr/bin/true "$(printf %200000s)"; echo $?'
	logged exec '.argv == ["/dev/fd/57", "descriptor"] and .path == "/usr/bin/echo"'
	logged exec '.argv == ["./own", "link"]'
}

@test "a signal whose handler lacks SA_RESTART fails no exec, bind or connect" {
	gcc -o "$WORKSPACE/ticking" -x c - <<-'END'
		#include <errno.h>
		#include <netinet/in.h>
		#include <signal.h>
		#include <stdio.h>
		#include <sys/wait.h>
		#include <unistd.h>
		volatile int ticks;
		void tick(int number) { ticks++; }
		int main(void) {
			struct sockaddr_in to = { AF_INET, htons(9), { htonl(INADDR_LOOPBACK) } };
			int broken = 0, fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
			sigaction(SIGALRM, &(struct sigaction){ .sa_handler = tick }, 0);
			if (fork()) return wait(0) < 0;
			for (ualarm(500, 500); ticks < 300;) {
				broken += execl("/missing", "missing", NULL) < 0 && errno == EINTR;
				broken += bind(fd, (void *)&to, 0) < 0 && errno == EINTR;
				broken += connect(fd, (void *)&to, sizeof(to)) < 0 && errno == EINTR;
			}
			printf("%d %d\n", broken, pause() < 0 && errno == EINTR);
		}
	END
	agent './ticking; for i in {1..40}; do sh -c ": & : & exec /bin/true" || echo failed; done'
	gives '0 1'
	policy 'preset = dev' 'deny = tac'
	agent ./ticking
	gives '0 1'
}

@test "a process with such a handler is traced only until its exec, or a debugger's request" {
	agent "sh -c 'grep TracerPid /proc/\$\$/status; $TRACER; exec $TRACER'"
	gives $'TracerPid:\t1' "$UNTRACED" "$UNTRACED"
	agent 'perl -e "\$SIG{CHLD} = sub {}; print syscall('"$(printf '#include <sys/syscall.h>\nSYS_ptrace' | cpp -P | tail -n 1)"', 0, 0, 0, 0), qq(\n)"'
	gives 0
	agent "mkfifo /tmp/in /tmp/out; sh -c 'echo >/tmp/out; read x </tmp/in; exit 7' & read </tmp/out
		kill -STOP \$!; kill -CONT \$!
		$(tool strace) -e trace=exit_group -p \$! 2>&1 | { read; echo >/tmp/in; tail -n 1; }"
	gives '+++ exited with 7 +++'
}

@test "gdb stops at a breakpoint, changes a variable and calls a function" {
	build plain
	agent "$(tool gdb) -nx -batch -ex 'break twice' -ex run -ex delete -ex 'print twice(n + 1)' \
		-ex 'set var n = 3' -ex continue ./plain"
	status_is 0
	out_has 'twice \(n=21\)'
	out_has '= 44$'
	out_has 'exited with code 06'
	logged exec ".path == \"$WORKSPACE/plain\""
}

@test "strace follows children, which are still on record" {
	agent "$(tool strace) -f -qq -e trace=execve sh -c 'head -n 1 notes.txt; true'"
	gives alpha
	err_has 'execve\("/usr/bin/head".* = 0'
	logged exec '.argv == ["head", "-n", "1", "notes.txt"]'
}

@test "AddressSanitizer, LeakSanitizer and ThreadSanitizer find their faults, and only those" {
	build asan -fsanitize=address -static-libasan
	build tsan -fsanitize=thread -static-libtsan
	agent './asan none'
	status_is 0
	err_is
	agent './asan overflow'
	err_has 'AddressSanitizer: heap-buffer-overflow'
	agent './asan leak'
	err_has 'LeakSanitizer: detected memory leaks'
	agent 'setarch -R ./tsan race'
	err_has 'ThreadSanitizer: data race'
}

@test "a deny holds, by the gate, and one line tells a debugger why it fails" {
	build asan -fsanitize=address -static-libasan
	policy 'preset = dev' 'deny = tac'
	agent 'echo notes.txt | xargs tac'
	err_has 'refused: tac'
	err_lacks "$CANNOT"
	logged exec '.argv[0] == "tac" and .allowed == false and .unverified == null'
	logged start .protections.gate
	for line in "$(tool gdb) -nx -batch -ex run ./asan" "$(tool strace) true" './asan none'; do
		agent "$line 2>&1 | tail -n 1"
		same "$(grep -c "$CANNOT: the policy's .deny = tac. " "$ERR")" 1
	done
	agent "$PROBES/meddle; $LAUNCH untraced-clone /usr/bin/tac notes.txt"
	out_is read-memory prlimit EPERM
}

@test "the gate stays for other policies, and not for a deny of files or URLs" {
	for lines in 'allow = *' 'preset = dev|trace = always' 'preset = dev|exec_writable = no' \
		'preset = dev|deny = deploy.sh' 'preset = dev|ask = tac' \
		'allow = grep|trace = auto|exec_writable = yes'; do
		IFS='|' read -ra settings <<<"$lines"
		policy "${settings[@]}"
		agent "$TRACER"
		gives $'TracerPid:\t1'
	done
	policy 'preset = dev' 'deny = Edit(*.lock), Read(./private), DELETE api.test, api.test:443, https://b.test/x'
	agent "$TRACER"
	gives "$UNTRACED"
}

@test "no way of starting a program sheds the record" {
	for way in descriptor directory memfd thread spawn double-fork untraced-clone own-filter undumpable; do
		agent "$LAUNCH $way /usr/bin/echo $way"
		gives "$way"
		logged exec ".argv == [\"/usr/bin/echo\", \"$way\"] and (.path | contains(\"/usr/bin/echo\"))"
	done
	for way in own-listener:EBUSY write-only-path:EFAULT clone3:ENOSYS; do
		unconfined "$LAUNCH ${way%:*} /usr/bin/echo ran"
		gives ran
		agent "$LAUNCH ${way%:*} /usr/bin/echo ran"
		out_is "${way#*:}"
	done
}

@test "a process that init cannot read starts no program, and is told so" {
	install -m 111 -o agent /usr/bin/env "$WORKSPACE/sealed"
	unconfined './sealed echo ran'
	gives ran
	agent 'install -m 111 /usr/bin/env /tmp/sealed; /tmp/sealed echo ran'
	stopped 126 'whose memory this account cannot read'
	logged exec '.allowed == false'
}

@test "the agent can trace its own processes, but not trace, read, limit or stop init" {
	skip_if_sanitised "a sanitiser gives init handlers that end it"
	agent "$PROBES/meddle"
	gives read-memory prlimit ptrace
	agent "$PROBES/meddle 1; ls /proc/1/fd 2>&-; for n in {1..64}; do kill -\$n 1; done
		ls -l /proc/\$\$/fd | grep -c seccomp; head -n 1 notes.txt"
	gives 0 alpha
	logged exec '.argv == ["head", "-n", "1", "notes.txt"]'
}

@test "a preloaded bash is let go untraced, and one that does not suit is replaced" {
	only su ssh docker "agent-sandbox parks nothing"
	for line in "$TRACER" "$TRACER # cmdline"; do
		park
		agent "$line"
		ran_parked
		gives "$UNTRACED"
		logged exec ".id == \"$PARKED\" and .argv[0] == \"grep\""
	done
}

@test "a script keeps its state and its jobs, with each program on record" {
	feed <<-END
		x=1; sleep 0.1 &
		wait \$!; echo \$x
		$TRACER
	END
	gives 1 "$UNTRACED"
	logged exec '.argv == ["sleep", "0.1"] and .unverified'
}

@test "programs at the prompt are untraced and on record" {
	open_prompt
	enter "$TRACER" 'TracerPid:\s+0'
	logged exec '.argv[0] == "grep" and .unverified'
}

@test "under another program's seccomp listener, the gate does the recording" {
	only sandbox "sbshd's own start is not the caller's"
	try as agent "$LAUNCH" own-listener "$(command -v agent-sandbox)" --dir "$WORKSPACE" --preset dev -c "$TRACER"
	gives $'TracerPid:\t1'
}
