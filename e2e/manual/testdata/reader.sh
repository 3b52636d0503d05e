# What a reader does between the lines of a page: they keep the daemon in another terminal,
# wait until an agent has stopped, and put a call's id in place of CALL.
set -eE -o pipefail
shopt -s inherit_errexit
trap 'echo "status $? from: $BASH_COMMAND" >&2' ERR
trap stop_daemon EXIT
daemon=

stop_daemon() {
	[[ $daemon ]] || return 0
	kill "$daemon" 2>/dev/null || true # it may have been shut down
	wait "$daemon"
	daemon=
}

# start_daemon CUE ARGS... returns once that command has printed CUE.
start_daemon() {
	stop_daemon
	: >"$DAEMON_LOG"
	"$FINIS" "${@:2}" >>"$DAEMON_LOG" 2>&1 &
	daemon=$!
	until grep -q "$1" "$DAEMON_LOG"; do
		kill -0 "$daemon"
		sleep 0.05
	done
}

await_agents() {
	while [[ $("$FINIS" ls --json) =~ \"state\":\ *\"(starting|running|waiting)\" ]]; do sleep 0.1; done
}

finis() {
	local status=0
	case $1 in
	serve) start_daemon 'http://127.0.0.1:7878' "$@" ;;
	demo)
		start_daemon Ctrl-C "$@"
		finis serve
		;;
	why) "$FINIS" why "${2/CALL/$("$FINIS" calls --csv | sed -n '2s/,.*//p')}" ;;
	doctor) PATH='' "$FINIS" "$@" ;; # it would run the agents that this machine has
	*) "$FINIS" "$@" || status=$? ;;
	esac
	case $1 in run | permit | schedule) await_agents ;; esac
	return $status
}

# exits STATUS COMMAND... is for a command that the page expects to go wrong.
exits() {
	local status=0
	"${@:2}" || status=$?
	((status == $1))
}

curl() { command curl --silent --show-error --fail-with-body "$@"; }

finis serve
