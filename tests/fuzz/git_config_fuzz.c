/* Any bytes as a configuration file of git's, and as text with URLs. */
#include "base/text.h"
#include "fuzz.h"
#include "git/config.h"
#include "git/credentials.h"

static void check_items(struct bytes input)
{
	auto_git_config struct git_config config = { .rest = input };
	auto_buf struct buf whole = { 0 };

	while (git_config_next(&config)) {
		require(config.text.len > 0);
		buf_add(&whole, config.text.data, config.text.len);
	}
	require(bytes_equal(buf_bytes(&whole), input));
}

static void check_round_trip(struct bytes input)
{
	auto_free char *value = xstrndup(input.data, input.len);
	auto_buf struct buf text = { 0 };

	git_config_add_section(&text, "a", "b");
	git_config_add_entry(&text, "c", value);

	auto_free char *back = git_config_get(buf_bytes(&text), "a", "c");

	require(back && streq(back, value));
}

static void check_stripping(struct bytes input, bool (*strip)(struct bytes, struct buf *))
{
	auto_buf struct buf out = { 0 };

	require(strip(input, &out) || bytes_equal(buf_bytes(&out), input));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { (const char *)data, size };

	check_items(input);
	check_round_trip(input);
	check_stripping(input, git_strip_config);
	check_stripping(input, git_strip_urls);
	return 0;
}
