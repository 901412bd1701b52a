# The page's head is built in.
$(BUILD)/obj/sbsh/ctl/report/page.o: sbsh/ctl/report/head.html
