package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"tidemark.dev/tidemark/runtime/filerun"
	"tidemark.dev/tidemark/runtime/ledger"
)

// showProgress draws a bar on a terminal until the function that it returns is called.
func showProgress(terminal *os.File, progress *filerun.Progress) (hide func()) {
	if !term.IsTerminal(int(terminal.Fd())) {
		return func() {}
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(100 * time.Millisecond); ; {
			select {
			case <-stop:
				_, _ = fmt.Fprint(terminal, "\r\x1b[K")
				return
			case <-ticks:
				_, _ = fmt.Fprint(terminal, "\r"+bar(&progress.Done, &progress.Total)+"\x1b[K")
			}
		}
	}()
	return func() { close(stop); <-stopped }
}

func bar(doneBytes, totalBytes *atomic.Int64) string {
	const width = 40
	done, total := doneBytes.Load(), totalBytes.Load()
	if total < max(done, 1) { // A pipe has no size.
		return fmt.Sprintf("%d MB", done/1e6)
	}
	full := int(done * width / total)
	return fmt.Sprintf("%s%s %3d%%  %d of %d MB", strings.Repeat("█", full), strings.Repeat("░", width-full), 100*done/total, done/1e6, total/1e6)
}

// progressTo redraws one line for each stage on a terminal, and otherwise logs each tenth of a stage.
func progressTo(out io.Writer) func(ledger.Progress) {
	file, isFile := out.(*os.File)
	redraw := isFile && term.IsTerminal(int(file.Fd()))
	return func(p ledger.Progress) {
		line := fmt.Sprintf("%-6s %d of %d units", p.Stage, p.Done, p.Total)
		if p.Resumed > 0 {
			line += fmt.Sprintf(", %d from an earlier run", p.Resumed)
		}
		switch {
		case redraw && p.Done < p.Total:
			line = "\x1b[K" + line + "\r"
		case redraw:
			line = "\x1b[K" + line + "\n"
		case p.Done == p.Resumed || p.Done*10/p.Total != (p.Done-1)*10/p.Total:
			line += "\n"
		default:
			return
		}
		_, _ = io.WriteString(out, line) // Progress is not worth failing for.
	}
}
