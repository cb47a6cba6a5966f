package servers

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	plaintext      = "PLAINTEXT"
	controller     = "CONTROLLER"
	propertiesFile = "server.properties"

	// brokerSession is how long a dead or frozen broker keeps its partitions.
	brokerSession = 5 * time.Second
)

// kafkaDefaults trade capacity for a quick start on a small machine.
var kafkaDefaults = map[string]string{
	"log.dirs":                             "data",
	"controller.listener.names":            controller,
	"inter.broker.listener.name":           plaintext,
	"super.users":                          "User:ANONYMOUS",
	"auto.create.topics.enable":            "false",
	"offsets.topic.num.partitions":         "1",
	"transaction.state.log.num.partitions": "1",
	"group.initial.rebalance.delay.ms":     "0",
	"num.network.threads":                  "2",
	"num.io.threads":                       "4",
	"background.threads":                   "2",
	"log.cleaner.dedupe.buffer.size":       "8388608",
	"log.index.size.max.bytes":             "1048576",
	// Tests produce records with timestamps long past, which must not expire at once.
	"log.retention.ms":             "-1",
	"broker.session.timeout.ms":    strconv.FormatInt(brokerSession.Milliseconds(), 10),
	"broker.heartbeat.interval.ms": "500",
}

// node is the configuration of one Kafka process.
type node struct {
	id         int
	role       string
	clusterID  string
	listeners  map[string]string // host:port by listener name
	properties map[string]string
}

func (n node) isBroker() bool { return n.role == "broker" }

func (n node) name() string { return fmt.Sprintf("Kafka %s %d", n.role, n.id) }

// planNodes lays out a cluster, the controller first.
func planNodes(o KafkaOptions) ([]node, error) {
	brokers := max(1, o.Brokers)
	protocols := map[string]string{plaintext: plaintext}
	maps.Copy(protocols, o.Listeners)

	quorum, err := FreeAddr(o.Host)
	if err != nil {
		return nil, err
	}
	nodes := []node{{id: brokers, role: "controller", listeners: map[string]string{controller: quorum}}}
	for id := range brokers {
		n := node{id: id, role: "broker", listeners: map[string]string{}}
		for name := range protocols {
			if n.listeners[name], err = FreeAddr(o.Host); err != nil {
				return nil, err
			}
		}
		nodes = append(nodes, n)
	}
	protocols[controller] = plaintext

	replicas := strconv.Itoa(min(3, brokers))
	shared := maps.Clone(kafkaDefaults)
	maps.Copy(shared, map[string]string{
		"controller.quorum.voters":                 fmt.Sprintf("%d@%s", brokers, quorum),
		"listener.security.protocol.map":           joinPairs(protocols, ":", ","),
		"default.replication.factor":               replicas,
		"offsets.topic.replication.factor":         replicas,
		"transaction.state.log.replication.factor": replicas,
		"transaction.state.log.min.isr":            strconv.Itoa(min(2, brokers)),
	})
	clusterID := rand.Text()[:21] + "A" // 16 bytes in base64
	for i := range nodes {
		n := &nodes[i]
		n.clusterID, n.properties = clusterID, maps.Clone(shared)
		n.properties["node.id"] = strconv.Itoa(n.id)
		n.properties["process.roles"] = n.role
		n.properties["listeners"] = joinPairs(n.listeners, "://", ",")
		maps.Copy(n.properties, o.Properties)
	}
	return nodes, nil
}

// format writes the node's configuration and an empty log into dir.
func (n node) format(java jvm, dir string, args []string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`) // values may be PEM text
	escaped := map[string]string{}
	for key, value := range n.properties {
		escaped[key] = escape.Replace(value)
	}
	if err := os.WriteFile(filepath.Join(dir, propertiesFile), []byte(joinPairs(escaped, "=", "\n")), 0o600); err != nil {
		return err
	}
	args = append([]string{"kafka.tools.StorageTool", "format", "--config", propertiesFile, "--cluster-id", n.clusterID}, args...)
	return runToEnd(java.command("the storage tool of "+n.name(), dir, args...))
}

func joinPairs(m map[string]string, within, between string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		pairs = append(pairs, key+within+m[key])
	}
	return strings.Join(pairs, between)
}
