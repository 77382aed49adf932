#!/usr/bin/env bash
# shellcheck source=scripts/lib/klamm.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/klamm.sh"
run_klamm delegation-tokens "$@"
