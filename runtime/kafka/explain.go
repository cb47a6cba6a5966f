package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark.dev/tidemark/runtime/fault"
)

// ACL is the permission that a request needs. Kafka's refusals do not say which one is missing.
type ACL struct{ Operation, Resource, Name string }

// TopicACL is the permission for an operation on a topic.
func TopicACL(operation, topic string) ACL { return ACL{operation, "topic", topic} }

// Wrap adds the resource to a request's error, and makes a refusal a fault that names the permission.
func (a ACL) Wrap(err error) error {
	switch {
	case err == nil || fault.ReasonOf(err) != "":
		return err
	case isAny(err, kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return fault.Errorf(fault.AccessDenied, "access denied; grant the pipeline's principal %s on %s %q", a.Operation, a.Resource, a.Name)
	case errors.Is(err, kerr.InvalidTopicException):
		return fault.Errorf(fault.InvalidSpec, "%q is not a valid topic name; use at most 249 letters, digits, dots, underscores and hyphens", a.Name)
	}
	return fmt.Errorf("%s %q: %w", a.Resource, a.Name, err)
}

// Code is Wrap for the error code in a response.
func (a ACL) Code(code int16) error { return a.Wrap(kerr.ErrorForCode(code)) }

func (c *Client) describing(topic string) ACL { return TopicACL(c.cluster.needs, topic) }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func dialFailed(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

func connectionFailed(err error) bool {
	return has[*net.OpError](err) || has[*handshakeError](err) || has[*kgo.ErrFirstReadEOF](err) || kgo.IsRetryableBrokerErr(err)
}

func untrusted(err error) bool { return has[*tls.CertificateVerificationError](err) }

// Explain names the cluster and the cause of a client's error. It is a fault if only a person can mend it.
func (c *Client) Explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", c.cluster, c.cause(err))
}

func (c *Client) cause(err error) error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	if failed := c.attempts.recent(); failed != nil && errors.Is(err, context.DeadlineExceeded) && !has[*handshakeError](err) {
		err = failed.err
	}
	spec := c.cluster.spec
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case fault.ReasonOf(err) != "":
		return err
	case untrusted(err):
		handshake, _ := errors.AsType[*handshakeError](err)
		return fault.Errorf(fault.AccessDenied, "the broker's certificate is not trusted; check tls.ca and tls.serverName: %w", handshake)
	case op != nil && op.Op == "remote error" && refusingAlert.MatchString(op.Err.Error()):
		return fault.Errorf(fault.AccessDenied, "the broker refused the TLS connection; check that tls.certificate and tls.key hold a client certificate that it trusts: %w", op)
	case has[tls.RecordHeaderError](err):
		return errNoTLS
	case spec.TLS == nil && strings.Contains(err.Error(), "tls alert"):
		return fault.Errorf(fault.InvalidSpec, "the broker expects TLS on this port; set tls")
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fault.Errorf(fault.AccessDenied, "the broker rejected the %s credentials; check the Secrets named under sasl: %w", spec.SASL.Mechanism, err)
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fault.Errorf(fault.InvalidSpec, "the broker does not offer %s on this port; change sasl.mechanism", spec.SASL.Mechanism)
	case errors.Is(err, kerr.IllegalSaslState):
		return fault.Errorf(fault.InvalidSpec, "the broker does not use SASL on this port; remove sasl or use another port")
	case dialFailed(err):
		return fmt.Errorf("a broker is unreachable; check brokers, the addresses that they advertise, and network policies: %w", op)
	case isAny(err, context.DeadlineExceeded, os.ErrDeadlineExceeded):
		return fmt.Errorf("no answer in time: %w", err)
	}
	return err
}

// refusingAlert matches the TLS alerts that turn a client away, as opposed to those of a server in trouble.
var refusingAlert = regexp.MustCompile("certificate|handshake failure|access denied")

var errNoTLS = fault.Errorf(fault.InvalidSpec, "the broker does not speak TLS on this port; remove tls or use another port")

// explainLasting explains a broken connection that retries did not mend. A broker with other security
// settings just hangs up, as does one that restarts or a proxy without a backend, so it takes more to tell.
func (c *Client) explainLasting(ctx context.Context, err error) error {
	spec := c.cluster.spec
	if handshake, ok := errors.AsType[*handshakeError](err); ok && answersInClear(ctx, handshake.address) {
		err = errNoTLS
	} else if spec.SASL == nil && c.attempts.recent() == nil && has[*kgo.ErrFirstReadEOF](err) {
		err = fault.Errorf(fault.AccessDenied, "the broker accepts connections but closes them at the first request, as it does when it expects SASL; set sasl")
	}
	return c.Explain(err)
}

// answersInClear reports whether an address speaks Kafka in the clear. The question carries no credentials.
func answersInClear(ctx context.Context, address string) bool {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.RequestTimeoutOverhead(connectPatience))
	if err != nil {
		return false
	}
	defer client.Close()
	_, err = client.SeedBrokers()[0].Request(ctx, kmsg.NewPtrApiVersionsRequest())
	return err == nil
}
