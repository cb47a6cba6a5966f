package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/runtime/display"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/registry"
	"tidemark.dev/tidemark/runtime/sample"
	"tidemark.dev/tidemark/runtime/secret"
	"tidemark.dev/tidemark/runtime/source/kafkasource"
	"tidemark.dev/tidemark/runtime/workload"
)

// sampleFlags say which manifest to try, and on which records.
type sampleFlags struct {
	path    string
	brokers []string
	secrets secret.Dir
	since   time.Duration
	records int64
}

// declare takes the defaults of --since and --records from the fields.
func (f *sampleFlags) declare(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&f.path, "file", "f", "", "the manifest")
	flags.StringSliceVar(&f.brokers, "brokers", nil, "HOST:PORT to use in place of spec.kafka.brokers")
	flags.StringVar((*string)(&f.secrets), "secrets-dir", "secrets", "a `directory` with a file SECRET/KEY for each secret of the source")
	flags.DurationVar(&f.since, "since", f.since, "start this long ago in the topics")
	flags.Int64Var(&f.records, "records", f.records, "the most records to read, or 0 for no limit")
	require(command, "file")
}

// try calls use with a sample of the files or, without any, of the manifest's topics.
func (f *sampleFlags) try(command *cobra.Command, files []string, use func(sample.Job) error) error {
	switch {
	case f.records < 0 || f.since < 0:
		return errors.New("--records and --since cannot be negative")
	case len(files) > 0 && (command.Flags().Changed("since") || f.brokers != nil):
		return errors.New("--since and --brokers are for topics; leave them out, or name no files")
	}
	config, err := loadConfig(f.path, manifest.LoadAnyForFiles)
	if err != nil {
		return err
	}
	rules, err := workload.For(config)
	if err != nil {
		return err
	}
	job := sample.Job{Config: config, Workload: rules, Format: registry.Format(command.Context(), config.Pipeline().Input, f.secrets), Files: len(files) > 0, Limit: f.records, Now: time.Now()}
	if !job.Files {
		return f.tryTopics(command, job, use)
	}
	if job.Sample, err = sample.Files(files, rules.Events().Files()); err != nil {
		return err
	}
	defer job.Sample.Close()
	return use(job)
}

func (f *sampleFlags) tryTopics(command *cobra.Command, job sample.Job, use func(sample.Job) error) error {
	spec := job.Config.Pipeline()
	cluster := spec.Kafka
	if f.brokers != nil {
		cluster.Brokers = f.brokers
	}
	if len(spec.Source.Topics) == 0 || len(cluster.Brokers) == 0 {
		return fmt.Errorf("%s: name files to read, or give the manifest spec.source.topics and spec.kafka.brokers", f.path)
	}
	source, err := kafkasource.New(kafka.New(cluster, f.secrets), job.Config.Identity())
	if err != nil {
		return f.explain(err)
	}
	defer source.Close()
	within := sample.Range{Last: f.records}
	if f.since > 0 {
		within.Since = job.Now.Add(-f.since)
	}
	var offsets int64
	if job.Sample, offsets, err = sample.Topics(command.Context(), source, spec.Source.Topics, within); err != nil {
		return f.explain(err)
	}
	defer job.Sample.Close()
	if offsets == 0 && f.since > 0 {
		return fmt.Errorf("the topics have no record of the last %s; raise --since, or set it to 0 for all", display.Duration(f.since))
	} else if offsets > longRead && f.records == 0 {
		command.PrintErrf("Reading about %s records. Interrupt to go by those read so far.\n", display.Count(offsets))
	}
	return use(job)
}

// longRead is a number of records that takes long enough to say so.
const longRead = 2_000_000

// explain adds what differs between a pod and the user's own machine.
func (f *sampleFlags) explain(err error) error {
	switch reason := fault.ReasonOf(err); {
	case errors.Is(err, context.Canceled):
	case reason == fault.AccessDenied:
		return fmt.Errorf("%w (here, Secrets are read from %s/SECRET/KEY; see --secrets-dir)", err, f.secrets)
	case reason == "" && f.brokers == nil:
		return fmt.Errorf("%w (from outside the cluster, name the brokers with --brokers)", err)
	}
	return err
}
