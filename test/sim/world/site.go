package world

import (
	"context"
	"strings"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/generation"
	"tidemark.dev/tidemark/runtime/store"
)

// StoreURL is the address of the store's root, which is also that of the pipeline's state.
const StoreURL = "sim://"

// Connect is a worker's Options.Connect.
func (l *Link) Connect(_ context.Context, config *control.Config) (*generation.Site, error) {
	site := &generation.Site{
		Sched: l.process, Store: l.Store(), Source: l.Source(), Format: decode.JSONFormat, Exchange: l.Exchange(),
		Tap: func() (exchange.Log, func(), error) { return l.Exchange(), func() {}, nil },
		OpenStore: func(_ context.Context, url string) (store.Store, func(), error) {
			return store.Sub(l.Store(), strings.TrimPrefix(url, StoreURL)), func() {}, nil
		},
		URL:   func(prefix string) string { return StoreURL + prefix },
		Close: func() {},
	}
	for i := range config.Pipeline().Sinks {
		site.Sinks = append(site.Sinks, l.Sink(i))
	}
	return site, nil
}
