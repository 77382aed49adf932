# shellcheck shell=bash
# Starts and stops servers for the *-server-start.sh and -stop.sh scripts.
#
# Each start leaves NAME.ID.PID.pid in $KLAMM_PID_DIR, holding the end of the
# server's command line. A stop signals only a process that has such a file and
# still has that command line, so a reused process id is safe.

# shellcheck source=scripts/lib/klamm.sh
source "$(dirname "${BASH_SOURCE[0]}")/klamm.sh"

pid_dir=${KLAMM_PID_DIR:-$klamm_root/logs}
log_dir=${LOG_DIR:-$klamm_root/logs}

# remember PID NAME ID COMMAND...
remember() {
	local file=$pid_dir/$2.$3.$1.pid
	shift 4
	{ mkdir -p "$pid_dir" && printf '%s\n' "$*" >"$file"; } ||
		echo "The stop script will not find this server: set KLAMM_PID_DIR to a writable directory" >&2
}

# start_server NAME ID MODE COMMAND... runs COMMAND in place of the shell, or in
# the background if MODE is -daemon, with its output added to $LOG_DIR/NAME.out.
start_server() {
	local name=$1 id=$2 mode=$3
	shift 3
	if [[ $mode != -daemon ]]; then
		remember $$ "$name" "$id" "$@"
		exec "$@"
	fi
	{ mkdir -p "$log_dir" && touch "$log_dir/$name.out"; } || die "set LOG_DIR to a writable directory"
	nohup "$@" >>"$log_dir/$name.out" 2>&1 </dev/null &
	remember $! "$name" "$id" "$@"
}

# stop_servers NAME [ID] sends $SIGNAL, or TERM, and fails if no server got it.
stop_servers() {
	local file pid status=1
	command -v ps >/dev/null || die "ps is needed to find the server: apt-get install procps"
	for file in "$pid_dir/$1".*.pid; do
		[[ -f $file && ( -z ${2:-} || $file == "$pid_dir/$1.$2".* ) ]] || continue
		pid=${file%.pid}
		pid=${pid##*.}
		if [[ $(ps -ww -o args= -p "$pid") != *" $(<"$file")" ]]; then
			rm -f "$file"
		elif kill -s "${SIGNAL:-TERM}" "$pid"; then
			status=0
		fi
	done
	return $status
}
