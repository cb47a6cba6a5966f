package main

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/ledgers"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/workload"
)

// loadFile reads no more of a file than it takes to see that it is too large for a manifest.
func loadFile[T any](path string, load func([]byte) (T, error)) (loaded T, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return loaded, err
	}
	defer func() { _ = file.Close() }()
	source, err := io.ReadAll(io.LimitReader(file, manifest.MaxBytes+1))
	if err != nil {
		return loaded, err
	}
	if loaded, err = load(source); err != nil {
		return loaded, fmt.Errorf("%s: %w", path, err)
	}
	return loaded, nil
}

// loadConfig reads a manifest as the configuration that workers would get.
func loadConfig[P v1alpha1.Pipeline](path string, load func([]byte) (P, error)) (*control.Config, error) {
	return loadFile(path, func(source []byte) (*control.Config, error) {
		pipeline, err := load(source)
		if err != nil {
			return nil, err
		}
		return configOf(pipeline)
	})
}

func configOf(pipeline v1alpha1.Pipeline) (*control.Config, error) {
	config := new(control.ConfigOf(pipeline))
	config.Version, config.Namespace, config.Name = control.ConfigVersion, cmp.Or(pipeline.GetNamespace(), "default"), pipeline.GetName()
	_, err := workload.For(config)
	return config, err
}

// loadLedger reads a LedgerReconciliation for a run on files, and returns nil for any other file. It leaves a pipe
// unread, since the loader of the other kinds could not read that again.
func loadLedger(path string) (*v1alpha1.LedgerReconciliation, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	return loadFile(path, func(source []byte) (*v1alpha1.LedgerReconciliation, error) {
		if !manifest.HoldsLedger(source) {
			return nil, nil
		}
		ledger, err := manifest.LoadLedger(source, true)
		if err != nil {
			return nil, err
		}
		return ledger, ledgers.Check(&ledger.Spec)
	})
}
