// Package mutants shows that the tests have teeth: it removes each rule of the runtime from a copy of the source,
// and expects a failure. Run it with: go test -tags mutants -timeout 1h -v ./test/sim/mutants
package mutants
