# agent-sandbox starts for every command, so the loader is spared its small libraries.

$(BUILD)/bin/agent-sandbox: private LIBS := \
	-Wl,-Bstatic -liniparser -ljansson -lmd -lcap -lapparmor -lz -Wl,-Bdynamic $(LIBS)
