// Package formats writes purchases in every format of input. It tests that all give the same books, and that the
// samples give theirs.
package formats
