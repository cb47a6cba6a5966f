#!/usr/bin/env bash
# Runs test/e2e in a fresh cluster of three nodes. Arguments go to the test binary. See docs/development.md.
# Needs bin/tidemark and dist/image.tar, which `make test-e2e` builds. E2E_CLUSTER=kind uses kind.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${E2E_CLUSTER:-local} in
  local) cluster=$PWD/hack/cluster/cluster.sh && hack/install.sh cluster ;;
  kind) cluster=$PWD/hack/kind.sh ;;
  *) echo "e2e.sh: E2E_CLUSTER must be local or kind" >&2 && exit 1 ;;
esac
hack/install.sh kafka postgres redis s3

go test -c -tags e2e -o bin/e2e.test ./test/e2e
go run ./hack/image -tag localhost/tidemark:e2e-next -binary bin/tidemark -ca-roots "${CA_ROOTS:-/etc/ssl/certs/ca-certificates.crt}" -output dist/image-next.tar

# Names of its own, so that tearing down cannot touch a developer's cluster.
export CLUSTER_STATE=${TMPDIR:-/var/tmp}/tidemark-e2e-$$ KIND_CLUSTER_NAME=tidemark-e2e-$$
trap '"$cluster" down' EXIT
trap 'exit 130' INT TERM
"$cluster" up 3
"$cluster" load dist/image.tar
"$cluster" load dist/image-next.tar

cd test/e2e
"$cluster" exec ../../bin/e2e.test -test.v -test.parallel 8 -test.timeout 40m -nodes "$cluster" "$@"
