package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/fault"
)

// handshakeError is a TLS handshake that failed although the address accepted the connection.
type handshakeError struct {
	address string
	err     error
}

func (e *handshakeError) Error() string {
	return "TLS handshake with " + e.address + ": " + e.err.Error()
}
func (e *handshakeError) Unwrap() error { return e.err }

func (c Cluster) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if c.spec.TLS == nil {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	config, err := c.tlsConfig()
	if err != nil {
		return nil, err
	}
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, network, address)
	if err != nil && !dialFailed(err) {
		return nil, &handshakeError{address, err}
	}
	return conn, err
}

// tlsConfig reads the Secrets anew, so that each connection follows a rotation.
func (c Cluster) tlsConfig() (*tls.Config, error) {
	spec := c.spec.TLS
	config := &tls.Config{ServerName: spec.ServerName, MinVersion: tls.VersionTLS12}
	if spec.CA != nil {
		pem, err := c.secrets.Read(*spec.CA)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			return nil, fault.Errorf(fault.AccessDenied, "tls.ca: key %q of Secret %q holds no PEM certificate", spec.CA.Key, spec.CA.Name)
		}
	}
	if spec.Certificate != nil {
		certificate, key, err := readPair(c.secrets, spec.Certificate, spec.Key)
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			return nil, fault.Errorf(fault.AccessDenied, "tls.certificate and tls.key are not a matching, unencrypted PEM pair: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func joinHostPort(broker kgo.BrokerMetadata) string {
	return net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
}
