#!/usr/bin/env bash
# Installs the servers and tools that the tests need. See docs/development.md.
# What is already there is left alone, so running it again costs nothing.
set -euo pipefail

KAFKA_VERSION=4.3.2
MINIO_VERSION=2025.01.20.14.49.07
DELTALAKE_VERSION=1.8.0
DUCKDB_VERSION=2.0.1
GOLANGCI_LINT_VERSION=2.12.2

HERE=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
TOOLS=$(realpath -m "${TIDEMARK_TOOLS:-$HOME/.cache/tidemark}")
ALL=(kafka postgres redis s3 kcat prometheus delta cluster lint peers)

die() { echo "install.sh: $*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }

# installed NAME VERSION is true only after mark NAME VERSION, so an interrupted install is redone.
installed() { [[ $(cat "$TOOLS/$1/.version" 2>/dev/null) == "$2" ]]; }
mark() { echo "$2" >"$TOOLS/$1/.version"; }

apt_get() {
  have apt-get || die "this is not Debian: install the equivalent of 'apt-get $*' yourself"
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@"
}

updated=false
apt_update() { $updated || { apt_get update && updated=true; }; }
debian() { apt_update && apt_get install -y --no-install-recommends "$@"; }

conda() { # NAME PACKAGE VERSION
  installed "$1" "$3" && return
  have micromamba || die "$2 comes from conda-forge: put micromamba (https://mamba.readthedocs.io) on PATH"
  rm -rf "${TOOLS:?}/$1"
  micromamba create -y -q -p "$TOOLS/$1" --override-channels -c conda-forge "$2=$3"
  mark "$1" "$3"
}

jars() { # NAME VERSION POM [MAVEN_ARG...]
  installed "$1" "$2" && return
  have mvn || debian maven
  rm -rf "${TOOLS:?}/$1"
  mkdir -p "$TOOLS/$1"
  mvn -B -q -f "$3" "${@:4}" -DoutputDirectory="$TOOLS/$1/libs" -DincludeScope=runtime dependency:copy-dependencies
  mark "$1" "$2"
}

install_kafka() {
  have java || debian default-jre-headless
  jars kafka "$KAFKA_VERSION" "$HERE/kafka.pom.xml" -Dkafka.version="$KAFKA_VERSION"
}

# The engines that the benchmark compares with. It compiles their jobs itself.
install_peers() {
  have javac || debian default-jdk-headless
  local peer pom
  for peer in flink streams; do
    pom=$HERE/../bench/peers/$peer/pom.xml
    jars "peers/$peer" "$(cksum <"$pom")" "$pom"
  done
}

install_postgres() {
  compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null || debian postgresql
  mkdir -p "$TOOLS/postgres"
  ln -sfn "$(printf '%s\n' /usr/lib/postgresql/*/bin/postgres | sort -V | tail -n 1 | xargs dirname)" "$TOOLS/postgres/bin"
}

install_redis() {
  have redis-server || debian redis-server
  mkdir -p "$TOOLS/redis"
  ln -sfn "$(command -v redis-server)" "$TOOLS/redis/redis-server"
}

install_s3() { conda s3 minio-server "$MINIO_VERSION"; }
install_kcat() { have kcat || debian kcat; }
install_prometheus() { have prometheus && have promtool || debian prometheus; }
install_lint() { conda lint golangci-lint "$GOLANGCI_LINT_VERSION"; }

# delta-rs and DuckDB read the ledger tables as their users would.
install_delta() {
  installed delta "$DELTALAKE_VERSION $DUCKDB_VERSION" && return
  python3 -c 'import ensurepip' 2>/dev/null || debian python3-venv
  python3 -m venv --clear "$TOOLS/delta"
  "$TOOLS/delta/bin/pip" install -q --disable-pip-version-check "deltalake==$DELTALAKE_VERSION" "duckdb==$DUCKDB_VERSION"
  mark delta "$DELTALAKE_VERSION $DUCKDB_VERSION"
}

install_cluster() {
  "$HERE/cluster/cluster.sh" installed && return
  apt_update
  "$HERE/cluster/cluster.sh" install
}

(($#)) || die "usage: install.sh all | NAME..., where NAME is one of: ${ALL[*]}"
[[ $* != all ]] || set -- "${ALL[@]}"
for name; do
  declare -F "install_$name" >/dev/null || die "unknown name '$name'; choose 'all', or from: ${ALL[*]}"
done

mkdir -p "$TOOLS"
exec 9>"$TOOLS/.lock"
flock 9
for name; do "install_$name"; done
