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
)

const (
	plaintext      = "PLAINTEXT"
	controller     = "CONTROLLER"
	propertiesFile = "server.properties"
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
	"log.retention.ms": "-1",
	// A killed broker keeps its partitions, and cannot register again, until its session ends.
	"broker.session.timeout.ms":    "6000",
	"broker.heartbeat.interval.ms": "500",
}

// node is the configuration of one Kafka process.
type node struct {
	id         int
	clusterID  string
	listeners  map[string]string // host:port by listener name
	properties map[string]string
}

func (n node) isBroker() bool { return n.listeners[plaintext] != "" }

func (n node) name() string {
	if n.isBroker() {
		return fmt.Sprintf("Kafka broker %d", n.id)
	}
	return "Kafka controller"
}

// planNodes lays out a cluster, the controller first.
func planNodes(o KafkaOptions) ([]node, error) {
	brokers := max(1, o.Brokers)
	protocols := map[string]string{plaintext: plaintext}
	maps.Copy(protocols, o.Listeners)

	var nodes []node
	if brokers > 1 {
		nodes = append(nodes, node{id: brokers, listeners: map[string]string{}})
	}
	var err error
	for id := range brokers {
		n := node{id: id, listeners: map[string]string{}}
		for name := range protocols {
			if n.listeners[name], err = FreeAddr(o.Host); err != nil {
				return nil, err
			}
		}
		nodes = append(nodes, n)
	}
	voter := nodes[0]
	if voter.listeners[controller], err = FreeAddr(o.Host); err != nil {
		return nil, err
	}
	protocols[controller] = plaintext

	replicas := strconv.Itoa(min(3, brokers))
	shared := maps.Clone(kafkaDefaults)
	maps.Copy(shared, map[string]string{
		"controller.quorum.voters":                 fmt.Sprintf("%d@%s", voter.id, voter.listeners[controller]),
		"listener.security.protocol.map":           joinPairs(protocols, ":", ","),
		"default.replication.factor":               replicas,
		"offsets.topic.replication.factor":         replicas,
		"transaction.state.log.replication.factor": replicas,
		"transaction.state.log.min.isr":            strconv.Itoa(min(2, brokers)),
	})
	clusterID := rand.Text()[:21] + "A" // 16 bytes in base64
	for i := range nodes {
		n := &nodes[i]
		var roles []string
		if n.isBroker() {
			roles = append(roles, "broker")
		}
		if n.id == voter.id {
			roles = append(roles, "controller")
		}
		n.clusterID, n.properties = clusterID, maps.Clone(shared)
		n.properties["node.id"] = strconv.Itoa(n.id)
		n.properties["process.roles"] = strings.Join(roles, ",")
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
