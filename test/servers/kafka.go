package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// KafkaOptions configures a Kafka.
type KafkaOptions struct {
	// Host is the address to listen on and advertise. Default: 127.0.0.1.
	Host string
	// Brokers is the number of brokers. Default: 1.
	Brokers int
	// Listeners maps the names of further listeners to their security protocols,
	// such as "MTLS": "SSL". The plaintext listener is always there, and its
	// anonymous user is a superuser.
	Listeners map[string]string
	// Properties adds to or overrides the configuration of every node, the controller included.
	Properties map[string]string
	// FormatArgs are further arguments for "kafka-storage format", such as --add-scram.
	FormatArgs []string
	// JVMArgs are further arguments for java, such as system properties.
	JVMArgs []string
}

// Kafka is an Apache Kafka cluster in KRaft mode. It creates no topic by itself.
type Kafka struct {
	// Brokers is indexed by node ID.
	Brokers []*Broker
	// Controller is a process of its own, so any broker can die without costing the quorum.
	Controller *Process

	dir   string
	nodes []*Process
}

// Broker is one broker of a Kafka.
type Broker struct {
	*Process
	ID int32
	// Addr is host:port of the plaintext listener.
	Addr string

	listeners map[string]string // host:port by listener name
}

// Start runs the broker again, but not before the controller has fenced it.
//
// Back sooner, Kafka 4.3 resumes as transaction coordinator from stale metadata
// and, when the fence arrives, drops the markers it has yet to send. A committed
// transaction then blocks read_committed consumers for good.
func (b *Broker) Start() error {
	if r := b.current(); !r.alive() {
		time.Sleep(time.Until(r.ended.Add(brokerSession * 5 / 4)))
	}
	return b.Process.Start()
}

// NewKafka starts a cluster and ends it with the test.
func NewKafka(t testing.TB, o KafkaOptions) *Kafka {
	t.Helper()
	k, err := StartKafka(o)
	if err != nil {
		t.Fatal(err)
	}
	cleanUp(t, k.Close, k.nodes...)
	return k
}

// StartKafka starts a cluster and waits until every broker answers requests.
func StartKafka(o KafkaOptions) (_ *Kafka, err error) {
	java, err := findJVM(o.JVMArgs)
	if err != nil {
		return nil, err
	}
	nodes, err := planNodes(o)
	if err != nil {
		return nil, err
	}
	k := &Kafka{}
	if k.dir, err = os.MkdirTemp("", "tidemark-kafka-"); err != nil {
		return nil, err
	}
	defer closeOnError(&err, k.Close)

	var formatting errgroup.Group
	for _, n := range nodes {
		formatting.Go(func() error { return n.format(java, k.nodeDir(n), o.FormatArgs) })
	}
	if err := formatting.Wait(); err != nil {
		return nil, err
	}
	for _, n := range nodes {
		c := java.command(n.name(), k.nodeDir(n), "kafka.Kafka", propertiesFile)
		c.Ready = n.ready
		p, err := launchProcess(c)
		if err != nil {
			return nil, err
		}
		k.nodes = append(k.nodes, p)
		if n.isBroker() {
			k.Brokers = append(k.Brokers, &Broker{Process: p, ID: int32(n.id), Addr: n.listeners[plaintext], listeners: n.listeners})
		} else {
			k.Controller = p
		}
	}
	for _, p := range k.nodes {
		if err := p.awaitReady(); err != nil {
			return nil, err
		}
	}
	if err := java.archiveClasses(k.Brokers[0].Command.Dir); err != nil {
		return nil, err
	}
	return k, nil
}

func (k *Kafka) nodeDir(n node) string { return filepath.Join(k.dir, strconv.Itoa(n.id)) }

func (n node) ready(ctx context.Context) error {
	if !n.isBroker() {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.listeners[controller])
		if err != nil {
			return err
		}
		return conn.Close()
	}
	// A broker answers only after the controller has unfenced it.
	client, err := kgo.NewClient(kgo.SeedBrokers(n.listeners[plaintext]))
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Ping(ctx)
}

// Addrs returns the plaintext host:port of every broker.
func (k *Kafka) Addrs() []string { return k.ListenerAddrs(plaintext) }

// ListenerAddrs returns every broker's host:port for one of KafkaOptions.Listeners.
func (k *Kafka) ListenerAddrs(name string) []string {
	var addrs []string
	for _, b := range k.Brokers {
		addrs = append(addrs, b.listeners[name])
	}
	return addrs
}

// Client returns a client of the plaintext listener that is closed with the test.
func (k *Kafka) Client(t testing.TB, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := k.connect(opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func (k *Kafka) connect(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(k.Addrs()...)}, opts...)...)
}

// CreateTopic creates a topic with up to three replicas and the given topic
// settings, and waits until the leader of every partition serves it.
func (k *Kafka) CreateTopic(ctx context.Context, name string, partitions int32, settings map[string]string) error {
	client, err := k.connect(kgo.MetadataMinAge(probePause))
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	configs := map[string]*string{}
	for key, value := range settings {
		configs[key] = &value
	}
	if _, err := admin.CreateTopic(ctx, partitions, -1, configs, name); err != nil {
		return fmt.Errorf("create topic %q: %w", name, err)
	}
	err = retry(nil, func(ctx context.Context) error {
		ends, err := admin.ListEndOffsets(ctx, name)
		if err == nil && len(ends[name]) != int(partitions) {
			err = fmt.Errorf("%d of %d partitions are known", len(ends[name]), partitions)
		}
		return errors.Join(err, ends.Error())
	})
	if err != nil {
		return fmt.Errorf("wait for topic %q: %w", name, err)
	}
	return nil
}

// Close ends every node and deletes the data.
func (k *Kafka) Close() error {
	var errs []error
	for _, p := range k.nodes {
		errs = append(errs, p.Close())
	}
	return errors.Join(append(errs, os.RemoveAll(k.dir))...)
}
