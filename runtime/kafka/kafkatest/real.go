//go:build servers

package kafkatest

import "tidemark.dev/tidemark/test/servers"

// Real is the cluster behind Shared. A test that disturbs it must not be parallel.
var Real *servers.Kafka

func start(o Options) (stop func() error, err error) {
	Real, err = servers.StartKafka(servers.KafkaOptions{Brokers: o.Brokers, Listeners: o.Listeners, Properties: o.Properties, FormatArgs: o.FormatArgs})
	if err != nil {
		return nil, err
	}
	Shared = Kafka{Addrs: Real.Addrs()}
	return Real.Close, nil
}
