#!/usr/bin/env bash
# Stops the ZooKeepers that zookeeper-server-start.sh started.
# shellcheck source=scripts/lib/server.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/server.sh"

(($# == 0)) || die "there are no options"
if ! stop_servers zookeeper; then
	echo "No zookeeper server to stop"
	exit 1
fi
