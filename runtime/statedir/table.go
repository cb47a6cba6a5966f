package statedir

import "context"

// Table is state that lives in a set of immutable files.
type Table interface {
	// Merge returns a merge of files that is due, or nil. Call run on any goroutine, and then finish, whatever
	// run returned, between other calls of the table.
	Merge() (run func(context.Context) error, finish func())
	// Released returns the files that have stopped being part of the table since the last call.
	Released() []File
	// Size counts what is in memory too.
	Size() (bytes, entries int64)
	Close()
}
