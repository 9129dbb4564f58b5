# What a reader of the manual brings to its examples: a project, a terminal to answer at, and other machines.
set -o pipefail
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT

printf 'test:\n\ttest -s README.md\n' >Makefile
echo 'A project' >README.md

sudo() { "$@"; }

hutch() {
	case "$1 $2" in
	"provider add" | "vault set" | "team oidc" | backup*) if [ /dev/stdin -ef /dev/null ]; then command hutch "$@"; else command hutch "$@" <<<"$KEY"; fi ;;
	"app enable") command hutch "$@" --yes ;;
	"box join") patiently other "$@" && patiently is_up ;;
	restore*) other "$@" <<<"$KEY" ;;
	login*) unset HUTCH_HOME && command hutch "$@" ;;
	*) command hutch "$@" ;;
	esac
}

other() { HUTCH_HOME=$OTHER_HOME command hutch "$@"; }

nats-server() { "$(type -P nats-server)" "$@" >/dev/null 2>&1 & }

patiently() {
	local until=$((SECONDS + PATIENCE))
	until "$@"; do
		[ $SECONDS -lt $until ] && sleep 0.1 || return
	done
}

# field NAME COMMAND... prints that of the first object that a command of hutch's prints.
field() { command hutch "${@:2}" --json | sed -n "s/^ *\"$1\": \"\(.*\)\",\?\$/\1/p" | sed -n 1p | grep .; }

is_up() { command hutch box ls --json | grep -c '"up": true' >/dev/null; }

pending() { patiently field id approvals; }

approve() { command hutch approve "$(pending)"; }

# prints TEXT checks what comes on stdin.
prints() {
	local got
	got=$(cat) && echo "$got" && [[ $got == *"$1"* ]]
}
