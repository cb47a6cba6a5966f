package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// The region and the root credentials of every S3.
const (
	S3Region    = "us-east-1"
	S3AccessKey = "tidemark"
	S3SecretKey = "s3-test-secret-key"
)

// S3Options configures an S3.
type S3Options struct {
	// Host is the address to listen on. Default: 127.0.0.1.
	Host string
}

// S3 is a MinIO server. Like Amazon S3, it honours If-None-Match on PUT.
type S3 struct {
	*Process
	// Endpoint is http://host:port. The AWS SDK addresses buckets by path when
	// the host is an IP address, so s3://bucket needs no further option.
	Endpoint string

	dir     string
	buckets atomic.Int64
}

// NewS3 starts a server and ends it with the test.
func NewS3(t testing.TB, o S3Options) *S3 {
	t.Helper()
	s, err := StartS3(o)
	if err != nil {
		t.Fatal(err)
	}
	cleanUp(t, s.Close, s.Process)
	return s
}

// StartS3 starts a server and waits until it answers requests.
func StartS3(o S3Options) (_ *S3, err error) {
	minio, err := Installed("s3", "bin/minio")
	if err != nil {
		return nil, err
	}
	addr, err := FreeAddr(o.Host)
	if err != nil {
		return nil, err
	}
	s := &S3{Endpoint: "http://" + addr}
	if s.dir, err = os.MkdirTemp("", "tidemark-s3-"); err != nil {
		return nil, err
	}
	defer closeOnError(&err, func() error { return os.RemoveAll(s.dir) })
	s.Process, err = StartProcess(Command{
		Name: "MinIO", Path: minio, Dir: s.dir,
		Args: []string{"server", "--quiet", "--address", addr, "data"},
		Env: []string{
			"HOME=" + s.dir, "MINIO_ROOT_USER=" + S3AccessKey, "MINIO_ROOT_PASSWORD=" + S3SecretKey,
			"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off",
			"MINIO_CI_CD=on", // sizes its buffer pools for a small machine
		},
		Ready: func(ctx context.Context) error {
			_, err := s.Client().ListBuckets(ctx, &s3.ListBucketsInput{}, func(o *s3.Options) { o.Retryer = aws.NopRetryer{} })
			return err
		},
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Env returns the variables, as KEY=value, that point an AWS SDK at the server
// and keep it away from the instance metadata service.
func (s *S3) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.Endpoint,
		"AWS_REGION=" + S3Region,
		"AWS_ACCESS_KEY_ID=" + S3AccessKey,
		"AWS_SECRET_ACCESS_KEY=" + S3SecretKey,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// Setenv applies Env to the test's own process until the test ends.
func (s *S3) Setenv(t testing.TB) {
	for _, variable := range s.Env() {
		key, value, _ := strings.Cut(variable, "=")
		t.Setenv(key, value)
	}
}

// Client returns a client that depends on nothing in the environment.
func (s *S3) Client() *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, Region: S3Region, UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(S3AccessKey, S3SecretKey, ""),
	})
}

// CreateBucket creates an empty bucket.
func (s *S3) CreateBucket(ctx context.Context, name string) error {
	if _, err := s.Client().CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name}); err != nil {
		return fmt.Errorf("create bucket %q: %w", name, err)
	}
	return nil
}

// NewBucket returns the name of an empty bucket of the test's own.
func (s *S3) NewBucket(t testing.TB) string {
	t.Helper()
	name := fmt.Sprintf("test-%d", s.buckets.Add(1))
	if err := s.CreateBucket(t.Context(), name); err != nil {
		t.Fatal(err)
	}
	return name
}

// Close ends the server and deletes its data.
func (s *S3) Close() error { return errors.Join(s.Process.Close(), os.RemoveAll(s.dir)) }
