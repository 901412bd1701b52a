# Writes a log by hand, for the commands of sbshctl that read one. Load assert first.

LOG=$SCRATCH/audit.log
export TZ=UTC

# record EVENT ID [FIELDS]: appends one, as sbsh would write it.
record() {
	printf '{"v":1,"seq":%d,"time":"%s.000000Z","host":"h","event":"%s","user":"%s","id":"%s"%s,"chain":"%016d","prev":"%064d"}\n' \
		$((++seq)) "${WHEN:-2026-01-02T03:04:05}" "$1" "${WHO:-ann}" "$2" "${3:+,$3}" 0 0 >>"$LOG"
}

# ran ID COMMAND
ran() {
	record start "$1" "\"command\":\"$2\""
	record end "$1" '"status":0,"why":"exit","duration_ms":12'
}

ctl() { "$BUILD/bin/sbshctl" "$@"; }
log() { try ctl log --log "$LOG" "$@"; }
