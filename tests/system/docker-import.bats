#!/usr/bin/env bats
# Images from a real Docker engine, run without it.
load ../harness/lib

run_in() { try agent-sandbox --dir "$WORKSPACE" --set backend=namespace --image "$1" -c "$2"; }

@test "a built image is imported with its layers, variables and id" {
	mkdir "$SCRATCH/context"
	echo copied >"$SCRATCH/context/file"
	printf '%s\n' 'ARG BASE' 'FROM $BASE' 'COPY file /opt/old/' 'ENV GREETING=hello' \
		'RUN mv /opt/old /opt/new && rm /usr/bin/git' >"$SCRATCH/context/Recipe"
	try sbshctl image build made --file "$SCRATCH/context/Recipe" --base agent-base
	status_is 0
	run_in made 'echo $GREETING /opt/*/* /usr/bin/gi[t]; cat /opt/new/file'
	gives 'hello /opt/new/file /usr/bin/gi[t]' copied
	try sbshctl image list
	out_has "^made +$(docker images -q made) "
}

@test "Docker's image is imported by name, and from docker save" {
	sbshctl image import named docker:agent-base
	docker save agent-base | sbshctl image import saved -
	diff -r --no-dereference /var/lib/sbsh/images/{named,saved}/root
	run_in saved 'grep -c a notes.txt'
	gives 3
	try sbshctl image import absent
	stopped 125 'Docker has no image absent'
}

@test "build takes the shipped Dockerfile, and imports nothing if it fails" {
	printf '%s\n' 'FROM agent-base' 'RUN ln -s false /usr/bin/dpkg && ln -s false /usr/bin/apt-get' |
		docker build -q -t lacking -
	try sbshctl image build shipped --base lacking
	status_is 125
	err_has 'nothing was imported'
	not test -e /var/lib/sbsh/images/shipped
	printf '%s\n' 'FROM agent-base' 'RUN ln -s true /usr/bin/dpkg' | docker build -q -t complete -
	try sbshctl image build shipped --base complete
	status_is 0
	run_in shipped whoami
	gives agent
}
