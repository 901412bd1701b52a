#!/usr/bin/env bats
# Python: a venv, and tests against a PostgreSQL that an earlier command started.
# shellcheck disable=SC2016
load ../harness/days

setup_file() {
	serve_registry
	cd "$BATS_FILE_TMPDIR" && mkdir -p vat-1.dist-info "$REGISTRY_FILES/simple/vat" || return
	echo 'PERCENT = 20' >vat.py
	printf '%s\n' 'Metadata-Version: 2.1' 'Name: vat' 'Version: 1' >vat-1.dist-info/METADATA
	printf '%s\n' 'Wheel-Version: 1.0' 'Root-Is-Purelib: true' 'Tag: py3-none-any' >vat-1.dist-info/WHEEL
	touch vat-1.dist-info/RECORD
	zip -qr "$REGISTRY_FILES/simple/vat/vat-1-py3-none-any.whl" vat.py vat-1.dist-info
	in_home .config/pip/pip.conf '[global]' "index-url = $REGISTRY/simple" 'trusted-host = registry.test'
}

day() {
	local bin tests='. .venv/bin/activate && python -m pytest -q'
	bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | tail -n 1)
	put .gitignore .venv
	put shop.py 'import vat' 'def total(cursor):' '    cursor.execute("SELECT max(price) FROM items")' \
		'    return cursor.fetchone()[0] * (100 + vat.PERCENT) // 100'
	put test_shop.py 'import psycopg2, pytest, shop' '@pytest.mark.parametrize("host", ["localhost", "/tmp"])' \
		'def test_total(host):' '    assert shop.total(psycopg2.connect(host=host, dbname="shop").cursor()) == 36'
	begin_day "$1" "network = $REGISTRY_HOST"
	succeeds '/usr/bin/python3 -m venv --system-site-packages .venv'
	succeeds '.venv/bin/pip install vat && .venv/bin/pip freeze --local >requirements.txt' 'installed vat-1'
	succeeds "$bin/initdb --no-sync -D /tmp/data"
	succeeds "$bin/pg_ctl -D /tmp/data -l /tmp/server.log -o '-k /tmp' start" 'server started'
	succeeds "createdb -h localhost shop && psql -h /tmp shop -c 'CREATE TABLE items AS VALUES (10), (20)' \
		-c 'ALTER TABLE items RENAME column1 TO price'"
	fails "$tests" 'assert 24 == 36' '2 failed'
	mend shop.py 'max(price)' 'sum(price)'
	succeeds "$tests" '2 passed'
	end_day requirements.txt shop.py
}

@test "a day of Python over SSH" { day ssh; }
@test "a day of Python through MCP" { day mcp; }
