#!/usr/bin/env bash
# A real multi-node Kubernetes cluster in private namespaces, without Docker. See docs/development.md.
set -euo pipefail

SELF=$(readlink -f "${BASH_SOURCE[0]}")
HERE=$(dirname "$SELF")
TOOLS=$(realpath -m "${CLUSTER_TOOLS:-${TIDEMARK_TOOLS:-$HOME/.cache/tidemark}/cluster}")
STATE=$(realpath -m "${CLUSTER_STATE:-/var/tmp/tidemark-cluster}")
export CLUSTER_TOOLS=$TOOLS CLUSTER_STATE=$STATE
export PATH=$TOOLS/conda/bin:$PATH:/usr/sbin:/sbin
PKI=$STATE/pki
HUB=10.200.0.1 # The bridge. Node N is 10.200.0.1N and its pods are 10.244.N.0/24.
SERVICES=10.96.0.0/16
CONTROLLERS=(pids cpu cpuacct cpuset memory devices freezer blkio systemd)

die() { echo "cluster.sh: $*" >&2; exit 1; }

# await DESCRIPTION CMD...: retry CMD for up to 90 seconds.
await() {
  local deadline=$((SECONDS + 90))
  until "${@:2}" >"$STATE/log/await.log" 2>&1; do
    ((SECONDS < deadline)) || die "timed out waiting for $1; see $STATE/log, then run down"
    sleep 0.3
  done
}

cmd_install() {
  local k8s=1.34.3 pkg
  for pkg in iproute2 iptables libseccomp2 openssl; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$pkg" 2>/dev/null) == installed ]] ||
      apt-get install -y --no-install-recommends "$pkg"
  done
  mkdir -p "$TOOLS/deb"
  # Unpacked, not installed: the packages would start daemons on the host.
  for pkg in containerd runc containernetworking-plugins etcd-server catatonit busybox-static; do
    [[ -e $TOOLS/deb/.$pkg ]] ||
      (cd "$TOOLS/deb" && apt-get download "$pkg" && dpkg -x "$pkg"_*.deb . && rm "$pkg"_*.deb && touch ".$pkg")
  done
  [[ -x $TOOLS/conda/bin/coredns ]] ||
    micromamba create -y -q -p "$TOOLS/conda" --override-channels -c conda-forge \
      kubernetes-{server,node,client}="$k8s" kubernetes-helm coredns
  ln -sf ../../deb/usr/bin/etcd "$TOOLS/conda/bin/etcd" # beside kube-apiserver, for envtest
}

cmd_installed() { [[ -x $TOOLS/conda/bin/etcd ]]; } # the last thing that install makes

# --- Processes. Everything runs in a cgroup below the caller's and is ended through it.

cgroup() { echo "/sys/fs/cgroup/$1$(sed -n "s/^$1 //p" "$STATE/cgroups")"; }

make_cgroup() { # CONTROLLER DIR
  mkdir -p "$2"
  [[ $1 != cpuset ]] || for f in cpus mems; do cat "$2/../cpuset.$f" >"$2/cpuset.$f"; done
}

remove_cgroups() { # SUBDIRECTORY
  local c dir pids deadline=$((SECONDS + 30))
  # A frozen process does not die until it is thawed.
  for dir in "$(cgroup freezer)/$1"/{,node?/}freezer.state; do [[ ! -e $dir ]] || echo THAWED >"$dir"; done
  for c in "${CONTROLLERS[@]}"; do
    dir=$(cgroup "$c")/$1
    [[ $dir == */kube-cluster-[0-9]*/* ]] || die "$dir is not a cgroup of this cluster"
    while [[ -d $dir ]]; do
      ((SECONDS < deadline)) || die "cannot remove $dir"
      mapfile -t pids < <(find "$dir" -name cgroup.procs -exec cat {} + 2>/dev/null)
      ((${#pids[@]} == 0)) || kill -KILL "${pids[@]}" 2>/dev/null || true
      find "$dir" -depth -type d -delete 2>/dev/null || sleep 0.1
    done
  done
}

running() { [[ -s $STATE/$1/pid ]] && grep -qsxFf "$STATE/$1/pid" "$(cgroup pids)/$1/"{,system/}cgroup.procs; }
daemon() { setsid -f "${@:2}" </dev/null >>"$STATE/log/$1.log" 2>&1; }
hub() { (cmd_exec "$@"); }
node() { nsenter -t "$(<"$STATE/node$1/pid")" -a "${@:2}"; }

cmd_exec() {
  running hub || die "the cluster is not up"
  (($#)) || die "exec needs a command"
  echo "$BASHPID" >"$(cgroup pids)/hub/cgroup.procs"
  unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
  export KUBECONFIG=$PKI/admin.conf KUBECACHEDIR=$STATE/hub/cache CLUSTER_HOST_IP=$HUB
  exec nsenter -t "$(<"$STATE/hub/pid")" --net --mount -- env -C "$PWD" "$@"
}

# --- Credentials and images.

identity() { # NAME SUBJECT [SANS]: a key, a certificate and a kubeconfig.
  openssl req -x509 -CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
    -noenc -days 365 -subj "$2" -keyout "$PKI/$1.key" -out "$PKI/$1.crt" -addext basicConstraints=CA:FALSE \
    -addext "subjectAltName=${3:-DNS:$1}" 2>>"$STATE/log/openssl.log"
  cat >"$PKI/$1.conf" <<END
{apiVersion: v1, kind: Config, current-context: local,
 clusters: [{name: local, cluster: {server: "https://$HUB:6443", certificate-authority: "$PKI/ca.crt"}}],
 users: [{name: local, user: {client-certificate: "$PKI/$1.crt", client-key: "$PKI/$1.key"}}],
 contexts: [{name: local, context: {cluster: local, user: local}}]}
END
}

cmd_image() ( # NAME:TAG ROOTFS OUT.tar ENTRYPOINT... -> a one-layer docker archive.
  (($# >= 4)) || die "usage: image NAME:TAG ROOTFS OUT.tar ENTRYPOINT..."
  tmp=$(mktemp -d)
  trap 'rm -rf "$tmp"' EXIT
  entrypoint=$(printf ',"%s"' "${@:4}")
  tar -C "$2" --owner=0 --group=0 -cf "$tmp/layer.tar" .
  printf '{"os":"linux","architecture":"%s","config":{"Entrypoint":[%s],"Env":["PATH=/usr/bin:/bin"]},
    "rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$(dpkg --print-architecture)" "${entrypoint#,}" "$(sha256sum <"$tmp/layer.tar" | cut -c-64)" >"$tmp/config.json"
  printf '[{"Config":"config.json","RepoTags":["%s"],"Layers":["layer.tar"]}]' "$1" >"$tmp/manifest.json"
  tar -C "$tmp" -cf "$3" manifest.json config.json layer.tar
)

base_images() {
  local root=$STATE/rootfs applet
  install -D "$TOOLS/deb/usr/bin/catatonit" "$root/pause/pause"
  install -D "$(find "$TOOLS/deb" -type f -path '*bin/busybox')" "$root/busybox/bin/busybox"
  install -dm 1777 "$root/busybox/tmp"
  for applet in $("$root/busybox/bin/busybox" --list); do
    [[ $applet == busybox ]] || ln -s busybox "$root/busybox/bin/$applet"
  done
  cmd_image localhost/pause:local "$root/pause" "$STATE/pause.tar" /pause -P
  cmd_image localhost/busybox:local "$root/busybox" "$STATE/busybox.tar" /bin/busybox
}

import() { node "$1" "$TOOLS/deb/usr/bin/ctr" -n k8s.io images import - <"$2" >/dev/null; }

cmd_load() {
  [[ -f ${1:-} ]] || die "usage: load IMAGE.tar"
  running hub || die "the cluster is not up"
  local n nodes
  nodes=$(seq "$(<"$STATE/nodes")")
  for n in $nodes; do running "node$n" || die "node$n is stopped"; done
  for n in $nodes; do import "$n" "$1"; done
}

# --- The hub: a network namespace with the bridge, the control plane and DNS, and no way out.

boot_hub() {
  mount --bind "$STATE/hub/resolv.conf" /etc/resolv.conf
  ip link set lo up
  ip link add br0 address 02:00:00:00:00:01 up type bridge
  ip addr add "$HUB/24" dev br0
  echo 1 >/proc/sys/net/ipv4/ip_forward
  echo $$ >"$STATE/hub/pid"
  exec sleep infinity
}

control_plane() {
  daemon etcd "$SELF" exec etcd --data-dir "$STATE/etcd" --logger zap \
    --{listen,advertise}-client-urls=http://127.0.0.1:12379 --listen-peer-urls http://127.0.0.1:12380
  daemon apiserver "$SELF" exec kube-apiserver --etcd-servers http://127.0.0.1:12379 \
    --{bind,advertise}-address="$HUB" --service-cluster-ip-range "$SERVICES" --allow-privileged \
    --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction,PodSecurity \
    --{client-ca-file,kubelet-certificate-authority}="$PKI/ca.crt" --kubelet-preferred-address-types InternalIP \
    --{tls-cert-file,kubelet-client-certificate}="$PKI/apiserver.crt" \
    --{tls-private-key-file,kubelet-client-key}="$PKI/apiserver.key" \
    --service-account-{key,signing-key}-file="$PKI/sa.key" \
    --service-account-issuer https://kubernetes.default.svc.cluster.local
  await "the API server" hub kubectl get --raw /readyz
  daemon controller-manager "$SELF" exec kube-controller-manager --kubeconfig "$PKI/controller-manager.conf" \
    --secure-port 0 --leader-elect=false --use-service-account-credentials --root-ca-file "$PKI/ca.crt" \
    --service-account-private-key-file "$PKI/sa.key" --flex-volume-plugin-dir "$STATE/hub/flex"
  daemon scheduler "$SELF" exec kube-scheduler --kubeconfig "$PKI/scheduler.conf" --secure-port 0 --leader-elect=false
  daemon coredns "$SELF" exec coredns -conf "$STATE/Corefile"
}

volumes() { # CLASS PREFIX NODE_LABEL VALUE: twenty single-use volumes.
  local i
  for i in {1..20}; do
    mkdir -p "$STATE/volumes/$2-$i" && chmod 777 "$STATE/volumes/$2-$i"
    cat <<END
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: $2-$i}, spec: {storageClassName: $1,
 capacity: {storage: 100Gi}, accessModes: [ReadWriteOnce], local: {path: "$STATE/volumes/$2-$i"},
 nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: $3, operator: In, values: [$4]}]}]}}}}
END
  done
}

# --- Nodes: each has its own net, pid, mount, uts, ipc and cgroup namespaces.

enter_node() { # N
  local c
  for c in "${CONTROLLERS[@]}"; do
    make_cgroup "$c" "$(cgroup "$c")/node$1"
    make_cgroup "$c" "$(cgroup "$c")/node$1/system"
    echo $$ >"$(cgroup "$c")/node$1/cgroup.procs"
  done
  exec unshare --net --pid --mount --uts --ipc --cgroup --fork "$SELF" _boot_node "$1"
}

boot_node() { # N
  local name=node$1 dir=$STATE/node$1 c pid
  read -r pid _ </proc/self/stat # still the host's /proc, so the host's view of our pid
  export PATH=$TOOLS/deb/usr/bin:$TOOLS/deb/usr/sbin:$PATH
  hostname "$name"
  mount -t proc proc /proc
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for c in "${CONTROLLERS[@]}"; do
    mount --mkdir -t cgroup -o "${c/systemd/none,name=systemd}" cgroup "/sys/fs/cgroup/$c"
    echo $$ >"/sys/fs/cgroup/$c/system/cgroup.procs"
  done
  # The kubelet insists on setting these host-wide sysctls, so it gets private stand-ins.
  for c in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
    cat "/proc/sys/$c" >"$dir/sysctl.${c##*/}"
    mount --bind "$dir/sysctl.${c##*/}" "/proc/sys/$c"
  done
  mount --bind "$dir/resolv.conf" /etc/resolv.conf
  for c in lib log; do mount --bind "$dir/$c" "/var/$c"; done
  mount -t tmpfs tmpfs /run
  mount --make-rshared /
  echo "$pid" >"$dir/pid"
  await "the link of $name" ip link set eth0 up
  ip link set lo up
  ip addr add "10.200.0.1$1/24" dev eth0
  ip route add default via "$HUB"
  echo 1 >/proc/sys/net/ipv4/ip_forward
  daemon "$name-containerd" containerd --config "$dir/containerd.toml"
  await "containerd on $name" test -S /run/containerd/containerd.sock
  daemon "$name-kubelet" kubelet --config "$dir/kubelet.yaml" --kubeconfig "$PKI/$name.conf" --node-ip "10.200.0.1$1"
  daemon "$name-proxy" kube-proxy --kubeconfig "$PKI/proxy.conf" --cluster-cidr 10.244.0.0/16 --conntrack-max-per-core 0
  exec catatonit -P
}

check_node() { running hub || die "the cluster is not up"; [[ $1 == [1-9] && -d $STATE/node$1 ]] || die "no node '$1'"; }

launch_node() { # N
  daemon "node$1" "$SELF" _enter_node "$1"
  await "node$1" running "node$1"
  hub ip link add "node$1" master br0 up type veth \
    peer name eth0 address "02:00:00:00:00:1$1" netns "$(<"$STATE/node$1/pid")"
  hub ip route replace "10.244.$1.0/24" via "10.200.0.1$1"
  hub ip route replace "$SERVICES" via "10.200.0.1$1" metric "$1"
}

await_node() { # N
  await "the kubelet on node$1" hub kubectl get --raw "/api/v1/nodes/node$1/proxy/healthz"
  await "node$1 to be Ready" hub kubectl wait --for condition=Ready "node/node$1" --timeout 10s
}

cmd_start-node() {
  check_node "${1:-}"
  running "node$1" || launch_node "$1"
  await_node "$1"
}

cmd_stop-node() { # Like a power cut: nothing is told, and the disk survives.
  check_node "${1:-}"
  hub ip route flush "$SERVICES" metric "$1"
  hub ip link del "node$1" 2>/dev/null || true
  remove_cgroups "node$1"
  rm -f "$STATE/node$1/pid"
}

freezer() { check_node "${1:-}"; echo "$2" >"$(cgroup freezer)/node$1/freezer.state"; }
cmd_freeze-node() { freezer "${1:-}" FROZEN; } # Like a paused machine: connections stay open and unanswered.
cmd_thaw-node() { freezer "${1:-}" THAWED; }

cmd_kill-container() { # N CONTAINER_ID
  check_node "${1:-}"
  node "$1" "$TOOLS/deb/usr/bin/ctr" -n k8s.io tasks kill --signal KILL "${2:-}"
}

render() { sed "s|@TOOLS@|$TOOLS|g; s|@STATE@|$STATE|g; s|@HUB@|$HUB|g; s|@N@|${2:-}|g" "$HERE/config/$1"; }

cmd_up() {
  local nodes=${1:-1} n c f id=kube-cluster-$$
  [[ $nodes == [1-9] ]] || die "NODES must be 1 to 9"
  cmd_installed || die "run hack/install.sh cluster first"
  [[ ! -e $STATE ]] || die "$STATE exists; run down first"
  for c in "${CONTROLLERS[@]}"; do [[ -e /sys/fs/cgroup/$c/tasks ]] || die "needs the cgroup v1 controller $c"; done
  install -dm 700 "$STATE" "$PKI" "$STATE"/{log,hub}
  echo "$nodes" >"$STATE/nodes"
  for c in "${CONTROLLERS[@]}"; do
    echo "$c $(sed -nE "s/^[0-9]+:([^:]*[,=])?$c(,[^:]*)?://p" /proc/self/cgroup)/$id"
  done >"$STATE/cgroups"
  for c in "${CONTROLLERS[@]}"; do make_cgroup "$c" "$(cgroup "$c")"; done
  mkdir "$(cgroup pids)/hub"

  for f in ca sa; do openssl ecparam -name prime256v1 -genkey -noout -out "$PKI/$f.key"; done
  openssl req -x509 -key "$PKI/ca.key" -days 365 -subj /CN=kube-cluster -out "$PKI/ca.crt"
  identity apiserver /O=system:masters/CN=apiserver \
    "IP:$HUB,IP:10.96.0.1$(printf ',DNS:%s' kubernetes{,.default{,.svc{,.cluster.local}}})"
  identity admin /O=system:masters/CN=admin
  for f in controller-manager scheduler proxy; do identity "$f" "/CN=system:kube-$f"; done
  render Corefile >"$STATE/Corefile"
  echo "nameserver $HUB" >"$STATE/hub/resolv.conf"

  daemon hub "$SELF" _enter_hub
  await "the hub" running hub
  base_images
  control_plane
  for n in $(seq "$nodes"); do
    mkdir -p "$STATE/node$n"/{lib,log,cni}
    identity "node$n" "/O=system:nodes/CN=system:node:node$n" "IP:10.200.0.1$n"
    for f in containerd.toml kubelet.yaml cni/pods.conflist; do render "${f#*/}" "$n" >"$STATE/node$n/$f"; done
    cp "$STATE/hub/resolv.conf" "$STATE/node$n/"
    launch_node "$n"
  done
  {
    render storage.yaml
    volumes roaming roaming kubernetes.io/os linux
    for n in $(seq "$nodes"); do volumes standard "node$n" kubernetes.io/hostname "node$n"; done
  } | hub kubectl create -f - >/dev/null
  for n in $(seq "$nodes"); do await_node "$n"; done
  for f in pause busybox; do cmd_load "$STATE/$f.tar"; done
  await "the default service account" hub kubectl get serviceaccount default
  await "DNS" hub getent hosts kubernetes.default.svc.cluster.local
  echo "$nodes node(s) ready after ${SECONDS}s"
}

cmd_down() {
  [[ -e $STATE ]] || return 0
  [[ -s $STATE/cgroups ]] || die "$STATE was not made by up; leaving it alone"
  remove_cgroups ""
  rm -rf --one-file-system "$STATE"
}

case ${1:-} in
  install | installed | image | up | load | exec | stop-node | start-node | freeze-node | thaw-node | kill-container | down) "cmd_$1" "${@:2}" ;;
  _enter_hub) echo $$ >"$(cgroup pids)/hub/cgroup.procs" && exec unshare --net --mount "$SELF" _boot_hub ;;
  _boot_hub | _enter_node | _boot_node) "${1#_}" "${@:2}" ;;
  *) die "usage: install | installed | up [NODES] | image NAME:TAG ROOTFS OUT.tar ENTRYPOINT... | load IMAGE.tar | exec CMD... | stop-node N | start-node N | freeze-node N | thaw-node N | kill-container N ID | down" ;;
esac
