// Package connect opens the real Kafka, object stores and sinks that a configuration names.
package connect

import (
	"cmp"
	"context"
	"slices"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/exchange/kafkaexchange"
	"tidemark.dev/tidemark/runtime/generation"
	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/registry"
	"tidemark.dev/tidemark/runtime/sched"
	"tidemark.dev/tidemark/runtime/secret"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/sink/kafkasink"
	"tidemark.dev/tidemark/runtime/sink/objectsink"
	"tidemark.dev/tidemark/runtime/sink/pgsink"
	"tidemark.dev/tidemark/runtime/sink/redissink"
	"tidemark.dev/tidemark/runtime/source/kafkasource"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/store/bucket"
	"tidemark.dev/tidemark/runtime/workload"
)

type opener struct {
	config  *control.Config
	spec    *v1alpha1.PipelineSpec
	rules   engine.Workload
	secrets secret.Dir
	closers []func()
}

// Site returns a pipeline's connections. Each reaches its server only when it is used.
func Site(ctx context.Context, config *control.Config, secrets secret.Dir) (_ *generation.Site, err error) {
	o := &opener{config: config, spec: config.Pipeline(), secrets: secrets}
	if o.rules, err = workload.For(config); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			o.close()
		}
	}()
	checkpoints := o.spec.Checkpoints.ObjectStore
	site := &generation.Site{
		Sched: sched.Real{}, Format: registry.Format(ctx, o.spec.Input, secrets), Tap: o.exchange, Close: o.close,
		URL: func(prefix string) string { return bucket.Join(checkpoints.URL, config.StatePrefix()+prefix) },
		OpenStore: func(ctx context.Context, url string) (store.Store, func(), error) {
			return o.store(ctx, v1alpha1.ObjectStore{URL: url, S3: checkpoints.S3})
		},
	}
	root, closeRoot, err := o.store(ctx, checkpoints)
	if err != nil {
		return nil, control.Blame(control.Checkpoints, err)
	}
	site.Store, o.closers = store.Sub(root, config.StatePrefix()), append(o.closers, closeRoot)

	source, err := kafkasource.New(o.kafka(nil), config.Identity())
	if err != nil {
		return nil, control.Blame(control.Source, err)
	}
	site.Source, o.closers = source, append(o.closers, source.Close)

	log, closeLog, err := o.exchange()
	if err != nil {
		return nil, control.Blame(control.Exchange, err)
	}
	site.Exchange, o.closers = log, append(o.closers, closeLog)

	site.Sinks, err = o.sinks(ctx)
	return site, control.Blame(control.Sinks, err)
}

func (o *opener) close() {
	for _, closer := range slices.Backward(o.closers) {
		closer()
	}
}

func (o *opener) kafka(own *v1alpha1.KafkaCluster) kafka.Cluster {
	cluster := kafka.New(*cmp.Or(own, &o.spec.Kafka), o.secrets)
	cluster.Urgent = o.rules.Timing().Urgent
	return cluster
}

func (o *opener) store(ctx context.Context, spec v1alpha1.ObjectStore) (store.Store, func(), error) {
	// The clients keep the context for refreshing credentials, which must go on while tasks wrap up.
	s, closer, err := bucket.Open(context.WithoutCancel(ctx), spec, o.secrets)
	return s, func() { _ = closer.Close() }, err
}

func (o *opener) exchange() (exchange.Log, func(), error) {
	spec := o.spec.Exchange
	log, err := kafkaexchange.New(o.kafka(spec.Kafka), cmp.Or(spec.Topic, o.config.Identity()), spec.ReplicationFactor)
	if err != nil {
		return nil, nil, err
	}
	return log, log.Close, nil
}

func (o *opener) sinks(ctx context.Context) ([]sink.Sink, error) {
	outputs := o.rules.Outputs()
	var sinks []sink.Sink
	for _, spec := range o.spec.Sinks {
		switch {
		case spec.Kafka != nil:
			sinks = append(sinks, kafkasink.New(o.kafka(spec.Kafka.Cluster), spec.Kafka.Topic, o.config.Identity(), outputs))
		case spec.Postgres != nil:
			sinks = append(sinks, pgsink.New(*spec.Postgres, o.secrets, o.config.Name, o.config.Identity(), outputs))
		case spec.Redis != nil:
			sinks = append(sinks, redissink.New(*spec.Redis, o.secrets, o.config.Identity(), outputs))
		case spec.Files != nil:
			root, closeRoot, err := o.store(ctx, *spec.Files)
			if err != nil {
				return nil, err
			}
			prefix := o.config.FilesPrefix()
			o.closers = append(o.closers, closeRoot)
			sinks = append(sinks, objectsink.New(store.Sub(root, prefix), bucket.Join(spec.Files.URL, prefix), outputs))
		}
	}
	return sinks, nil
}
