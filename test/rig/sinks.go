package rig

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/jackc/pgx/v5"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/store"
)

// Rows returns the JSON rows that a sink holds of one output. Kafka's and the files' come in the order written.
func (p *Pipeline) Rows(sink v1alpha1.Sink, output string) ([][]byte, error) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), patience/3)
	defer cancel()
	switch {
	case sink.Postgres != nil:
		table := nameOf(sink.Postgres.Table, "_", strings.ReplaceAll(output, "-", "_"))
		return Query[[]byte](p, "SELECT to_jsonb(t)::text FROM "+pgx.Identifier{table}.Sanitize()+" t")
	case sink.Kafka != nil:
		return Kcat(ctx, cmp.Or(sink.Kafka.Cluster, &p.Config.Pipeline().Kafka).Brokers, nameOf(sink.Kafka.Topic, ".", output))
	}
	files := store.Sub(p.open(sink.Files.URL), p.Config.FilesPrefix()+output+"/")
	keys, err := files.List(ctx, "")
	var text []byte
	for _, key := range keys {
		content, readErr := store.Read(ctx, files, key)
		text, err = append(text, content...), cmp.Or(err, readErr)
	}
	return lines(text), err
}

func nameOf(results, separator, output string) string {
	if output == "results" {
		return results
	}
	return results + separator + output
}

func lines(text []byte) [][]byte {
	return bytes.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// Kcat reads the committed values of a topic with a client that shares no code with the product's.
func Kcat(ctx context.Context, brokers []string, topic string) ([][]byte, error) {
	return KcatOutput(ctx, brokers, topic, "results", "%s\n")
}

// KcatOutput is Kcat for one output of a Kafka sink, with a format of kcat's that ends in a line break.
func KcatOutput(ctx context.Context, brokers []string, sinkTopic, output, format string) ([][]byte, error) {
	topic := nameOf(sinkTopic, ".", output)
	var complaints strings.Builder
	command := exec.CommandContext(ctx, "kcat", "-C", "-e", "-q", "-b", strings.Join(brokers, ","), "-t", topic, "-f", format,
		"-X", "isolation.level=read_committed", "-X", "fetch.wait.max.ms=10")
	command.Stderr = &complaints
	text, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("kcat on topic %s: %w: %s", topic, err, &complaints)
	}
	return lines(text), nil
}

// Query returns the one column of a query in the PostgreSQL sink's database.
func Query[T any](p *Pipeline, sql string) ([]T, error) {
	ctx, cancel := context.WithTimeout(p.t.Context(), patience/3)
	defer cancel()
	conn, err := pgx.Connect(ctx, p.Database)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	rows, err := conn.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[T])
}
