package kafkasink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/sink"
)

const (
	// transactionTimeout bounds one Write, and how long a worker that died in one holds up consumers.
	transactionTimeout = time.Minute
	// abortTimeout bounds the attempt to release consumers after a failed Write.
	abortTimeout = 2 * time.Second
	bufferBytes  = 8 << 20
	// brokerBackoff is the default of add.partitions.to.txn.retry.backoff.ms, and markerPoll how often to look instead.
	brokerBackoff, markerPoll = 20 * time.Millisecond, 500 * time.Microsecond
)

type session struct {
	sink   *Sink
	task   string
	client *kafka.Client
	close  func()
	// err ends the session, because franz-go would recover by taking the transactional ID again.
	err error
}

func (s *Sink) newSession(task string) (*session, error) {
	client, err := s.cluster.Client(
		kgo.TransactionalID(s.transactionalID(task)),
		kgo.TransactionTimeout(transactionTimeout),
		kgo.RecordPartitioner(partitioner{s.marks}),
		kgo.MaxBufferedBytes(bufferBytes),
		kgo.ConcurrentTransactionsBackoff(2*time.Millisecond),
	)
	if err != nil {
		return nil, err
	}
	return &session{sink: s, task: task, client: client, close: sync.OnceFunc(client.Close)}, nil
}

// partitioner places rows by their keys, as Kafka's Java client does.
type partitioner struct{ marks string }

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if topic == p.marks {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return kgo.StickyKeyPartitioner(nil).ForTopic(topic)
}

func (s *session) acl() kafka.ACL {
	return kafka.ACL{Operation: "Write", Resource: "transactional ID", Name: s.sink.transactionalID(s.task)}
}

// initialise fences every earlier producer with this transactional ID. Kafka answers only once their last
// transaction has its markers in the log.
func (s *session) initialise(ctx context.Context) error {
	return s.client.Do(ctx, func(ctx context.Context) error {
		_, _, err := s.client.ProducerID(ctx)
		return s.acl().Wrap(err)
	})
}

// Write rejects no revision: a topic takes rows in the order given, and the mark keeps out those of the past.
func (s *session) Write(ctx context.Context, rows []sink.Row, mark sink.Mark) (int, error) {
	if s.err == nil {
		s.err = s.client.Explain(s.transact(ctx, rows, mark))
	}
	return 0, s.err
}

func (s *session) transact(ctx context.Context, rows []sink.Row, mark sink.Mark) error {
	value, err := encodeMark(mark)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// A large write may take long, but not without progress.
	stalled := time.AfterFunc(kafka.CallTimeout, func() { cancel(context.DeadlineExceeded) })
	defer stalled.Stop()

	id, epoch, err := s.client.ProducerID(ctx)
	if err == nil {
		err = s.client.BeginTransaction()
	}
	if err != nil {
		return s.explain(ctx, err)
	}
	acknowledged := func(r *kgo.Record, err error) {
		if err != nil {
			cancel(s.explainRecord(r, err))
		} else {
			stalled.Reset(kafka.CallTimeout)
		}
	}
	for i := 0; i < len(rows) && ctx.Err() == nil; i++ {
		record := &kgo.Record{Topic: s.sink.topics[rows[i].Output], Key: rows[i].Key, Value: rows[i].Value}
		for name, value := range rows[i].EachHeader {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(name), Value: value})
		}
		s.client.Produce(ctx, record, acknowledged)
	}
	s.client.Produce(ctx, &kgo.Record{Topic: s.sink.marks, Partition: marksPartition, Key: []byte(s.sink.markKey(s.task)), Value: value}, acknowledged)
	if err = cmp.Or(s.client.Flush(ctx), ctx.Err()); err == nil {
		err = s.checkUnbroken(ctx, id, epoch)
	}
	if err != nil {
		err = s.explain(ctx, err)
		s.abort(id, epoch)
		return err
	}
	if err := s.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return s.explain(ctx, err)
	}
	if s.sink.cluster.Urgent {
		s.awaitMarkers(ctx)
	}
	return nil
}

// awaitMarkers waits a moment for the last transaction to be complete. Kafka confirms a commit before that, and a
// broker that is sent the next transaction's rows meanwhile holds them for brokerBackoff.
func (s *session) awaitMarkers(ctx context.Context) {
	request := kmsg.NewPtrDescribeTransactionsRequest()
	request.TransactionalIDs = []string{s.sink.transactionalID(s.task)}
	for began := time.Now(); time.Since(began) < brokerBackoff; {
		time.Sleep(markerPoll)
		response, err := request.RequestWith(ctx, s.client)
		if err != nil || len(response.TransactionStates) != 1 || response.TransactionStates[0].State != "PrepareCommit" {
			return // An error costs only time, and the next write reports any that lasts.
		}
	}
}

// checkUnbroken guards against the one case in which franz-go renews a producer in mid-transaction, after a
// topic was trimmed. That aborts the rows sent so far, and a commit would keep only the rest.
func (s *session) checkUnbroken(ctx context.Context, id int64, epoch int16) error {
	nowID, nowEpoch, err := s.client.ProducerID(ctx)
	if err == nil && (nowID != id || nowEpoch != epoch) {
		return kerr.InvalidProducerEpoch
	}
	return err
}

// abort spares consumers the wait for the next claim, or for the transaction to time out. It sends the request
// itself, because franz-go would go on to take the transactional ID again.
func (s *session) abort(id int64, epoch int16) {
	defer s.close()
	ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
	defer cancel()
	// A row that reached the broker after the abort could become part of the next transaction. A claim is
	// safe from that, because it raises the epoch.
	if s.client.AbortBufferedRecords(ctx) != nil {
		return
	}
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = s.sink.transactionalID(s.task), id, epoch
	_, _ = request.RequestWith(ctx, s.client)
}

func (s *session) explainRecord(r *kgo.Record, err error) error {
	switch {
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return err
	case errors.Is(err, kerr.MessageTooLarge):
		return fault.Errorf(fault.SinkIncompatible, "topic %q refused a row of %d bytes; set its max.message.bytes to at least %d", r.Topic, len(r.Key)+len(r.Value), kafka.MaxBatchBytes)
	}
	return kafka.TopicACL("Write", r.Topic).Wrap(err)
}

// explain does not call a fenced producer fault.ErrFenced: a time-out, or an out-of-date owner's claim, also
// fences the rightful one. The next claim tells.
func (s *session) explain(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	if errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) {
		err = fmt.Errorf("the transaction timed out or another worker claimed the sink: %w", err)
	}
	return s.acl().Wrap(err)
}

func (s *session) Close() { s.close() }
