# The page's head is built in.
$(BUILD)/obj/sbsh/ctl/report/page.o: sbsh/ctl/report/head.html

$(BUILD)/fuzzers/escape_filter_fuzz: $(BUILD)/obj/sbsh/ctl/report/escape_filter.o
