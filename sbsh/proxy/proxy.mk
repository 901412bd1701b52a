# sbsh-proxy, and the tests that link its parts. No other program loads these libraries.

# Debian 13 has llhttp as a library. Debian 12 has only its sources, in node-llhttp.
ifeq ($(wildcard /usr/include/llhttp.h)$(if $(wildcard /usr/share/llhttp/llhttp.c),,none),)
ALL_CPPFLAGS += -isystem /usr/share/include/llhttp
LLHTTP_OBJECTS = $(patsubst %,$(BUILD)/obj/llhttp/%.o,api http llhttp)
else
LLHTTP_LIBS = -lllhttp
endif

PROXY_PARTS = $(BUILD)/libproxy.a
PROXY_LIBS = $(LLHTTP_LIBS) -lnghttp2 -levent_core -lssl -lcrypto -lz

$(BUILD)/obj/llhttp/%.o: /usr/share/llhttp/%.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -w -DLLHTTP_STRICT_MODE=1 -c -o $@ $<

$(PROXY_PARTS): $(call objects,proxy) $(LLHTTP_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/libexec/sbsh/sbsh-proxy: $(BUILD)/obj/sbsh/proxy/main.o $(PROXY_PARTS) $(LIBRARY)
	$(LINK) -pie $(PROXY_LIBS)

$(BUILD)/unit/proxy_%: $(BUILD)/obj/tests/unit/proxy_%.o $(BUILD)/obj/tests/unit/main.o \
		$(PROXY_PARTS) $(LIBRARY)
	$(LINK) -pie $(PROXY_LIBS) $(LIBS) $(shell pkg-config --libs check)
