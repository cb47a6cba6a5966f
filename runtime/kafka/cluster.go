// Package kafka connects to a Kafka cluster, asks it about topics and offsets, and explains its errors.
package kafka

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/secret"
)

const (
	// CallTimeout bounds a call with all its retries.
	CallTimeout = 10 * time.Second
	// stepTimeout bounds one dial or one request, and leaves a call the time to try another broker.
	stepTimeout = 4 * time.Second
	// connectPatience is how long a call retries broken connections before it reports them.
	connectPatience = 2 * time.Second

	// MaxBatchBytes is the largest record batch that is written. It is below Kafka's default limit.
	MaxBatchBytes = 1_000_000
)

// Cluster makes clients of one Kafka cluster.
type Cluster struct {
	// Urgent says that somebody waits for each record, so its users send and fetch at once, in more requests.
	Urgent bool

	spec    v1alpha1.KafkaCluster
	secrets secret.Dir
	// mechanism is shared by the clients, so that they share tokens.
	mechanism sasl.Mechanism
	invalid   error
	// needs is what a refusal to describe a topic asks for.
	needs string
}

// New reads no secret and opens no connection. Client reports what is wrong with the spec.
func New(spec v1alpha1.KafkaCluster, secrets secret.Dir) Cluster {
	c := Cluster{spec: spec, secrets: secrets, needs: "Read"}
	switch {
	case len(spec.Brokers) == 0:
		c.invalid = errors.New("brokers is empty")
	case spec.TLS != nil && (spec.TLS.Certificate == nil) != (spec.TLS.Key == nil):
		c.invalid = errors.New("tls.certificate and tls.key must be set together")
	case spec.SASL != nil && spec.TLS == nil && !spec.SASL.AllowPlaintext:
		c.invalid = errors.New("sasl would send credentials unencrypted; set tls, or sasl.allowPlaintext to accept that")
	case spec.SASL != nil:
		c.mechanism, c.invalid = newMechanism(*spec.SASL, secrets)
	}
	return c
}

// Needing returns the cluster for a user that needs other operations on its topics than Read. A topic without
// any ACL cannot even be described, but granting only that would just lead to the next refusal.
func (c Cluster) Needing(operations string) Cluster {
	c.needs = operations
	return c
}

// String names the cluster in messages.
func (c Cluster) String() string { return "Kafka at " + strings.Join(c.spec.Brokers, ",") }

// Client is a franz-go client that can explain its failures.
type Client struct {
	*kgo.Client
	cluster  Cluster
	attempts *attempts
}

// Client returns a client that connects on demand. The options are applied last.
func (c Cluster) Client(options ...kgo.Opt) (*Client, error) {
	if c.invalid != nil {
		return nil, fault.Errorf(fault.InvalidSpec, "the connection to Kafka: %w", c.invalid)
	}
	seen := new(attempts)
	all := []kgo.Opt{
		kgo.SeedBrokers(c.spec.Brokers...),
		kgo.ClientID("tidemark"),
		kgo.Dialer(c.dial),
		kgo.WithHooks(seen),
		kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(stepTimeout),
		kgo.ConnIdleTimeout(2 * time.Minute),
		kgo.RetryTimeout(CallTimeout),
		kgo.RetryBackoffFn(Backoff),
		// A producer learns of a new leader no sooner than this.
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.ProducerBatchMaxBytes(MaxBatchBytes),
	}
	if c.mechanism != nil {
		all = append(all, kgo.SASL(c.mechanism))
	}
	client, err := kgo.NewClient(append(all, options...)...)
	if err != nil {
		return nil, fault.Errorf(fault.InvalidSpec, "%s: %w", c, err)
	}
	return &Client{Client: client, cluster: c, attempts: seen}, nil
}

// Backoff is the pause after a number of failures in a row: 50 ms, doubling up to a second.
func Backoff(failures int) time.Duration {
	return min(25*time.Millisecond<<min(max(failures, 1), 6), time.Second)
}

// Do runs call, again while it fails in a way that may pass, for at most CallTimeout, and explains the failure.
func (c *Client) Do(parent context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(parent, CallTimeout)
	defer cancel()
	var last error
	for started, failures := time.Now(), 1; ; failures++ {
		err := call(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if ctx.Err() == nil {
			if connectionFailed(err) && time.Since(started) >= connectPatience {
				return c.explainLasting(ctx, err)
			}
			if explained := c.Explain(err); !Transient(explained) {
				return explained
			}
		}
		select {
		case <-time.After(Backoff(failures)):
		case <-ctx.Done():
			if errors.Is(parent.Err(), context.Canceled) {
				return parent.Err()
			}
			return c.Explain(last)
		}
	}
}

// Transient reports whether an explained error is an outage, which may pass unaided.
func Transient(err error) bool {
	return fault.ReasonOf(err) == "" &&
		(kerr.IsRetriable(err) || connectionFailed(err) || errors.Is(err, context.DeadlineExceeded))
}

// attempts remembers the latest failure to connect, because a request that times out does not carry it.
type attempts struct{ failure atomic.Pointer[failedAttempt] }

type failedAttempt struct {
	address string
	at      time.Time
	err     error
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (a *attempts) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	address := joinHostPort(broker)
	if err == nil {
		if last := a.failure.Load(); last != nil && last.address == address {
			a.failure.CompareAndSwap(last, nil)
		}
	} else if !errors.Is(err, context.Canceled) {
		a.failure.Store(&failedAttempt{address, time.Now(), err})
	}
}

func (a *attempts) recent() *failedAttempt {
	if last := a.failure.Load(); last != nil && time.Since(last.at) < 2*CallTimeout {
		return last
	}
	return nil
}
