package crd

import _ "embed"

// LedgerReconciliation is the definition of that kind, as YAML.
//
//go:embed tidemark.dev_ledgerreconciliations.yaml
var LedgerReconciliation []byte
