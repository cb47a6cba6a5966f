// Command servers runs Kafka, PostgreSQL and S3 for a developer until it is
// interrupted, and prints how to reach them. Their data is deleted on exit.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"tidemark.dev/tidemark/test/servers"
)

func main() {
	log.SetFlags(0)
	host := flag.String("host", "127.0.0.1", "address to listen on")
	brokers := flag.Int("brokers", 1, "number of Kafka brokers")
	topics := flag.String("topics", "purchases,hourly-revenue", "topics to create, separated by commas")
	partitions := flag.Int("partitions", 4, "partitions of each topic")
	flag.Parse()
	names := strings.FieldsFunc(*topics, func(r rune) bool { return r == ',' })
	if err := serve(*host, *brokers, names, int32(*partitions)); err != nil {
		log.Fatal(err)
	}
}

func serve(host string, brokers int, topics []string, partitions int32) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	kafka, err := servers.StartKafka(servers.KafkaOptions{Host: host, Brokers: brokers})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, kafka.Close()) }()
	for _, topic := range topics {
		if err := kafka.CreateTopic(ctx, topic, partitions, nil); err != nil {
			return err
		}
	}

	postgres, err := servers.StartPostgres(servers.PostgresOptions{Host: host})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, postgres.Close()) }()
	dsn, err := postgres.CreateDatabase(ctx, "tidemark")
	if err != nil {
		return err
	}

	s3, err := servers.StartS3(servers.S3Options{Host: host})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s3.Close()) }()
	if err := s3.CreateBucket(ctx, "tidemark"); err != nil {
		return err
	}

	fmt.Printf("export KAFKA_BROKERS=%s\nexport DATABASE_URL='%s'\n", strings.Join(kafka.Addrs(), ","), dsn)
	for _, variable := range s3.Env() {
		fmt.Println("export", variable)
	}
	fmt.Printf("# Topics: %s. Bucket: s3://tidemark. Ctrl-C stops the servers.\n", strings.Join(topics, ", "))
	<-ctx.Done()
	return nil
}
