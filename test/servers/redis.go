package servers

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/redis/go-redis/v9"
)

// RedisPassword is that of the default user of every Redis.
const RedisPassword = "redis-test-password"

// RedisOptions configures a Redis.
type RedisOptions struct {
	// Host is the address to listen on. Default: 127.0.0.1.
	Host string
	// Args are further settings, as redis-server takes them.
	Args []string
}

// Redis is a Redis server. It keeps nothing on disk, so it is empty after Kill and Start.
type Redis struct {
	*Process
	// Addr is host:port.
	Addr string
	// Client is the default user's.
	Client *redis.Client
}

// NewRedis starts a server and ends it with the test.
func NewRedis(t testing.TB, o RedisOptions) *Redis {
	t.Helper()
	r, err := StartRedis(o)
	if err != nil {
		t.Fatal(err)
	}
	cleanUp(t, r.Close, r.Process)
	return r
}

// StartRedis starts a server and waits until it answers.
func StartRedis(o RedisOptions) (_ *Redis, err error) {
	path, err := Installed("redis", "redis-server")
	if err != nil {
		return nil, err
	}
	r := &Redis{}
	if r.Addr, err = FreeAddr(o.Host); err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(r.Addr)
	if err != nil {
		return nil, err
	}
	r.Client = redis.NewClient(&redis.Options{Addr: r.Addr, Password: RedisPassword, DialerRetries: 1})
	defer closeOnError(&err, r.Client.Close)
	r.Process, err = StartProcess(Command{
		Name: "Redis", Path: path, Args: append([]string{"--bind", host, "--port", port, "--save", "", "--requirepass", RedisPassword}, o.Args...),
		Ready: func(ctx context.Context) error { return r.Client.Ping(ctx).Err() },
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// URL returns the default user's.
func (r *Redis) URL() string { return "redis://:" + RedisPassword + "@" + r.Addr }

// Close ends the server.
func (r *Redis) Close() error { return errors.Join(r.Client.Close(), r.Process.Close()) }
