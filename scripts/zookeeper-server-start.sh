#!/usr/bin/env bash
# Runs an installed ZooKeeper, in the background with -daemon. It is found by
# $ZOOKEEPER_CLASSPATH, or under $ZOOKEEPER_HOME, or where Debian puts it.
# shellcheck source=scripts/lib/server.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/server.sh"

mode=
if [[ ${1:-} == -daemon ]]; then
	mode=$1
	shift
fi
if (($# != 1)); then
	echo "USAGE: $0 [-daemon] zookeeper.properties"
	exit 1
fi
[[ -r $1 ]] || die "cannot read $1"

if [[ -n ${ZOOKEEPER_CLASSPATH:-} ]]; then
	classpath=$ZOOKEEPER_CLASSPATH
elif [[ -n ${ZOOKEEPER_HOME:-} ]]; then
	classpath="$ZOOKEEPER_HOME/conf:$ZOOKEEPER_HOME/lib/*"
elif [[ -f /usr/share/java/zookeeper.jar ]]; then
	classpath=/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar:/usr/share/java/netty-codec.jar
else
	die "ZooKeeper is not installed: apt-get install zookeeper, or set ZOOKEEPER_HOME. \`klamm dev\` needs none."
fi
java=$(command -v "${JAVA_HOME:+$JAVA_HOME/bin/}java") || die "ZooKeeper needs Java: install it, or set JAVA_HOME"

read -ra options <<<"${KAFKA_HEAP_OPTS:--Xmx512M -Xms512M} ${KAFKA_OPTS:-}"
start_server zookeeper server "$mode" "$java" "${options[@]}" -Dzookeeper.jmx.log4j.disable=true \
	-cp "$classpath" org.apache.zookeeper.server.quorum.QuorumPeerMain "$1"
