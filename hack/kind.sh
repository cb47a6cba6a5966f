#!/usr/bin/env bash
# A kind cluster behind the commands of cluster/cluster.sh. Needs Docker and kind.
# The project's CI has no Docker, so it does not run this script.
set -euo pipefail

NAME=${KIND_CLUSTER_NAME:-tidemark}
# A kubeconfig of its own leaves the user's current context alone.
CONFIG=${TIDEMARK_TOOLS:-$HOME/.cache/tidemark}/kind-$NAME.conf

die() { echo "kind.sh: $*" >&2; exit 1; }

cmd_up() {
  local nodes=${1:-1} n
  [[ $nodes == [1-9] ]] || die "NODES must be 1 to 9"
  mkdir -p "$(dirname "$CONFIG")"
  {
    printf '%s\n' 'apiVersion: kind.x-k8s.io/v1alpha4' 'kind: Cluster' 'nodes:' '- role: control-plane'
    # Beside workers the control plane takes no pods, so it is not one of the NODES.
    ((nodes == 1)) || for ((n = 0; n < nodes; n++)); do echo '- role: worker'; done
  } | kind create cluster --name "$NAME" --kubeconfig "$CONFIG" --config - --wait 3m
}

cmd_load() {
  [[ -f ${1:-} ]] || die "usage: load IMAGE.tar"
  kind load image-archive --name "$NAME" "$1"
}

cmd_exec() {
  (($#)) || die "exec needs a command"
  [[ -f $CONFIG ]] || die "the cluster is not up"
  # On Linux the gateway of kind's network is an address of this host that pods can reach.
  CLUSTER_HOST_IP=$(docker inspect --format '{{.NetworkSettings.Networks.kind.Gateway}}' "$NAME-control-plane")
  export CLUSTER_HOST_IP KUBECONFIG=$CONFIG
  exec "$@"
}

# kind names its workers NAME-worker, NAME-worker2 and so on.
worker() { [[ ${1:-} == [1-9] ]] || die "no node '${1:-}'"; echo "$NAME-worker${1#1}"; }
cmd_stop-node() { docker kill "$(worker "$@")"; }
cmd_start-node() { docker start "$(worker "$@")"; }
cmd_freeze-node() { docker pause "$(worker "$@")"; }
cmd_thaw-node() { docker unpause "$(worker "$@")"; }
cmd_kill-container() { docker exec "$(worker "$@")" ctr -n k8s.io tasks kill --signal KILL "${2:-}"; }

cmd_down() {
  kind delete cluster --name "$NAME" --kubeconfig "$CONFIG"
  rm -f "$CONFIG"
}

case ${1:-} in
  up | load | exec | stop-node | start-node | freeze-node | thaw-node | kill-container | down)
    for tool in docker kind; do command -v "$tool" >/dev/null || die "$tool is not on PATH"; done
    "cmd_$1" "${@:2}"
    ;;
  *) die "usage: up [NODES] | load IMAGE.tar | exec CMD... | stop-node N | start-node N | freeze-node N | thaw-node N | kill-container N ID | down" ;;
esac
