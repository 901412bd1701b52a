# The digest of the built-in policy files, which would otherwise be computed at each start.
$(BUILD)/gen/conf.sha256: $(sort $(wildcard conf/*.conf))
	@mkdir -p $(@D)
	sha256sum $^ >$@

$(BUILD)/obj/sbsh/policy/shipped.o: $(BUILD)/gen/conf.sha256
