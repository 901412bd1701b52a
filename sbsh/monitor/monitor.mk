# sbshd, which is all that runs as root: monitor/, these files, and libc. It takes nothing from the
# library, so a call into any other file fails the link. tests/soak/root-lines counts its lines.
ROOT_SOURCES = audit/files audit/id audit/logger_connect container/cgroup container/cgroup_home \
	wire/channel wire/docker \
	$(addprefix base/,alloc buf clock detach error fd filesystem helper pack path signals \
		socket_file spawn strv)

$(BUILD)/bin/sbshd: $(call program,monitor) $(ROOT_SOURCES:%=$(BUILD)/obj/sbsh/%.o)
	$(LINK) -pie -Wl,-Map=$(BUILD)/sbshd.map
