package kafka_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
	"tidemark.dev/tidemark/runtime/secret"
)

var must = kafkatest.Must

// certificate is self-signed, for loopback and the host name "kafka.test", so it is also its own CA.
type certificate struct{ pem, key string }

func newCertificate(name string) certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		panic(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"kafka.test"},
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		panic(err)
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		panic(err)
	}
	return certificate{
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}
}

var brokerCertificate, clientCertificate, strangerCertificate = newCertificate("broker"), newCertificate("client"), newCertificate("stranger")

// secrets is a directory with one Secret.
type secrets struct {
	t   testing.TB
	dir string
}

func newSecrets(t testing.TB) secrets {
	s := secrets{t, t.TempDir()}
	must(t, os.Mkdir(filepath.Join(s.dir, "kafka"), 0o700))
	return s
}

// set stores a value, with the line break that a Secret made from a file has.
func (s secrets) set(key, value string) *v1alpha1.SecretKey {
	must(s.t, os.WriteFile(filepath.Join(s.dir, "kafka", key), []byte(value+"\n"), 0o600))
	return &v1alpha1.SecretKey{Name: "kafka", Key: key}
}

func (s secrets) trusting(c certificate) *v1alpha1.KafkaTLS {
	return &v1alpha1.KafkaTLS{CA: s.set("ca", c.pem)}
}

func (s secrets) presenting(c certificate) *v1alpha1.KafkaTLS {
	tls := s.trusting(brokerCertificate)
	tls.Certificate, tls.Key = s.set("certificate", c.pem), s.set("key", c.key)
	return tls
}

func (s secrets) login(mechanism v1alpha1.SASLMechanism, user, password string) *v1alpha1.KafkaSASL {
	return &v1alpha1.KafkaSASL{Mechanism: mechanism, Username: s.set("username", user), Password: s.set("password", password)}
}

func (s secrets) cluster(brokers []string, tls *v1alpha1.KafkaTLS, sasl *v1alpha1.KafkaSASL) kafka.Cluster {
	return kafka.New(v1alpha1.KafkaCluster{Brokers: brokers, TLS: tls, SASL: sasl}, secret.Dir(s.dir))
}

// connect looks a topic up over a new connection, and lists its offsets over another.
func connect(t testing.TB, cluster kafka.Cluster, topic string) error {
	client, err := cluster.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = client.Ensure(t.Context(), kafka.TopicSpec{Name: topic})
	return err
}
