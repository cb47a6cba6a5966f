package redissink

import (
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"tidemark.dev/tidemark/runtime/fault"
)

// patience is how long a command may take, unless the URL says otherwise.
const patience = 15 * time.Second

// Failures are returned and reported, so the client need not print them too.
func init() { logging.Disable() }

// connect returns a client that dials when it is first used. It reads the Secrets anew, and so follows a rotation.
func (s *Sink) connect() (*redis.Client, error) {
	url, err := s.secrets.Read(s.spec.Connection)
	if err != nil {
		return nil, err
	}
	options, err := redis.ParseURL(url)
	if err != nil { // It may quote the password.
		return nil, fault.Errorf(fault.InvalidSpec, "key %q of Secret %q is not a URL such as redis://USER:PASSWORD@HOST:6379/0", s.spec.Connection.Key, s.spec.Connection.Name)
	}
	if s.spec.TLS != nil {
		if options.TLSConfig, err = s.secrets.TLS(s.spec.TLS); err != nil {
			return nil, err
		}
	}
	if options.ReadTimeout <= 0 {
		options.ReadTimeout = patience
	}
	// A write that the client sent again would add its side rows twice. The caller claims again instead.
	options.MaxRetries, options.DialerRetries = -1, 1
	options.Protocol, options.DisableIdentity, options.ContextTimeoutEnabled = 2, true, true
	return redis.NewClient(options), nil
}

// explain marks the server's answers that only a person can mend.
func explain(err error) error {
	if err == nil {
		return nil
	}
	has := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case has("WRONGPASS"), has("NOAUTH"), has("NOPERM"), has("can't run this command"):
		return fault.Errorf(fault.AccessDenied, "%w: the URL must name a user who may run EVAL, TYPE, DEL, HGET, HMGET, HSET, ZADD and XADD on the sink's keys", err)
	case has("WRONGTYPE"):
		return fault.Errorf(fault.SinkIncompatible, "%w: choose another key, or delete that one", err)
	case has("CROSSSLOT"), has("MOVED "), has("acl_check_cmd"):
		return fault.Errorf(fault.SinkIncompatible, "%w: the sink needs Redis 7 or later, and not in cluster mode", err)
	}
	return err
}
