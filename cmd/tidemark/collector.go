package main

import (
	"os"
	"runtime/debug"
)

// collectEarly lets the heap grow by two fifths between collections, and not double, unless GOGC says otherwise.
// Little of it holds pointers, so collections are cheap.
func collectEarly() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}
