package registry

import (
	"encoding/binary"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/secret"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func framed(id int, body []byte) *decode.Record {
	record := new(decode.Record)
	record.Value = append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body...)
	return record
}

func fake(t *testing.T, options ...srfake.Option) *srfake.Registry {
	registry := srfake.New(options...)
	t.Cleanup(registry.Close)
	return registry
}

func open(t *testing.T, spec v1alpha1.SchemaRegistry, secrets secret.Dir, paths ...string) decode.Decoder {
	return must(Format(t.Context(), v1alpha1.Input{Registry: &spec}, secrets)(paths))
}

// read returns the fields joined by spaces, or how the record was refused.
func read(d decode.Decoder, record *decode.Record) string {
	values, err := d.Fields(record)
	if errors.As(err, new(*decode.Blocked)) {
		return "blocked (" + string(fault.ReasonOf(err)) + "): " + err.Error()
	} else if err != nil {
		return "invalid: " + err.Error()
	}
	var fields []string
	for _, v := range values {
		fields = append(fields, string(v.Bytes))
	}
	return strings.Join(fields, " ")
}

func TestOneTopicMayHoldEveryVersionAndFormat(t *testing.T) {
	const (
		first = `{"type":"record","name":"P","fields":[{"name":"id","type":"string"},{"name":"amount","type":"int"}]}`
		// The fields move, one is added, and amount is widened and renamed.
		second = `{"type":"record","name":"P","fields":[{"name":"country","type":["null","string"],"default":null},
			{"name":"total","aliases":["amount"],"type":"double"},{"name":"id","type":"string"}]}`
		place = `{"type":"record","name":"Place","namespace":"geo","fields":[{"name":"code","type":"string"}]}`
		third = `{"type":"record","name":"P","fields":[{"name":"id","type":"string"},{"name":"country","type":"geo.Place"}]}`
	)
	registry := fake(t)
	registry.SeedSchema("p", 1, 1, sr.Schema{Schema: first})
	registry.SeedSchema("p", 2, 2, sr.Schema{Schema: second})
	registry.SeedSchema("place", 1, 3, sr.Schema{Schema: place})
	registry.SeedSchema("p", 3, 4, sr.Schema{Schema: third, References: []sr.SchemaReference{{Name: "geo.Place", Subject: "place", Version: 1}}})
	registry.SeedSchema("json", 1, 5, sr.Schema{Schema: `{"type":"object"}`, Type: sr.TypeJSON})
	registry.SeedSchema("base", 1, 6, sr.Schema{Schema: `syntax = "proto3"; package geo; enum Country { XX = 0; JP = 1; }`, Type: sr.TypeProtobuf})
	registry.SeedSchema("proto", 1, 7, sr.Schema{
		Schema: `syntax = "proto3"; import "geo.proto"; message P { string id = 1; int64 amount = 2; geo.Country country = 3; }`,
		Type:   sr.TypeProtobuf, References: []sr.SchemaReference{{Name: "geo.proto", Subject: "base", Version: 1}},
	})
	plain := new(decode.Record)
	plain.Value = []byte(`{"id":"f","amount":6}`)

	d := open(t, v1alpha1.SchemaRegistry{URL: registry.URL()}, "", "id", "amount", "country")
	check := func() {
		for want, record := range map[string]*decode.Record{
			"a 1 ":             framed(1, must(avro.MustParse(first).Encode(map[string]any{"id": "a", "amount": 1}))),
			"b 2.55 DE":        framed(2, must(avro.MustParse(second).Encode(map[string]any{"id": "b", "total": 2.55, "country": "DE"}))),
			`c  {"code":"FR"}`: framed(4, []byte("\x02c\x04FR")),
			"d 4 ":             framed(5, []byte(`{"id":"d","amount":4}`)),
			"e 5 JP":           framed(7, []byte("\x00\x0a\x01e\x10\x05\x18\x01\x20\x09")),
			"f 6 ":             plain,
		} {
			if got := read(d, record); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
	check()
	registry.Close() // What has been fetched needs no registry.
	check()
}

const tiny = `{"type":"record","name":"P","fields":[{"name":"id","type":"string"}]}`

func TestNoAnswerOfABrokenRegistryMakesARecordInvalid(t *testing.T) {
	registry := fake(t)
	registry.SeedSchema("p", 1, 1, sr.Schema{Schema: tiny})
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{500, `{"error_code":50001}`, "blocked (): "},
		{429, ``, "blocked (): "},
		{404, `no backend`, "blocked (): "},
		{200, `<html>sign in</html>`, "blocked (): "},
		{200, `{}`, "blocked (): "},
		{401, `{"error_code":401,"message":"hunter2 is wrong"}`, "blocked (AccessDenied): "},
		{403, `{"error_code":40301}`, "blocked (AccessDenied): "},
		{0, ``, "blocked (): "},
	} {
		d := open(t, v1alpha1.SchemaRegistry{URL: registry.URL(), UnknownSchema: v1alpha1.UnknownSchemaInvalid}, "", "id")
		registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			if c.status == 0 {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(c.status)
			return must(w.Write([]byte(c.body))) >= 0
		})
		if got := read(d, framed(1, []byte("\x02a"))); !strings.HasPrefix(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%d %s: got %s", c.status, c.body, got)
		}
		registry.ClearInterceptors()
		if got := read(d, framed(1, []byte("\x02a"))); got != "a" {
			t.Errorf("after %d %s: got %s", c.status, c.body, got)
		}
	}
}

func TestUnknownSchema(t *testing.T) {
	registry := fake(t)
	registry.SeedSchema("broken", 1, 2, sr.Schema{Schema: `syntax = "proto3"; import "gone.proto";`, Type: sr.TypeProtobuf})
	waits := open(t, v1alpha1.SchemaRegistry{URL: registry.URL()}, "", "id")
	passes := open(t, v1alpha1.SchemaRegistry{URL: registry.URL(), UnknownSchema: v1alpha1.UnknownSchemaInvalid}, "", "id")
	for _, id := range []int{1, 2, 1 << 31} {
		if got := read(waits, framed(id, nil)); !strings.HasPrefix(got, "blocked (InvalidSpec)") || !strings.Contains(got, "unknownSchema") {
			t.Errorf("schema %d: got %s", id, got)
		}
		if got := read(passes, framed(id, nil)); !strings.HasPrefix(got, "invalid: the record names a schema") {
			t.Errorf("schema %d: got %s", id, got)
		}
	}
	registry.SeedSchema("p", 1, 1, sr.Schema{Schema: tiny})
	for _, d := range []decode.Decoder{waits, passes} {
		if got := read(d, framed(1, []byte("\x02a"))); got != "a" {
			t.Errorf("once registered: got %s", got)
		}
	}
}

func TestCredentialsAndCertificatesAreReadAtEachFetch(t *testing.T) {
	key := func(name string) *v1alpha1.SecretKey { return &v1alpha1.SecretKey{Name: ".", Key: name} }
	for header, spec := range map[string]v1alpha1.SchemaRegistry{
		"Basic dXNlcjpyaWdodA==": {Username: key("user"), Password: key("secret")},
		"Bearer right":           {Token: key("secret")},
	} {
		registry, dir := fake(t, srfake.WithAuth(header)), t.TempDir()
		registry.SeedSchema("p", 1, 1, sr.Schema{Schema: tiny})
		server := httptest.NewTLSServer(registry.Handler())
		t.Cleanup(server.Close)
		spec.URL, spec.TLS = server.URL, &v1alpha1.KafkaTLS{CA: key("ca")}
		d := open(t, spec, secret.Dir(dir), "id")
		for _, step := range [][3]string{
			{"user", "user", "create it in the pipeline's namespace"},
			{"secret", "wrong", "create it in the pipeline's namespace"},
			{"ca", "text", "holds no PEM certificate"},
			{"ca", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})), "refuses access"},
			{"secret", "right\n", "accepted"},
		} {
			if err := os.WriteFile(filepath.Join(dir, step[0]), []byte(step[1]), 0o600); err != nil {
				t.Fatal(err)
			}
			if got := read(d, framed(1, []byte("\x10accepted"))); !strings.Contains(got, step[2]) || strings.HasPrefix(got, "invalid") {
				t.Errorf("%s, after writing %s: got %s", header, step[0], got)
			}
		}
	}
}
