#!/usr/bin/env bash
# Runs a broker, in the background with -daemon.
# shellcheck source=scripts/lib/server.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/server.sh"

mode=
if [[ ${1:-} == -daemon ]]; then
	mode=$1
	shift
fi
if (($# == 0)); then
	echo "USAGE: $0 [-daemon] server.properties [--override property=value]*"
	exit 1
fi
[[ -r $1 ]] || die "cannot read $1"

# The id serves only to let kafka-server-stop.sh --node-id pick this broker.
id=$({ cat -- "$1" && printf '\n%s' "${@#--override=}"; } |
	LC_ALL=C sed -nE 's/^[^#!a-z]*(broker|node)\.id[[:space:]=:]+([0-9]+).*/\2/p' | tail -n 1)
binary=$(klamm_binary) || exit
start_server kafkaServer "${id:-generated}" "$mode" "$binary" server "$@"
