#!/usr/bin/env bash
# Asks the brokers that kafka-server-start.sh started to shut down: all of them,
# or the one with --node-id=ID. Like Kafka's, it does not wait for them.
# shellcheck source=scripts/lib/server.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/server.sh"

[[ $* =~ ^(--node-id[=\ ]([0-9]+))?$ ]] || die "the only option is --node-id=ID"
if ! stop_servers kafkaServer "${BASH_REMATCH[2]}"; then
	echo "No kafka server to stop"
	exit 1
fi
