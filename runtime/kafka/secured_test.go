//go:build servers

package kafka_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
)

const (
	password = "hunter2"
	// users is the number of PLAIN users, named user0 and so on, that have no rights until a test grants them.
	users = 32
)

func TestMain(m *testing.M) {
	const modules = "org.apache.kafka.common.security."
	plain := modules + `plain.PlainLoginModule required user_alice="` + password + `"`
	for i := range users {
		plain += fmt.Sprintf(" user_user%d=%q", i, password)
	}
	kafkatest.Main(m, kafkatest.Options{
		Listeners: map[string]string{"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_SSL", "CLEAR": "SASL_PLAINTEXT"},
		Properties: map[string]string{
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":           "User:ANONYMOUS;User:alice;User:CN=client",

			"ssl.keystore.type": "PEM", "ssl.keystore.key": brokerCertificate.key, "ssl.keystore.certificate.chain": brokerCertificate.pem,
			"ssl.truststore.type": "PEM", "ssl.truststore.certificates": clientCertificate.pem,
			"listener.name.mtls.ssl.client.auth": "required",

			"listener.name.clear.sasl.enabled.mechanisms":       "PLAIN",
			"listener.name.clear.plain.sasl.jaas.config":        plain + ";",
			"listener.name.sasl.sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
			"listener.name.sasl.plain.sasl.jaas.config":         plain + ";",
			"listener.name.sasl.scram-sha-256.sasl.jaas.config": modules + "scram.ScramLoginModule required;",
			"listener.name.sasl.scram-sha-512.sasl.jaas.config": modules + "scram.ScramLoginModule required;",
			"listener.name.sasl.oauthbearer.sasl.jaas.config":   modules + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		},
		FormatArgs: []string{
			"--add-scram", "SCRAM-SHA-256=[name=alice,password=" + password + "]",
			"--add-scram", "SCRAM-SHA-512=[name=alice,password=" + password + "]",
		},
	})
}

// token is an unsigned JWT, which the broker's validator for tests accepts until it expires.
func token(life time.Duration) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":"alice","iat":%d,"exp":%d}`, time.Now().Add(-2*time.Hour).Unix(), time.Now().Add(life).Unix())
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + "."
}

// inParallel runs every case at once. They mostly wait, so the limit on parallel tests would only slow them.
func inParallel[T any](t *testing.T, cases map[string]T, run func(*testing.T, T)) {
	var group sync.WaitGroup
	for name, c := range cases {
		group.Go(func() { t.Run(name, func(t *testing.T) { run(t, c) }) })
	}
	group.Wait()
}

type connection func(secrets) kafka.Cluster

func withTLS(listener string, tls func(secrets) *v1alpha1.KafkaTLS) connection {
	return func(s secrets) kafka.Cluster { return s.cluster(kafkatest.Real.ListenerAddrs(listener), tls(s), nil) }
}

func trusted(s secrets) *v1alpha1.KafkaTLS { return s.trusting(brokerCertificate) }
func noTLS(secrets) *v1alpha1.KafkaTLS     { return nil }

func named(serverName string) connection {
	return withTLS("TLS", func(s secrets) *v1alpha1.KafkaTLS {
		tls := trusted(s)
		tls.ServerName = serverName
		return tls
	})
}

func withCertificate(c certificate) connection {
	return withTLS("MTLS", func(s secrets) *v1alpha1.KafkaTLS { return s.presenting(c) })
}

func withSASL(listener string, sasl func(secrets) *v1alpha1.KafkaSASL) connection {
	return func(s secrets) kafka.Cluster {
		tls, login := trusted(s), sasl(s)
		if listener == "CLEAR" {
			tls, login.AllowPlaintext = nil, true
		}
		return s.cluster(kafkatest.Real.ListenerAddrs(listener), tls, login)
	}
}

func withLogin(listener string, mechanism v1alpha1.SASLMechanism, user, password string) connection {
	return withSASL(listener, func(s secrets) *v1alpha1.KafkaSASL { return s.login(mechanism, user, password) })
}

func withToken(token string) connection {
	return withSASL("SASL", func(s secrets) *v1alpha1.KafkaSASL {
		return &v1alpha1.KafkaSASL{Mechanism: v1alpha1.SASLOAuthBearer, Token: s.set("token", token)}
	})
}

func TestEveryWayToConnectCarriesAPipeline(t *testing.T) {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token":%q,"expires_in":3600}`, token(time.Hour))
	}))
	defer endpoint.Close()
	inParallel(t, map[string]connection{
		"TLS":                    withTLS("TLS", trusted),
		"TLS with a server name": named("kafka.test"),
		"mutual TLS":             withCertificate(clientCertificate),
		"PLAIN":                  withLogin("SASL", v1alpha1.SASLPlain, "alice", password),
		"PLAIN in the clear":     withLogin("CLEAR", v1alpha1.SASLPlain, "alice", password),
		"SCRAM-SHA-256":          withLogin("SASL", v1alpha1.SASLScramSHA256, "alice", password),
		"SCRAM-SHA-512":          withLogin("SASL", v1alpha1.SASLScramSHA512, "alice", password),
		"a token":                withToken(token(time.Hour)),
		"client credentials": withSASL("SASL", func(s secrets) *v1alpha1.KafkaSASL {
			login := s.login(v1alpha1.SASLOAuthBearer, "alice", password)
			login.TokenURL, login.AllowPlaintext = endpoint.URL, true
			return login
		}),
	}, func(t *testing.T, c connection) { must(t, newPipeline(t).run(t, c(newSecrets(t)))) })
}

func TestARotatedPasswordReachesAClientThatIsRunning(t *testing.T) {
	s := newSecrets(t)
	client, err := withLogin("SASL", v1alpha1.SASLScramSHA512, "alice", "outdated")(s).Client()
	must(t, err)
	defer client.Close()
	kafkatest.WantError(t, client.Do(t.Context(), client.Ping), fault.AccessDenied, "rejected")
	s.set("password", password)
	must(t, client.Do(t.Context(), client.Ping))
}

func TestEachMismatchNamesItsCause(t *testing.T) {
	type mismatch struct {
		connection
		reason fault.Reason
		phrase string
	}
	const wrong = "swordfish"
	topic := kafkatest.Shared.Create(t, kafkatest.Name(), 1)
	inParallel(t, map[string]mismatch{
		"TLS to a plain port":   {withTLS("PLAINTEXT", trusted), fault.InvalidSpec, "does not speak TLS"},
		"no TLS to a TLS port":  {withTLS("TLS", noTLS), fault.InvalidSpec, "expects TLS"},
		"another CA":            {withTLS("TLS", func(s secrets) *v1alpha1.KafkaTLS { return s.trusting(strangerCertificate) }), fault.AccessDenied, "unknown authority"},
		"another server name":   {named("other.test"), fault.AccessDenied, "not other.test"},
		"no client certificate": {withTLS("MTLS", trusted), fault.AccessDenied, "client certificate"},
		"another certificate":   {withCertificate(strangerCertificate), fault.AccessDenied, "client certificate"},
		"another key":           {withCertificate(certificate{clientCertificate.pem, strangerCertificate.key}), fault.AccessDenied, "not a matching"},
		"no SASL over TLS":      {withTLS("SASL", trusted), fault.AccessDenied, "set sasl"},
		"no SASL in the clear":  {withTLS("CLEAR", noTLS), fault.AccessDenied, "set sasl"},
		"SASL not expected":     {withLogin("TLS", v1alpha1.SASLPlain, "alice", wrong), fault.InvalidSpec, "does not use SASL"},
		"another mechanism":     {withLogin("CLEAR", v1alpha1.SASLScramSHA512, "alice", wrong), fault.InvalidSpec, "does not offer SCRAM-SHA-512"},
		"a wrong PLAIN login":   {withLogin("SASL", v1alpha1.SASLPlain, "alice", wrong), fault.AccessDenied, "rejected the PLAIN credentials"},
		"a wrong SCRAM login":   {withLogin("SASL", v1alpha1.SASLScramSHA256, "alice", wrong), fault.AccessDenied, "rejected the SCRAM-SHA-256 credentials"},
		"an expired token":      {withToken(token(-time.Hour)), fault.AccessDenied, "rejected the OAUTHBEARER credentials"},
		"a malformed token":     {withToken(wrong), fault.AccessDenied, "rejected the OAUTHBEARER credentials"},
	}, func(t *testing.T, c mismatch) {
		err := connect(t, c.connection(newSecrets(t)), topic)
		kafkatest.WantError(t, err, c.reason, c.phrase)
		if strings.Contains(err.Error(), wrong) {
			t.Error("the error shows the secret")
		}
	})
}
