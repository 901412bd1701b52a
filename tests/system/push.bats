#!/usr/bin/env bats
# The key `git_push`, with real git and with requests written by hand, against git http-backend.
load ../harness/lib
load ../harness/network
load ../harness/git

setup_file() { start_service; }
setup() {
	reset_git
	git_policy 'git_push = git.test/acme/shop agent/*'
}

ZERO=0000000000000000000000000000000000000000
pushes_served() { served 'select(.method != "GET" and (.path | test("upload-pack") | not))' | wc -l; }

# body FILE REF: writes the body of a push that makes this ref from what the server has.
body() {
	local command="$ZERO $COMMIT $2"
	{
		printf '%04x%s\0report-status0000' $((${#command} + 18)) "$command"
		origin pack-objects -q --stdout </dev/null
	} >"$WORKSPACE/$1"
}

POST='post() { curl -so /dev/null -w "%{http_code} " --path-as-is -u "x:$TOKEN" -H "Content-Type: application/x-git-receive-pack-request" "$@"; }
	url=https://git.test/acme/shop.git/git-receive-pack'

@test "no spelling of git push moves another ref, and one refused ref stops them all" {
	in_clone git.test 'git tag v1 && git branch agent/x && git config alias.up "push origin"
		for words in "push origin +HEAD:main" "up HEAD:refs/heads/Agent/x" "push --tags" "push origin :main" "push --mirror" \
			"push origin agent/x main" "push --atomic origin agent/x v1" "push origin HEAD:refs/for/main" "push origin HEAD:agent"; do
			git $words 2>&1 | grep -c "remote rejected.*sbsh: not in"
		done | xargs; git push origin agent/x main'
	out_is '1 1 1 1 4 1 1 1 1'
	err_has 'agent/x -> agent/x \(sbsh: another ref of this push is refused'
	same "$(refs) $(origin rev-parse main) $(pushes_served)" "refs/heads/main $COMMIT 0"
}

@test "within the grant, git makes, forces and deletes several branches, also from a shallow clone" {
	in_clone git.test 'git push -q origin HEAD:agent/a HEAD:agent/b/c HEAD:agent/é && git push -q origin +HEAD^:agent/a :agent/b/c &&
		git clone -q --depth 1 -b agent/é https://git.test/acme/shop ../shallow && git -C ../shallow push -q origin HEAD:agent/s'
	status_is 0
	same "$(refs)" 'refs/heads/agent/a refs/heads/agent/s refs/heads/agent/é refs/heads/main'
	logged http '.allowed and (.url | endswith("receive-pack")) and (.request_body | test("shallow |c2hhbGxvd|NoYWxsb3|zaGFsbG93"))'
}

@test "a push past git's buffer, with its probe and in chunks, goes through or gets git's own refusal" {
	in_clone git.test 'head -c 3000000 /dev/urandom >large && git add large && git commit -qm large &&
		! git push origin HEAD:main && git push -q origin HEAD:agent/large'
	status_is 0
	err_has 'remote rejected.*main'
	err_lacks 'up-to-date|RPC failed'
	same "$(origin cat-file -s agent/large:large) $(origin rev-parse main)" "3000000 $COMMIT"
	same "$(served 'select(.method == "POST" and (.path | test("receive"))) | .headers["content-length"] // "chunked"' | xargs)" '4 4 chunked'
}

@test "the refs of a signed push are held to the grant" {
	origin config receive.certNonceSeed seed
	in_clone git.test 'ssh-keygen -q -t ed25519 -N "" -f ../id && git config gpg.format ssh && git config user.signingKey /tmp/id &&
		git push -q --signed origin HEAD:agent/signed && git push --signed origin HEAD:agent/second main'
	err_has 'remote rejected.*main'
	same "$(refs) $(origin rev-parse main)" "refs/heads/agent/signed refs/heads/main $COMMIT"
}

@test "options, tags and other repositories each need a wider grant" {
	origin config receive.advertisePushOptions true
	local line='git tag v1; for words in "-o merge origin HEAD:agent/x" "origin v1" "https://git.test/acme/other.git HEAD:agent/x"; do
		git push -q $words 2>/dev/null; echo $?; done | xargs'
	in_clone git.test "$line"
	out_is '1 1 128'
	git_policy 'git_push = git.test/acme/* agent/*, refs/tags/v*'
	in_clone git.test "$line"
	out_is '1 0 0'
	git_policy 'git_push = git.test refs/*'
	in_clone git.test 'git push -q -o merge origin main'
	status_is 0
}

@test "a body by hand is read whether plain, chunked or gzip, and nothing of a refused one goes out" {
	for name in a b c d; do body $name "refs/heads/agent/$name"; done
	body bad refs/heads/release
	body climb refs/heads/agent/../release
	head -c 60 "$WORKSPACE/a" >"$WORKSPACE/short"
	agent "$POST"'
		for f in bad climb short; do post --data-binary @$f $url; done
		gzip <bad | post -H "Content-Encoding: gzip" --data-binary @- $url
		post -X POST -T - $url <bad
		post -H "Content-Encoding: deflate" --data-binary @a $url
		post -H "Content_Encoding: br" --data-binary @a $url; echo'
	gives '403 403 403 403 403 403 403 '
	same "$(pushes_served)" 0
	agent "$POST"'
		post --data-binary @a $url; gzip <b | post -H "Content-Encoding: gzip" --data-binary @- $url
		post -X POST -T - --expect100-timeout 1000 $url <c; post --http1.1 -X POST -T - --expect100-timeout 1000 $url <d; echo'
	gives '200 200 200 200 '
	same "$(refs)" "$(echo refs/heads/{agent/{a,b,c,d},main})"
}

@test "no spelling of the path or the method gets a push past the check" {
	body bad refs/heads/release
	local line="$POST"'
		for path in shop.git/git-receive-pac%6b shop.git/git-receive-pack?x shop.git//git-receive-pack shop.git/./git-receive-pack \
			shop.git/../other.git/git-receive-pack shop.git%2fgit-receive-pack shop.git/GIT-RECEIVE-PACK "shop.git/git-receive-pack;x" shop.git/x; do
			post --data-binary @bad "https://git.test/acme/$path"
		done
		post -X GET -H "X-HTTP-Method-Override: POST" --data-binary @bad $url; post -X PUT --data-binary @bad $url
		post -H "X-Original-URL: /acme/other.git/git-receive-pack" --data-binary @bad $url; echo'
	agent "$line"
	gives '403 403 403 403 403 403 403 403 403 403 403 403 '
	same "$(served | wc -l)" 0
	git_policy 'git_push = refs/*'
	agent "$POST; post --data-binary @bad https://git.test/acme/shop.git/git-receive-pac%6b"
	same "$(refs)" 'refs/heads/main refs/heads/release'
}

@test "a page about receive-pack can be read, and APIs are shut only where they move refs" {
	local line='ask() { curl -so /dev/null -w "%{http_code} " -H "Authorization: token $TOKEN" -X $1 "https://git.test/$2" "${@:3}"; }
		ask GET docs/git-receive-pack; ask POST api/v3/repos/acme/shop/pulls; ask GET api/v3/repos/acme/shop/git/refs
		ask POST api/v3/repos/acme/shop/git/refs; ask PUT api/v1/repos/acme/shop/%43ontents/f; ask PUT api/v3/repos/acme/shop/pulls/1/merge
		ask POST api/v4/projects/acme%2Fshop/repository/commits; ask POST api/graphql; ask PUT files/shop.git/refs/heads/main
		ask POST rest/branch-utils/1.0/projects/acme/repos/shop/branches; ask POST org/_apis/git/repositories/shop/pushes
		ask POST docs -H "X-Original-URL: /api/graphql"; echo'
	agent "$line"
	gives '200 200 200 403 403 403 403 403 403 403 403 403 '
	git_policy
	agent "$line"
	gives '200 200 200 200 200 200 200 200 404 200 200 200 '
}
