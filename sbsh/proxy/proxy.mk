# sbsh-proxy, and the tests that link its parts. No other program loads these libraries.

PROXY_PARTS = $(BUILD)/libproxy.a
PROXY_LIBS = $(LLHTTP_LIBS) -lnghttp2 -levent_core -lssl -lcrypto -lz

$(PROXY_PARTS): $(call objects,proxy)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/libexec/sbsh/sbsh-proxy: $(BUILD)/obj/sbsh/proxy/main.o $(PROXY_PARTS) $(LIBRARY)
	$(LINK) -pie $(PROXY_LIBS)

$(BUILD)/unit/proxy_%: $(BUILD)/obj/tests/unit/proxy_%.o $(BUILD)/obj/tests/unit/main.o \
		$(PROXY_PARTS) $(LIBRARY)
	$(LINK) -pie $(PROXY_LIBS) $(LIBS) $(shell pkg-config --libs check)
