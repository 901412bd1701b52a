# sbsh-docker and sbsh-mounter, the two programs of the Docker backend.

PROGRAMS += $(BUILD)/libexec/sbsh/sbsh-docker $(BUILD)/libexec/sbsh/sbsh-mounter

$(BUILD)/gen/docker_seccomp.inc: $(BUILD)/gen/filters
	$< docker >$@

$(BUILD)/obj/sbsh/docker/config.o: $(BUILD)/gen/docker_seccomp.inc

$(BUILD)/libexec/sbsh/sbsh-docker: $(call program,docker) $(LIBRARY)
	$(LINK) -pie $(LIBS)

$(BUILD)/libexec/sbsh/sbsh-mounter: $(call program,mounter) $(LIBRARY)
	$(LINK) -pie $(LIBS)

$(BUILD)/probes/mounter: $(LIBRARY)
