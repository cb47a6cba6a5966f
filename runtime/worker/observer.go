package worker

import (
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/statedir"
)

// Observer counts what is too fine for the status. It must change no output.
type Observer interface {
	// Parser returns what a reader uses in place of p.
	Parser(p engine.Parser, format decode.Format) engine.Parser
	// Tables shows it those of a task that is starting.
	Tables(tables []statedir.Table)
}

// Config returns the latest configuration, or nil.
func (w *Worker) Config() *control.Config { return w.config.Load() }
