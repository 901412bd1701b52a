# run, install, uninstall and deb.

# CMD is shell text, which make must not expand. This comes before any $(shell), to which
# make 4.4 exports it.
override CMD := $(value CMD)
export CMD

BINDIR = $(PREFIX)/bin
SBINDIR = $(PREFIX)/sbin
MANDIR ?= $(PREFIX)/share/man
UNITDIR ?= $(PREFIX)/lib/systemd/system
DATADIR = $(PREFIX)/share/sbsh
# The programs find this directory from their own path, so it cannot be moved.
HELPERDIR = $(PREFIX)/libexec/sbsh
SSHD_DROP_IN = /etc/ssh/sshd_config.d/10-sbsh.conf
# PAM, logrotate and rsyslog look in one place, whatever the PREFIX.
PAMDIR ?= /usr/lib/$(shell $(CC) -print-multiarch)/security
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
JOBS ?= $(shell nproc)
# For a sub-make: use every core, unless the caller has chosen.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

# What is copied as it is, as MODE:SOURCE:DIRECTORY.
INSTALLED = \
	755:$(BUILD)/bin/sbsh:$(BINDIR) \
	755:$(BUILD)/bin/agent-sandbox:$(BINDIR) \
	755:$(BUILD)/bin/sbshd:$(SBINDIR) \
	755:$(BUILD)/bin/sbshctl:$(SBINDIR) \
	755:$(BUILD)/libexec/sbsh/sbsh-init:$(HELPERDIR) \
	755:$(BUILD)/libexec/sbsh/sbsh-daemon:$(HELPERDIR) \
	755:$(BUILD)/libexec/sbsh/sbsh-runner:$(HELPERDIR) \
	755:$(BUILD)/libexec/sbsh/sbsh-session:$(HELPERDIR) \
	755:$(BUILD)/libexec/sbsh/sbsh-proxy:$(HELPERDIR) \
	755:$(BUILD)/libexec/sbsh/sbsh-docker:$(HELPERDIR) \
	755:$(BUILD)/libexec/sbsh/sbsh-mounter:$(HELPERDIR) \
	755:$(BUILD)/libexec/sbsh/sbsh-editor:$(HELPERDIR) \
	755:$(BUILD)/libexec/sbsh/sbsh-logger:$(HELPERDIR) \
	755:$(BUILD)/libexec/sbsh/sbsh-notify:$(HELPERDIR) \
	755:$(BUILD)/libexec/sbsh/sbsh-record:$(HELPERDIR) \
	755:install/syslog-setup:$(HELPERDIR) \
	644:$(PAM_MODULE):$(PAMDIR) \
	644:install/sbshd.socket:$(UNITDIR) \
	755:$(BUILD)/libexec/sbsh/sbsh-diff:$(HELPERDIR) \
	644:install/Dockerfile.agent:$(DATADIR) \
	644:install/daemon.json:$(DATADIR) \
	644:install/sbsh-image.timer:$(UNITDIR) \
	$(foreach n,1 5 7 8,$(patsubst %,644:%:$(MANDIR)/man$(n),$(wildcard man/*.$(n))))

field = $(word $(1),$(subst :, ,$(2)))
installed_path = "$(DESTDIR)$(call field,3,$(1))/$(notdir $(call field,2,$(1)))"
define install_row
install -D -m $(call field,1,$(1)) $(call field,2,$(1)) $(call installed_path,$(1))

endef

# People apply their own sessions with it, and have no sbin on their PATH.
USERS_SBSHCTL = "$(DESTDIR)$(BINDIR)/sbshctl"
COMPLETIONS = $(patsubst %,"$(DESTDIR)$(COMPLETIONDIR)/%",agent-sandbox sbshctl sbshd)
PAM_PROFILE = "$(DESTDIR)/usr/share/pam-configs/sbsh"
ACCOUNT_HOOKS = $(patsubst %,"$(DESTDIR)/etc/shadow-maint/%-post.d/sbsh",useradd userdel)
HAS_SUBGROUPS = $(shell systemctl --version 2>/dev/null | awk 'NR == 1 && $$2 >= 254')
KILL_MODE = $(if $(HAS_SUBGROUPS),process,mixed)
UNIT_EDITS = $(if $(HAS_SUBGROUPS),,/^DelegateSubgroup=/d)
LOGROTATE_FILE = "$(DESTDIR)/etc/logrotate.d/sbsh"
RSYSLOG_FILE = "$(DESTDIR)/etc/rsyslog.d/sbsh.conf"
# SHA-256 of those two files as earlier versions shipped them. Unedited, they are replaced.
OUTDATED_SUMS = b773ac4a55d74c719c56c8970a015dae8e46db224db4c17060aef6f330c1e05d \
	ca4f3e5d4625a8a7d444a032b69061edbc1a9c73abf6d802c99e9fdfffd8c384
is_kept = test -e $(1) && ! sha256sum <$(1) | grep -q $(addprefix -e ,$(OUTDATED_SUMS))

.PHONY: run install install-docker uninstall deb

run:
	@install/setup build
	@$(MAKE) -s $(PARALLEL) all
	@install/demo $(BUILD)/bin "$$CMD"

install: all
	$(if $(DESTDIR),,install/save-sessions)
	$(foreach row,$(INSTALLED),$(call install_row,$(row)))
	test "$(DESTDIR)$(BINDIR)" -ef "$(DESTDIR)$(SBINDIR)" || ln -sf ../sbin/sbshctl $(USERS_SBSHCTL)
	sed 's|@SBINDIR@|$(SBINDIR)|; s|@KILL_MODE@|$(KILL_MODE)|; $(UNIT_EDITS)' install/sbshd.service.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/sbshd.service"
	sed 's|@HELPERDIR@|$(HELPERDIR)|' install/pam-profile.in | install -D -m 644 /dev/stdin $(PAM_PROFILE)
	for file in $(COMPLETIONS); do install -D -m 644 install/completion.bash "$$file" || exit; done
	for file in $(ACCOUNT_HOOKS); do install -D install/account-hook "$$file" || exit; done
	$(call is_kept,$(LOGROTATE_FILE)) || install -D -m 644 install/logrotate.conf $(LOGROTATE_FILE)
	$(call is_kept,$(RSYSLOG_FILE)) || install -D -m 644 install/rsyslog.conf $(RSYSLOG_FILE)
	sed 's|@DATADIR@|$(DATADIR)|' install/sbsh-image.service.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/sbsh-image.service"
	test -e "$(DESTDIR)/etc/sbsh/conf.d" || install -d "$(DESTDIR)/etc/sbsh/conf.d"
	test -e "$(DESTDIR)/etc/sbsh/sbsh.conf" || install -m 644 conf/sbsh.conf "$(DESTDIR)/etc/sbsh"
	test -e "$(DESTDIR)/var/log/agent-sandbox" || install -d -m 700 "$(DESTDIR)/var/log/agent-sandbox"
	DESTDIR="$(DESTDIR)" install/sshd-drop-in $(SSHD_DROP_IN)
	DESTDIR="$(DESTDIR)" install/apparmor-profiles install "$(PREFIX)"
ifeq ($(DESTDIR),)
	PATH="$$PATH:/usr/sbin" groupadd --force --system sbsh
	for user in sbsh-daemon sbsh-logger sbsh-notify sbsh-proxy; do \
		getent passwd $$user >/dev/null || PATH="$$PATH:/usr/sbin" useradd --system --user-group \
			--home-dir /nonexistent --shell /usr/sbin/nologin $$user || exit; \
	done
	install/syslog-setup
	@printf '%s\n' '' 'Next, start sbshd, close the ways round the shell, and enrol an account:' \
		'    systemctl enable --now sbshd' \
		'    systemctl reload ssh' \
		'    pam-auth-update --enable sbsh' \
		'    useradd -m -s $(BINDIR)/sbsh -G sbsh agent'
endif

# Apart from install, since userns-remap hides the images and containers that Docker has.
install-docker:
	@file="$(DESTDIR)/etc/docker/daemon.json"; \
	if test -e "$$file" || test -L "$$file"; then \
		echo "Kept $$file. sbsh suggests these settings:" && cat install/daemon.json; \
	else \
		install -D -m 644 install/daemon.json "$$file"; \
	fi

uninstall:
ifeq ($(DESTDIR),)
	! grep -qs pam_sbsh /etc/pam.d/common-account || \
		PATH="$$PATH:/usr/sbin" DEBIAN_FRONTEND=noninteractive pam-auth-update --package --remove sbsh
endif
	rm -f $(USERS_SBSHCTL) $(PAM_PROFILE) $(COMPLETIONS) $(ACCOUNT_HOOKS)
	! cmp -s install/logrotate.conf $(LOGROTATE_FILE) || rm $(LOGROTATE_FILE)
	! cmp -s install/rsyslog.conf $(RSYSLOG_FILE) || rm $(RSYSLOG_FILE)
	rm -f "$(DESTDIR)$(UNITDIR)/sbsh-image.service"
	rm -f $(foreach row,$(INSTALLED),$(call installed_path,$(row)))
	rm -f "$(DESTDIR)$(UNITDIR)/sbshd.service" "$(DESTDIR)$(SSHD_DROP_IN)"
	DESTDIR="$(DESTDIR)" install/apparmor-profiles remove
	test ! -d "$(DESTDIR)$(HELPERDIR)" || rmdir "$(DESTDIR)$(HELPERDIR)"
	test ! -d "$(DESTDIR)$(DATADIR)" || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(DATADIR)"
	@echo 'Kept: /etc/sbsh, /var/lib/sbsh, /var/log/agent-sandbox, the group sbsh, its accounts, and the users sbsh-daemon, sbsh-logger, sbsh-notify and sbsh-proxy.'

deb:
	@install/setup build deb
	@install/make-deb $(BUILD)
