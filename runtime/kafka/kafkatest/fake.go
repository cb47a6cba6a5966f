//go:build !servers

package kafkatest

import "github.com/twmb/franz-go/pkg/kfake"

func start(Options) (stop func() error, err error) {
	fake, err := kfake.NewCluster(kfake.NumBrokers(3))
	if err != nil {
		return nil, err
	}
	Shared = Kafka{Addrs: fake.ListenAddrs(), Fake: fake}
	return func() error { fake.Close(); return nil }, nil
}
