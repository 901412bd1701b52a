# pam_sbsh.so, and the program that writes its records.

PAM_MODULE = $(BUILD)/lib/security/pam_sbsh.so

all: $(PAM_MODULE)
PROGRAMS += $(BUILD)/libexec/sbsh/sbsh-record

$(call objects,pam): ALL_CFLAGS += -fPIC -fvisibility=hidden

# With -z defs, a call into the rest of sbsh fails the link.
$(PAM_MODULE): $(call objects,pam)
	$(LINK) -shared -Wl,-z,defs -lpam

$(BUILD)/libexec/sbsh/sbsh-record: $(BUILD)/obj/sbsh/pam/main.o $(LIBRARY)
	$(LINK) -pie $(LIBS)
