#!/usr/bin/env bash
# shellcheck source=scripts/lib/connect.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/connect.sh"
start_connect connect-mirror-maker mirror.MirrorMaker 'connect-mirror-maker.properties [--clusters ALIAS...]' "$@"
