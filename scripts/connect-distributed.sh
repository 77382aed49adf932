#!/usr/bin/env bash
# shellcheck source=scripts/lib/connect.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/connect.sh"
start_connect connect-distributed cli.ConnectDistributed 'connect-distributed.properties' "$@"
