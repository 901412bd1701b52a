# sbshd, which is all that runs as root. tests/soak/root-lines counts its lines from the link map.

$(BUILD)/bin/sbshd: $(BUILD)/obj/sbsh/monitor/main.o $(LIBRARY)
	$(LINK) -pie -Wl,-Map=$(BUILD)/sbshd.map $(LIBS)
