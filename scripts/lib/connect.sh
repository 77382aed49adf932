# shellcheck shell=bash
# Starts Apache's Kafka Connect for the connect-*.sh scripts. It is a client
# program, so Klamm has none of its own.

# shellcheck source=scripts/lib/server.sh
source "$(dirname "${BASH_SOURCE[0]}")/server.sh"

connect_version=3.9.2

# connect_classpath prints $CLASSPATH, then the jars of $KAFKA_HOME or else of
# the cache. Like Kafka's scripts it leaves the file connectors out: they let
# whoever reaches the REST port read and write the worker's files.
connect_classpath() {
	local libs jar classpath=${CLASSPATH:-}
	for libs in ${KAFKA_HOME:+"$KAFKA_HOME/libs"} "$klamm_cache/connect-$connect_version/libs"; do
		set -- "$libs"/connect-runtime-*.jar
		[[ -f $1 ]] || continue
		for jar in "$libs"/*.jar; do
			[[ ${jar##*/} == connect-file-* ]] || classpath+=${classpath:+:}$jar
		done
		printf '%s\n' "$classpath"
		return
	done
	die "Apache's Kafka Connect is not installed: run $klamm_scripts/fetch-connect, or set KAFKA_HOME to an unpacked Apache Kafka"
}

# start_connect NAME CLASS USAGE [-daemon] ARG...
start_connect() {
	local name=$1 class=$2 usage=$3 mode='' classpath java options
	shift 3
	if [[ ${1:-} == -daemon ]]; then
		mode=$1
		shift
	fi
	if (($# == 0)); then
		echo "USAGE: $0 [-daemon] $usage"
		exit 1
	fi
	[[ $1 == -* || -r $1 ]] || die "cannot read $1"
	classpath=$(connect_classpath) || exit
	java=$(command -v "${JAVA_HOME:+$JAVA_HOME/bin/}java") || die "Kafka Connect needs Java: install it, or set JAVA_HOME"
	read -ra options <<<"${KAFKA_HEAP_OPTS:--Xms256M -Xmx2G} ${KAFKA_JVM_PERFORMANCE_OPTS:-} ${KAFKA_LOG4J_OPTS:-} ${KAFKA_OPTS:-}"
	# Of two values for a property Java takes the last, so KAFKA_LOG4J_OPTS wins.
	start_server "$name" worker "$mode" "$java" "-Dlog4j.configuration=file:$klamm_root/config/connect-log4j.properties" \
		"-Dkafka.logs.dir=$log_dir" "${options[@]}" -cp "$classpath" "org.apache.kafka.connect.$class" "$@"
}
