//go:build servers

package kafka_test

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/exchange/kafkaexchange"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/sink/kafkasink"
	"tidemark.dev/tidemark/runtime/sink/sinktest"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/runtime/source/kafkasource"
)

// pipeline does once everything that a pipeline does with Kafka.
type pipeline struct{ identity, source, exchange, sink string }

func newPipeline(t *testing.T) pipeline {
	name := kafkatest.Name()
	p := pipeline{"tidemark." + name, name + "-events", name + "-exchange", name + "-results"}
	kafkatest.Produce(t, kafkatest.Shared.Client(t), kafkatest.Shared.Create(t, p.source, 1), 0, "event")
	return p
}

func (p pipeline) run(t *testing.T, cluster kafka.Cluster) error {
	for _, use := range []func(*testing.T, kafka.Cluster) error{p.useSource, p.useExchange, p.useSink} {
		if err := use(t, cluster); err != nil {
			return err
		}
	}
	return nil
}

func (p pipeline) useSource(t *testing.T, cluster kafka.Cluster) error {
	s, err := kafkasource.New(cluster, p.identity)
	must(t, err)
	defer s.Close()
	topics, err := s.Describe(t.Context(), []string{p.source})
	if err != nil {
		return err
	}
	consumer, err := s.Consume(topics)
	must(t, err)
	defer consumer.Close()
	consumer.Add(source.Partition{}, source.Position{})
	batches := consumer.Poll(t.Context(), kafkatest.Patience)
	if len(batches) != 1 || batches[0].Err == nil && len(batches[0].Records) != 1 {
		t.Fatalf("got %v", batches)
	}
	return cmp.Or(batches[0].Err, s.Check(t.Context(), p.source, 0, batches[0].Next), s.Commit(t.Context(), []string{p.source}, map[source.Partition]int64{{}: 1}))
}

func (p pipeline) useExchange(t *testing.T, cluster kafka.Cluster) error {
	log, err := kafkaexchange.New(cluster, p.exchange, 0)
	must(t, err)
	defer log.Close()
	var id string
	for _, partitions := range []int{1, 2} {
		if id, err = log.Ensure(t.Context(), partitions); err != nil {
			return err
		}
	}
	w := log.NewWriter()
	w.Send(1, []byte("frame"))
	if err := w.Flush(t.Context()); err != nil {
		return err
	}
	messages, err := log.Read(1, 0).Next(t.Context(), kafkatest.Patience)
	if err == nil && len(messages) != 1 {
		t.Fatalf("got %v", messages)
	}
	return cmp.Or(err, log.Trim(t.Context(), id, 1, 1), log.Delete(t.Context()))
}

func (p pipeline) useSink(t *testing.T, cluster kafka.Cluster) error {
	s := kafkasink.New(cluster, p.sink, p.identity, sinktest.Outputs)
	session, mark, err := s.Claim(t.Context(), "merger", sink.Owner{Generation: 1})
	if err != nil {
		return err
	}
	defer session.Close()
	if _, err := session.Write(t.Context(), []sink.Row{sinktest.NewResult("DE", 1, "EARLY").Row(), sinktest.NewRecord(1).Row()}, mark); err != nil {
		return err
	}
	_, err = s.Peek(t.Context(), "merger")
	return err
}

// documentedACLs reads the table in the manual.
func documentedACLs(t *testing.T) (acls []kafka.ACL) {
	page, err := os.ReadFile("../../docs/kafka.md")
	must(t, err)
	for _, row := range regexp.MustCompile("(?m)^\\| (topic|group|transactional ID) \\| `(.+?)` \\| (\\w+) \\|").FindAllStringSubmatch(string(page), -1) {
		acls = append(acls, kafka.ACL{Resource: row[1], Name: row[2], Operation: row[3]})
	}
	return acls
}

func (p pipeline) resolve(acl kafka.ACL) (name string, prefix bool) {
	return strings.CutSuffix(strings.NewReplacer("IDENTITY", p.identity, "SOURCE", p.source, "EXCHANGE", p.exchange, "SINK", p.sink).Replace(acl.Name), "*")
}

var usersTaken atomic.Int64

// runWith runs the pipeline as a new user who has just these ACLs.
func (p pipeline) runWith(t *testing.T, acls []kafka.ACL) error {
	user := fmt.Sprint("user", usersTaken.Add(1)%users)
	request := kmsg.NewPtrCreateACLsRequest()
	for _, acl := range acls {
		creation := kmsg.CreateACLsRequestCreation{Principal: "User:" + user, Host: "*", PermissionType: kmsg.ACLPermissionTypeAllow, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral}
		var prefix bool
		if creation.ResourceName, prefix = p.resolve(acl); prefix {
			creation.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
		}
		must(t, creation.ResourceType.UnmarshalText([]byte(strings.ReplaceAll(acl.Resource, " ", ""))))
		must(t, creation.Operation.UnmarshalText([]byte(acl.Operation)))
		request.Creations = append(request.Creations, creation)
	}
	admin := kafkatest.Shared.Client(t)
	response, err := request.RequestWith(t.Context(), admin)
	must(t, err)
	for _, result := range response.Results {
		must(t, kerr.ErrorForCode(result.ErrorCode))
	}
	// The broker applies the controller's log in order, so it has the ACLs once it serves a later topic.
	kafkatest.Shared.Create(t, kafkatest.Name(), 1)
	return p.run(t, withLogin("CLEAR", v1alpha1.SASLPlain, user, password)(newSecrets(t)))
}

func TestTheDocumentedACLsAreSufficient(t *testing.T) {
	must(t, newPipeline(t).runWith(t, documentedACLs(t)))
}

func TestTopicsCreatedBeforehandNeedNoRightToCreateOrAlter(t *testing.T) {
	p, k := newPipeline(t), kafkatest.Shared
	k.Create(t, p.exchange, 2)
	k.Create(t, p.sink, 1)
	k.Create(t, p.sink+".too-late", 1)
	k.Create(t, p.sink+".marks", 1, "cleanup.policy=compact")
	must(t, p.runWith(t, slices.DeleteFunc(documentedACLs(t), func(acl kafka.ACL) bool { return acl.Operation == "Create" || acl.Operation == "Alter" })))
}

func TestEachDocumentedACLIsNecessaryAndNamedWhenMissing(t *testing.T) {
	acls, cases := documentedACLs(t), map[string]int{}
	for i, acl := range acls {
		cases[acl.Operation+" on "+acl.Resource+" "+acl.Name] = i
	}
	inParallel(t, cases, func(t *testing.T, i int) {
		p, reason := newPipeline(t), fault.AccessDenied
		if acls[i].Operation == "Alter" {
			reason = fault.TopicUnsafe
		}
		name, _ := p.resolve(acls[i])
		err := p.runWith(t, slices.Delete(slices.Clone(acls), i, i+1))
		kafkatest.WantError(t, err, reason, acls[i].Operation+" on "+acls[i].Resource+` "`+name)
	})
}
