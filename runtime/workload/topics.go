package workload

import (
	"slices"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sink"
)

// checkTopics refuses a spec that puts one topic of its Kafka cluster to two uses. The schema cannot, since the
// names of a sink's topics depend on the workload's outputs.
func checkTopics(spec *v1alpha1.PipelineSpec, outputs []sink.Output) error {
	topics := slices.Clone(spec.Source.Topics)
	if spec.Exchange.Kafka == nil && spec.Exchange.Topic != "" {
		topics = append(topics, spec.Exchange.Topic)
	}
	for _, s := range spec.Sinks {
		if s.Kafka == nil || s.Kafka.Cluster != nil {
			continue
		}
		topics = append(topics, s.Kafka.Topic, s.Kafka.Topic+".marks")
		for _, side := range outputs[1:] {
			topics = append(topics, s.Kafka.Topic+"."+side.Name)
		}
	}
	for i, topic := range topics {
		if slices.Contains(topics[:i], topic) {
			return fault.Errorf(fault.InvalidSpec, "the topic %q is used twice among spec.source, spec.exchange and spec.sinks with their side outputs; give each its own", topic)
		}
	}
	return nil
}
