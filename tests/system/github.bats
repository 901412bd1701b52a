#!/usr/bin/env bats
# The key `github`, and secrets for gh and Git LFS, with the real programs against a mock.
load ../harness/lib
load ../harness/network
load ../harness/git

setup_file() { start_service; }
setup() {
	reset_git
	install -m 600 "$KEY_FILE" /etc/sbsh/secrets/github
}

github() { policy "ca_file = $ROOTS" 'github = acme/shop' "$@"; }

@test "gh reads every page of a named repository's issues and pull requests" {
	needs gh
	github
	agent 'gh api --paginate repos/acme/shop/issues --jq ".[].title" && gh api repos/Acme/Shop/pulls/1/files --jq ".[].title"'
	gives first second first
	err_is
	logged http '.url == "https://api.github.com/repos/acme/shop/issues?page=2" and .secrets == "github"'
	key_is_nowhere
}

@test "gh is told that GraphQL is shut, and reaches no other repository, setting or write" {
	needs gh
	github
	agent 'gh issue list -R acme/shop'
	status_is 1
	err_has 'GraphQL is shut.*gh api repos/OWNER/NAME/issues'
	agent 'for words in repos/acme/other/issues repos/acme/shop-2/issues repos/acme/shop/hooks repos/acme/shop/issues/%2e%2e/hooks \
		user search/issues repositories/42/issues "-f title=x repos/acme/shop/issues" "-X DELETE repos/acme/shop/git/refs/heads/main"; do
		gh api $words 2>&1 | grep -c "HTTP 403"; done | xargs'
	out_is '1 1 1 1 1 1 1 1 1'
	same "$(served | wc -l)" 0
}

@test "a wider network opens neither GraphQL nor a way to move refs, until push allows every ref" {
	needs gh
	local line='for words in "-f title=x repos/acme/shop/pulls" "-X PUT repos/acme/shop/pulls/1/merge" "-f ref=x repos/acme/other/git/refs" \
		"-f query=x graphql"; do gh api $words &>/dev/null; echo $?; done | xargs'
	github 'network = api.github.com' 'git_push = agent/*'
	agent "$line"
	out_is '0 1 1 1'
	github 'network = api.github.com' 'git_push = github.com/acme/shop refs/*'
	agent "$line"
	out_is '0 0 1 1'
}

@test "the preset pushes nothing by itself, and with push only to its branches" {
	github 'allow = @git'
	in_clone github.com 'git push origin HEAD:agent/x'
	status_is 128
	github 'allow = @git' 'git_push = agent/*'
	in_clone github.com 'git push -q origin HEAD:agent/x && ! git push -q origin main && ! git push -q https://github.com/acme/other HEAD:agent/x'
	status_is 0
	same "$(refs) $(origin rev-parse main)" "refs/heads/agent/x refs/heads/main $COMMIT"
	agent 'sbsh help'
	out_has 'push over HTTPS only to: agent/\*\.'
	out_has 'GraphQL is shut'
}

@test "gh uses a secret of any name, for GitHub and for a company's own server" {
	needs gh
	network 'api.github.com, git.test' 'secrets = a, b' '[secret a]' "file = $KEY_FILE" 'env = A' 'hosts = api.github.com' \
		'[secret b]' "file = $KEY_FILE" 'env = B' 'hosts = git.test'
	agent 'gh api repos/acme/shop/issues --jq ".[].title" && gh api --hostname git.test repos/acme/shop/issues --jq ".[].title"'
	gives first first
}

@test "Git LFS downloads with the host's secret" {
	needs git-lfs
	local id
	id=$(echo large | sha256sum | cut -c -64)
	echo large >"$SERVICE/files/$id"
	put pointer 'version https://git-lfs.github.com/spec/v1' "oid sha256:$id" 'size 6'
	git_policy
	in_clone git.test "git lfs smudge <$WORKSPACE/pointer"
	gives large
}

@test "git_user goes with the secret, a login of the agent's own stays, and a refused secret is named" {
	with_secret 'git.test, other.test' 'hosts = git.test' 'git_user = ci-bot'
	agent 'git ls-remote -q https://git.test/acme/shop.git >/dev/null; git ls-remote https://other.test/acme/shop.git
		git -c http.extraHeader="Authorization: Bearer own" ls-remote https://git.test/acme/shop.git'
	same "$(served '.headers.authorization // "none"' | uniq | xargs)" "Basic $(printf ci-bot:%s "$KEY" | base64 -w0) none Bearer own"
	err_lacks 'did not accept'
	echo another-key >"$SERVICE/key"
	agent 'git ls-remote https://git.test/acme/shop.git'
	err_has '^sbsh: git.test did not accept \[secret api\]'
}

@test "the preset's clone may be shallow, sparse or with submodules, and its pull too" {
	local tree
	tree=$(printf '100644 blob %s\t.gitmodules\n160000 commit %s\tlib\n' "$(printf '[submodule "lib"]\npath = lib\nurl = ../other.git\n' |
		origin hash-object -w --stdin)" "$COMMIT" | origin mktree)
	origin update-ref refs/heads/main "$(origin commit-tree -m second -p "$COMMIT" "$tree")"
	policy "ca_file = $ROOTS" 'github = acme/shop, acme/other'
	agent 'cd /tmp && url=https://github.com/acme/shop
		git clone -q --depth 1 $url a && git -C a rev-list --count HEAD && git -C a fetch -q --unshallow && git -C a rev-list --count HEAD &&
		git clone -q --sparse $url b && git clone -q --recurse-submodules $url c && git -C c pull -q --recurse-submodules &&
		git -C c/lib log --format=%s'
	gives 1 2 first
	err_is
}

@test "a remote that names GitHub by SSH is reached over HTTPS, unless there is a tunnel for it" {
	github
	agent 'git ls-remote git@github.com:acme/shop.git main && git ls-remote ssh://git@github.com/acme/shop main'
	gives "$COMMIT"$'\trefs/heads/main' "$COMMIT"$'\trefs/heads/main'
	github 'network = tunnel github.com:22'
	agent 'git ls-remote --get-url git@github.com:acme/shop.git'
	gives git@github.com:acme/shop.git
}

@test "the preset without a repository says which line is missing" {
	policy 'preset = github'
	agent 'git ls-remote https://github.com/acme/shop'
	status_is 128
	err_has '^sbsh: refused: github.com: .*github = OWNER/NAME'
	try sbshctl check
	same "$(grep '^#' "$OUT")" '# note: no repository on GitHub is open; name one, as in github = OWNER/NAME'
}

@test "gh gets its host's secret, also where another host's comes later" {
	needs gh
	install -m 600 <(echo another-hosts-key) "$KEY_FILE-2"
	network 'git.test, other.test' 'secrets = a, b' '[secret a]' "file = $KEY_FILE" 'env = A' 'hosts = git.test' \
		'[secret b]' "file = $KEY_FILE-2" 'env = B' 'hosts = other.test'
	agent 'gh api --hostname git.test repos/acme/shop/issues --jq ".[].title"'
	gives first
	same "$(served .headers.authorization)" "token $KEY"
	logged http '.secrets == "a"'
}

@test "git is told where the missing token goes" {
	rm /etc/sbsh/secrets/github
	github
	agent 'git ls-remote https://github.com/acme/shop'
	status_is 128
	err_has '^sbsh: GitHub wants a token, .*/etc/sbsh/secrets/github'
}
