# shellcheck shell=bash
# Shared by the scripts in the directory above. Source it; do not run it.

# The scripts are in scripts/ of a checkout, and in bin/ of a release.
klamm_scripts=$(CDPATH='' cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
klamm_root=${klamm_scripts%/*}
# shellcheck disable=SC2034 # Read by the scripts that source this file.
klamm_cache=${XDG_CACHE_HOME:-~/.cache}/klamm

# die MESSAGE... reports an error under the calling script's name and exits.
die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

# klamm_binary prints the path of the binary: $KLAMM_BIN, else a build of this
# checkout, else bin/klamm, else the one on PATH. A checkout is built every
# time, so that a script never runs stale code; Go's cache makes that quick.
klamm_binary() {
	local built=$klamm_root/bin/klamm
	if [[ -n ${KLAMM_BIN:-} ]]; then
		command -v -- "$KLAMM_BIN" || die "KLAMM_BIN is $KLAMM_BIN, which is not a program"
	elif [[ -d $klamm_root/cmd/klamm ]] && command -v go >/dev/null; then
		go build -C "$klamm_root" -o "$built" ./cmd/klamm >&2 </dev/null || die "cannot build $built"
		printf '%s\n' "$built"
	elif [[ -x $built ]]; then
		printf '%s\n' "$built"
	else
		command -v klamm || die "cannot find klamm: install Go to build it, or set KLAMM_BIN"
	fi
}

# run_klamm ARG... replaces the shell with the binary.
run_klamm() {
	local binary
	binary=$(klamm_binary) || exit
	exec "$binary" "$@"
}
