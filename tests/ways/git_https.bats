#!/usr/bin/env bats
# Git through the proxy, against git http-backend. system/push.bats and system/github.bats have the details.
load ../harness/lib
load ../harness/network
load ../harness/git

setup_file() { start_service; }
setup() { reset_git; }

@test "git clones and fetches with the host's secret, and cannot without" {
	git_policy
	in_clone git.test 'git fetch -q && git log --format=%s origin/main'
	gives first
	err_lacks 'sbsh|fatal|error'
	logged http '.url == "https://git.test/acme/shop.git/git-upload-pack" and .secrets == "git"'
	key_is_nowhere
	not grep -q "$(printf x-access-token:%s "$KEY" | base64 -w0 | cut -c 25-60)" "$LOG"
	network git.test
	agent 'git ls-remote https://git.test/acme/shop.git'
	status_is 128
	err_has 'could not read Username'
}

@test "a push needs a grant, which holds it to its branches" {
	git_policy
	in_clone git.test 'git push origin HEAD:agent/x'
	status_is 128
	err_has '^remote: sbsh: refused: .* needs the key `git_push`'
	git_policy 'git_push = agent/*'
	in_clone git.test 'git push -q origin HEAD:agent/x && git push origin main'
	status_is 1
	err_has '\[remote rejected\] main -> main \(sbsh: not in the policy'
	same "$(refs)" 'refs/heads/agent/x refs/heads/main'
	same "$(origin rev-parse main)" "$COMMIT"
	logged http '.allowed == false and (.reason | startswith("refs/heads/main is not in"))'
}

@test "one line and a token clone a named repository on GitHub, and no other" {
	local line='git clone -q https://github.com/acme/shop /tmp/shop && git -C /tmp/shop pull -q && git -C /tmp/shop log --format=%s
		git ls-remote https://github.com/acme/other.git'
	policy "ca_file = $ROOTS" 'github = acme/shop'
	if [[ $WAY == sandbox ]]; then
		GH_TOKEN=$KEY agent "$line"
	else
		install -m 600 "$KEY_FILE" /etc/sbsh/secrets/github
		agent "$line"
	fi
	status_is 128
	out_is first
	err_has '^remote: sbsh: refused: GET https://github.com/acme/other.git/info/refs: .*github.com/acme/shop \(git\)'
	key_is_nowhere
}
