// Package formats tests that every format of input gives the same books, and that the samples give theirs.
package formats
