package kafka

import (
	"context"
	"crypto/tls"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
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
	config, err := c.secrets.TLS(c.spec.TLS)
	if err != nil {
		return nil, err
	}
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, network, address)
	if err != nil && !dialFailed(err) {
		return nil, &handshakeError{address, err}
	}
	return conn, err
}

func joinHostPort(broker kgo.BrokerMetadata) string {
	return net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
}
