//go:build servers

package redissink

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/secret"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/sink/sinktest"
	"tidemark.dev/tidemark/test/servers"
)

var server *servers.Redis

func TestMain(m *testing.M) {
	var err error
	if server, err = servers.StartRedis(servers.RedisOptions{}); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := server.Close(); err != nil {
		log.Fatal(err)
	}
}

const task = "merger"

var (
	outputs = []sink.Output{{Name: "results"}, {Name: "too-late"}}
	owner   = sink.Owner{Generation: 1, Epoch: 1}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newSink returns a sink whose key is the test's name.
func newSink(t *testing.T, url string, outputs []sink.Output) *Sink {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "url"), []byte(url), 0o600))
	spec := v1alpha1.RedisSink{Connection: v1alpha1.SecretKey{Key: "url"}, Key: t.Name(), MaxSideRows: 1_000_000}
	return New(spec, secret.Dir(dir), "tidemark.shop.trendingpipeline.tags", outputs)
}

func streamed(t *testing.T, key string) (rows [][]byte) {
	entries, err := server.Client.XRange(t.Context(), key, "-", "+").Result()
	must(t, err)
	for _, entry := range entries {
		rows = append(rows, fmt.Append(nil, entry.Values["row"]))
	}
	return rows
}

// asStreams makes side outputs of all the suite's rows, since its results are no lists.
type asStreams struct {
	sink.Sink
	sink.Session
}

func (s asStreams) Claim(ctx context.Context, task string, owner sink.Owner) (sink.Session, sink.Mark, error) {
	session, mark, err := s.Sink.Claim(ctx, task, owner)
	return asStreams{Session: session}, mark, err
}

func (s asStreams) Write(ctx context.Context, rows []sink.Row, mark sink.Mark) (int, error) {
	for i := range rows {
		rows[i].Output++
	}
	return s.Session.Write(ctx, rows, mark)
}

func (asStreams) MayForget() {}

func TestContract(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Destination {
		return sinktest.Destination{
			Open: func() sink.Sink {
				return asStreams{Sink: newSink(t, server.URL(), append([]sink.Output{{}}, sinktest.Outputs...))}
			},
			Read: func(output int) [][]byte { return streamed(t, t.Name()+":"+sinktest.Outputs[output].Name) },
		}
	})
}

type writer struct {
	*testing.T
	session sink.Session
	mark    sink.Mark
}

func claim(t *testing.T, s *Sink) *writer {
	t.Helper()
	session, mark, err := s.Claim(t.Context(), task, owner)
	must(t, err)
	t.Cleanup(session.Close)
	return &writer{t, session, mark}
}

func (w *writer) write(rows ...sink.Row) (rejected int, err error) {
	w.mark.Offset++
	return w.session.Write(w.Context(), rows, w.mark)
}

// listRow returns the list of the hour that ends some minutes after 10:00, in which each key has the same count.
func listRow(minute int, revision int64, state string, count int64, keys ...string) sink.Row {
	end, top := time.Date(2026, 9, 24, 10, minute, 0, 0, time.UTC), []map[string]any{}
	for _, key := range keys {
		top = append(top, map[string]any{"key": key, "count": count})
	}
	value, err := json.Marshal(map[string]any{
		"window_start": end.Add(-time.Hour), "window_end": end, "top": top, "revision": revision, "result_state": state, "partial": false,
	})
	if err != nil {
		panic(err)
	}
	return sink.Row{Value: value}
}

var lateRow = sink.Row{Output: 1, Value: []byte(`{"offset":7}`)}

// shown reads a set and its window in one transaction.
func shown(t *testing.T, client *redis.Client, key string) string {
	t.Helper()
	tx := client.TxPipeline()
	window, set := tx.HGetAll(t.Context(), key+":window"), tx.ZRangeWithScores(t.Context(), key, 0, -1)
	_, err := tx.Exec(t.Context())
	must(t, err)
	w := window.Val()
	text := fmt.Sprint(strings.TrimPrefix(w["window_end"], "2026-09-24T"), " ", w["result_state"], " ", w["revision"])
	for _, z := range set.Val() {
		text += fmt.Sprintf(" %s=%.0f", z.Member, z.Score)
	}
	return strings.TrimSpace(text)
}

func TestAListGivesWayOnlyToANewerOne(t *testing.T) {
	const last = 1<<53 - 1
	w := claim(t, newSink(t, server.URL(), outputs))
	for i, step := range []struct {
		rows           []sink.Row
		rejected       int
		current, final string
	}{
		{[]sink.Row{listRow(5, 1, "EARLY", 3, "a", "b")}, 0, "10:05:00Z EARLY 1 a=3 b=3", ""},
		{[]sink.Row{listRow(5, 3, "EARLY", 4, "c")}, 0, "10:05:00Z EARLY 3 c=4", ""},
		{[]sink.Row{listRow(5, 2, "EARLY", 9, "old")}, 1, "10:05:00Z EARLY 3 c=4", ""},
		{[]sink.Row{listRow(4, 9, "EARLY", 9, "old")}, 1, "10:05:00Z EARLY 3 c=4", ""},
		{[]sink.Row{listRow(1, 9, "FINAL", 1, "f")}, 0, "10:05:00Z EARLY 3 c=4", "10:01:00Z FINAL 9 f=1"},
		{[]sink.Row{listRow(6, 1, "EARLY", 5, "d"), listRow(2, 1, "FINAL", 2, "g"), listRow(3, 1, "FINAL", 3, "h")}, 0, "10:06:00Z EARLY 1 d=5", "10:03:00Z FINAL 1 h=3"},
		{[]sink.Row{listRow(2, 9, "FINAL", 9, "old")}, 1, "10:06:00Z EARLY 1 d=5", "10:03:00Z FINAL 1 h=3"},
		{[]sink.Row{listRow(6, 2, "FINAL", 6, "e")}, 0, "10:06:00Z FINAL 2 e=6", "10:06:00Z FINAL 2 e=6"},
		{[]sink.Row{listRow(6, 1<<33, "EARLY", 9, "old")}, 1, "10:06:00Z FINAL 2 e=6", "10:06:00Z FINAL 2 e=6"},
		{[]sink.Row{listRow(7, 1, "EARLY", 0)}, 0, "10:07:00Z EARLY 1", "10:06:00Z FINAL 2 e=6"},
		{[]sink.Row{listRow(7, last, "EARLY", last, "<\"\r\n\U0001F9FE")}, 0, "10:07:00Z EARLY 9007199254740991 <\"\r\n\U0001F9FE=9007199254740991", "10:06:00Z FINAL 2 e=6"},
	} {
		rejected, err := w.write(step.rows...)
		must(t, err)
		current, final := shown(t, server.Client, t.Name()), shown(t, server.Client, t.Name()+":final")
		if rejected != step.rejected || current != step.current || final != step.final {
			t.Fatalf("step %d: %d rejected, and the lists are %q and %q; want %d, %q and %q", i, rejected, current, final, step.rejected, step.current, step.final)
		}
	}
}

func TestAReaderSeesOnlyWholeListsInOrder(t *testing.T) {
	const length, revisions = 500, 100
	w := claim(t, newSink(t, server.URL(), outputs))
	write := func(revision int64) error {
		keys := make([]string, length)
		for i := range keys {
			keys[i] = fmt.Sprint(revision, "-", i)
		}
		_, err := w.write(listRow(1, revision, "EARLY", revision, keys...))
		return err
	}
	must(t, write(1))
	done := make(chan error, 1)
	go func() {
		var err error
		for revision := int64(2); revision <= revisions && err == nil; revision++ {
			err = write(revision)
		}
		done <- err
	}()
	for seen := 0.0; len(done) == 0; {
		set, err := server.Client.ZRangeWithScores(t.Context(), t.Name(), 0, -1).Result()
		if must(t, err); len(set) != length || set[0].Score != set[length-1].Score || set[0].Score < seen {
			t.Fatalf("after revision %v a reader sees %d keys: %.200s", seen, len(set), fmt.Sprint(set))
		}
		seen = set[0].Score
	}
	must(t, <-done)
}

func TestAStreamKeepsItsNewestRows(t *testing.T) {
	s := newSink(t, server.URL(), outputs)
	s.spec.MaxSideRows = 2
	_, err := claim(t, s).write(sink.Row{Output: 1, Value: []byte("1")}, sink.Row{Output: 1, Value: []byte("2")}, sink.Row{Output: 1, Value: []byte("3")})
	must(t, err)
	if got := fmt.Sprintf("%s", streamed(t, t.Name()+":too-late")); got != "[2 3]" {
		t.Errorf("the stream holds %s", got)
	}
}

func TestAWriteThatIsRefusedChangesNothing(t *testing.T) {
	const commands = "+eval +type +del +hget +hmget +hset +zadd +xadd"
	for name, c := range map[string]struct {
		command string
		reason  fault.Reason
	}{
		"type":   {"SET KEY:too-late text", fault.SinkIncompatible},
		"zadd":   {"ACL SETUSER limited -zadd", fault.AccessDenied},
		"xadd":   {"ACL SETUSER limited -xadd", fault.AccessDenied},
		"memory": {"CONFIG SET maxmemory 1", ""},
	} {
		t.Run(name, func(t *testing.T) {
			do := func(command string) {
				var words []any
				for word := range strings.FieldsSeq(strings.ReplaceAll(command, "KEY", t.Name())) {
					words = append(words, word)
				}
				must(t, server.Client.Do(t.Context(), words...).Err())
			}
			do("ACL SETUSER limited reset on >word ~KEY ~KEY:* " + commands)
			s := newSink(t, "redis://limited:word@"+server.Addr, outputs)
			w := claim(t, s)
			_, err := w.write(listRow(1, 1, "EARLY", 1, "a"), lateRow)
			must(t, err)
			do(c.command)
			_, err = w.write(listRow(2, 1, "EARLY", 1, "b"), lateRow)
			do("CONFIG SET maxmemory 0")
			if err == nil || fault.ReasonOf(err) != c.reason {
				t.Errorf("got %v, want the reason %q", err, c.reason)
			}
			mark, err := s.Peek(t.Context(), task)
			if must(t, err); mark.Offset != 1 || shown(t, server.Client, t.Name()) != "10:01:00Z EARLY 1 a=1" {
				t.Errorf("the mark is %+v, and the list %q", mark, shown(t, server.Client, t.Name()))
			}
		})
	}
}

func TestMistakesAreExplained(t *testing.T) {
	claim(t, newSink(t, server.URL(), outputs))
	refused := func(s *Sink, reason fault.Reason, phrase string) {
		t.Helper()
		_, _, err := s.Claim(t.Context(), task, sink.Owner{Generation: 2})
		if fault.ReasonOf(err) != reason || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s with %q", err, reason, phrase)
		}
	}
	refused(newSink(t, "redis://:hunter2@"+server.Addr, outputs), fault.AccessDenied, "WRONGPASS")
	refused(newSink(t, "redis://"+server.Addr, outputs), fault.AccessDenied, "the URL must name a user")
	refused(newSink(t, "redis://:hunter2%zz@"+server.Addr, outputs), fault.InvalidSpec, "is not a URL")
	other := newSink(t, server.URL(), outputs)
	other.identity = "another"
	refused(other, fault.SinkIncompatible, "belongs to the pipeline tidemark.shop.trendingpipeline.tags")

	// The marks are a stored format.
	marks := fmt.Sprint(server.Client.HMGet(t.Context(), t.Name()+":marks", "version", "merger:generation", "merger:epoch", "merger:offset").Val())
	if marks != "[1 1 1 0]" {
		t.Errorf("the refused claims have left %s", marks)
	}
	must(t, server.Client.HSet(t.Context(), t.Name()+":marks", "version", 2).Err())
	refused(newSink(t, server.URL(), outputs), fault.SinkIncompatible, "has format 2")
}

func TestTLS(t *testing.T) {
	// The test server of net/http comes with a certificate for loopback.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	addr, err := servers.FreeAddr("")
	must(t, err)
	_, port, err := net.SplitHostPort(addr)
	must(t, err)
	s := newSink(t, "rediss://:"+servers.RedisPassword+"@"+addr, outputs)
	certificateFile, keyFile := filepath.Join(string(s.secrets), "ca"), filepath.Join(string(s.secrets), "key")
	must(t, os.WriteFile(certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	secured := servers.NewRedis(t, servers.RedisOptions{Args: []string{"--tls-port", port, "--tls-auth-clients", "no", "--tls-cert-file", certificateFile, "--tls-key-file", keyFile}})

	if _, err := s.Peek(t.Context(), task); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an unknown certificate gives %v", err)
	}
	s.spec.TLS = &v1alpha1.KafkaTLS{CA: &v1alpha1.SecretKey{Key: "ca"}}
	_, err = claim(t, s).write(listRow(1, 1, "EARLY", 1, "a"))
	if must(t, err); shown(t, secured.Client, t.Name()) != "10:01:00Z EARLY 1 a=1" {
		t.Errorf("the list is %q", shown(t, secured.Client, t.Name()))
	}
}
