package kafka_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
)

// nowhere is for clients that never connect.
var nowhere = []string{"127.0.0.1:1"}

func TestASpecThatCannotWorkIsRefusedBeforeConnecting(t *testing.T) {
	s, on := newSecrets(t), &v1alpha1.KafkaTLS{}
	tokenURL := func(url string) *v1alpha1.KafkaSASL {
		login := s.login(v1alpha1.SASLOAuthBearer, "id", "secret")
		login.TokenURL = url
		return login
	}
	for phrase, cluster := range map[string]kafka.Cluster{
		"brokers is empty":                     s.cluster(nil, nil, nil),
		"port":                                 s.cluster([]string{"127.0.0.1:port"}, nil, nil),
		"set together":                         s.cluster(nowhere, &v1alpha1.KafkaTLS{Key: s.set("key", "")}, nil),
		"would send credentials unencrypted":   s.cluster(nowhere, nil, s.login(v1alpha1.SASLScramSHA512, "user", "password")),
		"needs sasl.username":                  s.cluster(nowhere, on, &v1alpha1.KafkaSASL{Mechanism: v1alpha1.SASLPlain}),
		`"GSSAPI" is not supported`:            s.cluster(nowhere, on, &v1alpha1.KafkaSASL{Mechanism: "GSSAPI"}),
		"exactly one of":                       s.cluster(nowhere, on, tokenURL("")),
		"not an https:// URL":                  s.cluster(nowhere, on, tokenURL("token")),
		"would send the client secret unencry": s.cluster(nowhere, on, tokenURL("http://127.0.0.1:1/token")),
	} {
		_, err := cluster.Client()
		kafkatest.WantError(t, err, fault.InvalidSpec, phrase)
	}
}

func TestRotatedSecretsReachAClientThatIsRunning(t *testing.T) {
	t.Parallel()
	pair, err := tls.X509KeyPair([]byte(brokerCertificate.pem), []byte(brokerCertificate.key))
	must(t, err)
	k := kafkatest.NewFake(t, kfake.NumBrokers(1), kfake.SeedTopics(1, "events"), kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}}),
		kfake.EnableSASL(), kfake.Superuser("PLAIN", "alice", "right"))
	s := newSecrets(t)
	spec := s.trusting(strangerCertificate)
	spec.CA.Key = "absent"
	client, err := s.cluster(k.Addrs, spec, s.login(v1alpha1.SASLPlain, "alice", "")).Client()
	must(t, err)
	defer client.Close()
	ping := func() error { return client.Do(t.Context(), client.Ping) }

	kafkatest.WantError(t, ping(), fault.AccessDenied, `key "absent" of Secret "kafka" cannot be read`)
	s.set("absent", "text")
	kafkatest.WantError(t, ping(), fault.AccessDenied, "holds no PEM certificate")
	s.set("absent", strangerCertificate.pem)
	kafkatest.WantError(t, ping(), fault.AccessDenied, "certificate is not trusted")
	s.set("absent", brokerCertificate.pem)
	kafkatest.WantError(t, ping(), fault.AccessDenied, `key "password" of Secret "kafka" is empty`)
	s.set("password", "right")
	must(t, ping())
}

// listen serves connections on loopback.
func listen(t *testing.T, serve func(net.Conn)) []string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return []string{listener.Addr().String()}
}

func TestAProxyWithoutABrokerIsAnOutageNotAFault(t *testing.T) {
	t.Parallel()
	proxy := listen(t, func(conn net.Conn) { _ = conn.Close() })
	errs := make(chan error)
	for _, spec := range []*v1alpha1.KafkaTLS{nil, {}} {
		go func() { errs <- connect(t, kafka.New(v1alpha1.KafkaCluster{Brokers: proxy, TLS: spec}, ""), "events") }()
	}
	for _, err := range []error{<-errs, <-errs} {
		kafkatest.WantError(t, err, "", proxy[0])
	}
}

func TestABrokerThatNeverAnswersEndsACallWithItsContext(t *testing.T) {
	t.Parallel()
	client, err := newSecrets(t).cluster(listen(t, func(conn net.Conn) {
		<-t.Context().Done()
		_ = conn.Close()
	}), nil, nil).Client()
	must(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	kafkatest.WantError(t, client.Do(ctx, client.Ping), "", "no answer in time")

	ctx, cancel = context.WithCancel(t.Context())
	cancel()
	if err := client.Do(ctx, client.Ping); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// firstMessage returns what a cluster's SASL mechanism opens with.
func firstMessage(t *testing.T, cluster kafka.Cluster, host string) (string, error) {
	client, err := cluster.Client()
	must(t, err)
	defer client.Close()
	_, message, err := client.OptValue(kgo.SASL).([]sasl.Mechanism)[0].Authenticate(t.Context(), host)
	return string(message), err
}

func TestClientCredentials(t *testing.T) {
	t.Parallel()
	var issued, status atomic.Int64
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, password, _ := r.BasicAuth()
		if code := int(status.Load()); code != 0 && r.URL.Path == "/token" {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(code)
			_, _ = fmt.Fprintf(w, `{"error":"invalid_client","error_description":"%s is wrong"}`, password+r.FormValue("client_secret"))
			return
		}
		_, _ = fmt.Fprintf(w, `{"access_token":"%s.%s.%s.%d","expires_in":3600}`, id, password, r.FormValue("scope"), issued.Add(1))
	}))
	defer endpoint.Close()
	s := newSecrets(t)
	login := s.login(v1alpha1.SASLOAuthBearer, "id", "one")
	login.TokenURL, login.Scopes, login.AllowPlaintext = endpoint.URL+"/token", []string{"kafka"}, true
	cluster := s.cluster(nowhere, nil, login)
	wantToken := func(token string) {
		t.Helper()
		if got, err := firstMessage(t, cluster, nowhere[0]); err != nil || !strings.Contains(got, "auth=Bearer "+token+"\x01") {
			t.Fatalf("got %q, %v, want the token %s", got, err, token)
		}
	}
	wantToken("id.one.kafka.1")
	wantToken("id.one.kafka.1")
	s.set("password", "two")
	wantToken("id.two.kafka.2")

	s.set("password", "hunter2")
	for code, reason := range map[int]fault.Reason{401: fault.AccessDenied, 307: fault.AccessDenied, 429: "", 503: ""} {
		status.Store(int64(code))
		_, err := firstMessage(t, cluster, nowhere[0])
		kafkatest.WantError(t, err, reason, "token endpoint", fmt.Sprint(code))
		if strings.Contains(err.Error(), "hunter2") || kafka.Transient(err) != (reason == "") {
			t.Errorf("%q shows the secret, or is wrongly retried or not retried", err)
		}
	}
}

func TestMSKIAMSignsWithTheSDKsCredentials(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": absent, "AWS_SHARED_CREDENTIALS_FILE": absent, "AWS_PROFILE": "",
		"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": "hunter2", "AWS_SESSION_TOKEN": "session",
	} {
		t.Setenv(name, value)
	}
	// The host is only signed, never dialled.
	const host = "b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com"
	message, err := firstMessage(t, newSecrets(t).cluster(nowhere, &v1alpha1.KafkaTLS{}, &v1alpha1.KafkaSASL{Mechanism: v1alpha1.SASLMSKIAM}), host+":9098")
	must(t, err)
	var signed map[string]string
	must(t, json.Unmarshal([]byte(message), &signed))
	credential := signed["x-amz-credential"]
	if !strings.HasPrefix(credential, "AKIDEXAMPLE/") || !strings.HasSuffix(credential, "/eu-west-1/kafka-cluster/aws4_request") ||
		signed["host"] != host || signed["x-amz-security-token"] != "session" || len(signed["x-amz-signature"]) != 64 || strings.Contains(message, "hunter2") {
		t.Errorf("got %s", message)
	}
}

func TestABrokerThatHangsDoesNotHoldUpLookups(t *testing.T) {
	t.Parallel()
	k := kafkatest.NewFake(t, kfake.NumBrokers(1), kfake.SeedTopics(1, "events"))
	var reached atomic.Bool
	hanging := listen(t, func(conn net.Conn) {
		reached.Store(true)
		<-t.Context().Done()
		_ = conn.Close()
	})
	for !reached.Load() { // the seeds are shuffled
		client, err := newSecrets(t).cluster(append(hanging, k.Addrs...), nil, nil).Client()
		must(t, err)
		// The client would give up on the broker only after four seconds.
		ctx, cancel := context.WithTimeout(t.Context(), 3900*time.Millisecond)
		_, err = client.Topics(ctx, "events")
		cancel()
		client.Close()
		must(t, err)
	}
}
