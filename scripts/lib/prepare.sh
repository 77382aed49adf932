# shellcheck shell=bash
# Installs what tests and benchmarks need and this machine lacks. Only Go itself
# must be there already.

# shellcheck source=scripts/lib/klamm.sh
source "$(dirname "${BASH_SOURCE[0]}")/klamm.sh"

# step TITLE announces the next part of a run, with the time so far.
step() {
	printf '==> %s (at %d s)\n' "$1" "$SECONDS" >&2
}

# need PROGRAM_OR_FILE:PACKAGE... installs the Debian package of each that is missing.
need() {
	local pair missing=() as_root=()
	for pair in "$@"; do
		[[ ${pair%:*} == /* && -e ${pair%:*} ]] || command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
	done
	((${#missing[@]})) || return 0
	command -v apt-get >/dev/null || die "install the equivalents of these Debian packages: ${missing[*]}"
	((EUID == 0)) || as_root=(sudo)
	step "Installing ${missing[*]}"
	"${as_root[@]}" apt-get update -qq >&2
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# prepare_clusters gets what it takes to run ZooKeeper and the reference Kafka.
prepare_clusters() {
	command -v go >/dev/null || die "Go is needed: https://go.dev/doc/install"
	local parts=(javac:default-jdk-headless mvn:maven kcat:kcat ps:procps gcc:gcc /usr/include/stdio.h:libc6-dev)
	if [[ -z ${ZOOKEEPER_CLASSPATH:-} ]]; then
		parts+=(/usr/share/java/zookeeper.jar:zookeeper /usr/share/java/slf4j-simple.jar:libslf4j-java)
	fi
	[[ $OSTYPE == linux* ]] || parts=(javac:default-jdk-headless mvn:maven kcat:kcat)
	need "${parts[@]}"
	"$klamm_root/scripts/fetch-reference" >/dev/null
}

# promtool_path prints the path of Prometheus's checker of rules. Debian's package
# is only unpacked, since installing it would start a server.
promtool_path() {
	command -v promtool && return
	local home=$klamm_cache/prometheus
	if [[ ! -x $home/usr/bin/promtool ]]; then
		command -v apt-get >/dev/null || die "promtool is needed: https://prometheus.io/download/"
		mkdir -p "$home"
		(cd "$home" && apt-get download -qq prometheus && dpkg-deb -x prometheus_*.deb . && rm prometheus_*.deb) >&2 || return
	fi
	printf '%s\n' "$home/usr/bin/promtool"
}

# prepare_kerberos gets MIT's KDC, its tools, and GSSAPI for kcat.
prepare_kerberos() {
	local plugins=(/usr/lib/*/sasl2/libgssapiv2.so)
	need /usr/sbin/krb5kdc:krb5-kdc /usr/sbin/kadmin.local:krb5-admin-server kinit:krb5-user "${plugins[0]}:libsasl2-modules-gssapi-mit"
}

# linter prints the path of golangci-lint, in the one version that CI uses.
# conda-forge has it built; compiling it takes minutes.
linter() {
	local version=2.12.2
	local home=$klamm_cache/golangci-lint-$version
	if [[ ! -x $home/bin/golangci-lint ]]; then
		step "Installing golangci-lint $version"
		if ! { command -v micromamba && micromamba create -qy -p "$home" -c conda-forge "golangci-lint=$version"; } >&2; then
			GOBIN=$home/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version" >&2 || return
		fi
	fi
	printf '%s\n' "$home/bin/golangci-lint"
}
