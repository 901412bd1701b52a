# sbsh-runner

all: $(BUILD)/libexec/sbsh/sbsh-runner

$(BUILD)/libexec/sbsh/sbsh-runner: $(BUILD)/obj/sbsh/runner/main.o $(LIBRARY)
	$(LINK) -pie $(LIBS)
