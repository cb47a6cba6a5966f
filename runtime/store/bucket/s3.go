package bucket

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/secret"
)

const (
	// s3MaxCopy is the limit of CopyObject.
	s3MaxCopy = 5_000_000_000
	// s3AbortTimeout bounds the request that discards the parts of a failed upload.
	s3AbortTimeout = 3 * time.Second
)

func openS3(ctx context.Context, u *url.URL, keys *v1alpha1.S3Credentials, secrets secret.Dir) (provider, error) {
	query := u.Query()
	if keys != nil && (query.Has("role") || query.Has("anonymous")) {
		return provider{}, errors.New("static keys cannot be combined with the parameters role and anonymous; remove one or the other")
	}
	// Given the endpoint, gocloud.dev would hide it in a resolver.
	endpoint := query.Get("endpoint")
	query.Del("endpoint")
	opener := &s3blob.URLOpener{}
	options, err := s3Options(ctx, opener, &url.URL{Scheme: u.Scheme, Host: u.Host, RawQuery: query.Encode()})
	if err != nil {
		return provider{}, err
	}
	if endpoint = cmp.Or(endpoint, aws.ToString(options.BaseEndpoint)); endpoint != "" {
		if err := useEndpoint(&options, endpoint, query); err != nil {
			return provider{}, err
		}
	}
	if options.Region == "" {
		return provider{}, errors.New("the bucket's region is unknown; add ?region= to the URL or set AWS_REGION")
	}
	if keys != nil {
		options.Credentials = staticKeys(*keys, secrets)
	} else if ambient := options.Credentials; ambient != nil && !aws.IsCredentialsProvider(ambient, aws.AnonymousCredentials{}) {
		options.Credentials = explained(ambient)
	}
	options.HTTPClient = awaitConsent(options.HTTPClient)
	// S3 asks the loser of two simultaneous conditional writes to try again.
	options.Retryer = retry.AddWithErrorCodes(options.Retryer, "ConditionalRequestConflict")
	options.DisableLogOutputChecksumValidationSkipped = true
	client := s3.New(options)
	opener.Options.RequestChecksumCalculation = options.RequestChecksumCalculation
	blobs, err := s3blob.OpenBucket(ctx, client, u.Host, &opener.Options)
	return provider{blobs: blobs, refusal: s3Refusal, tune: tuneS3(client), copyOptions: &blob.CopyOptions{BeforeCopy: escapeSpaces}, maxServerCopy: s3MaxCopy}, err
}

// s3Options returns the client settings that gocloud.dev derives from the URL and the environment.
func s3Options(ctx context.Context, opener *s3blob.URLOpener, u *url.URL) (s3.Options, error) {
	template, err := opener.OpenBucketURL(ctx, u)
	if err != nil {
		// The outer error quotes the query.
		return s3.Options{}, cmp.Or(errors.Unwrap(err), err)
	}
	var client *s3.Client
	template.As(&client)
	return client.Options(), template.Close()
}

// useEndpoint sets the defaults that servers other than Amazon's need.
func useEndpoint(options *s3.Options, endpoint string, query url.Values) error {
	if u, err := url.Parse(endpoint); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return errors.New("the S3 endpoint must be http://HOST or https://HOST, with an optional port and no credentials")
	}
	options.BaseEndpoint = &endpoint
	options.Region = cmp.Or(options.Region, "us-east-1")
	if !query.Has("use_path_style") && !query.Has("s3ForcePathStyle") {
		options.UsePathStyle = true
	}
	if !query.Has("request_checksum_calculation") && os.Getenv("AWS_REQUEST_CHECKSUM_CALCULATION") == "" {
		options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	}
	return nil
}

// awaitConsent makes the SDK's "Expect: 100-continue" work: net/http heeds it only if the request names its HTTP
// version, which the SDK's do not. A server that refuses a large upload under way resets the connection, and its
// answer can be lost.
func awaitConsent(client s3.HTTPClient) transport {
	return func(request *http.Request) (*http.Response, error) {
		versioned := *request
		versioned.ProtoMajor, versioned.ProtoMinor = 1, 1
		return client.Do(&versioned)
	}
}

// staticKeys reads the Secret for every request, and so follows a rotation.
func staticKeys(keys v1alpha1.S3Credentials, secrets secret.Dir) aws.CredentialsProviderFunc {
	return func(context.Context) (aws.Credentials, error) {
		id, err := secrets.Read(keys.AccessKeyID)
		if err != nil {
			return aws.Credentials{}, err
		}
		key, err := secrets.Read(keys.SecretAccessKey)
		return aws.Credentials{AccessKeyID: id, SecretAccessKey: key}, err
	}
}

func explained(ambient aws.CredentialsProvider) aws.CredentialsProviderFunc {
	return func(ctx context.Context) (aws.Credentials, error) {
		credentials, err := ambient.Retrieve(ctx)
		if err != nil && ctx.Err() == nil {
			// Not wrapped: a status in it would be taken for the bucket's answer.
			err = fault.Errorf(fault.AccessDenied, "no AWS credentials are available; name static keys under s3, or set up workload identity: %s", err.Error())
		}
		return credentials, err
	}
}

// tuneS3 replaces the driver's uploader, which buffers 16 MiB before it begins and cannot abort once cancelled.
func tuneS3(client *s3.Client) func(*blob.WriterOptions) {
	return func(options *blob.WriterOptions) {
		options.BeforeWrite = func(as func(any) bool) error {
			var uploader *transfermanager.Client
			if !as(&uploader) {
				return errors.New("the S3 driver has no uploader to configure")
			}
			*uploader = *transfermanager.New(client, func(o *transfermanager.Options) {
				o.PartSizeBytes = partSize
				o.MultipartUploadThreshold = int64(options.BufferSize)
				o.Concurrency = options.MaxConcurrency
				o.FailTimeout = s3AbortTimeout
				o.RequestChecksumCalculation = client.Options().RequestChecksumCalculation
			})
			return nil
		}
	}
}

// escapeSpaces mends the driver's copy source, in which a space is a plus sign that not every server decodes.
func escapeSpaces(as func(any) bool) error {
	var input *s3.CopyObjectInput
	if as(&input) {
		*input.CopySource = strings.ReplaceAll(*input.CopySource, "+", "%20")
	}
	return nil
}

func s3Refusal(err error) refusal {
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	answer, answered := errors.AsType[smithy.APIError](err)
	if !ok || !answered {
		return refusal{}
	}
	status := response.HTTPStatusCode()
	// These come with status 400.
	switch answer.ErrorCode() {
	case "ExpiredToken", "InvalidToken":
		status = http.StatusForbidden
	case "InvalidBucketName":
		status = http.StatusNotFound
	case "AuthorizationHeaderMalformed":
		status = http.StatusForbidden
		if strings.Contains(answer.ErrorMessage(), "region") {
			status = http.StatusMovedPermanently
		}
	}
	return refusal{
		status:   status,
		text:     answer.ErrorCode() + ": " + answer.ErrorMessage(),
		noObject: answer.ErrorCode() == "NoSuchKey",
		exists:   status == http.StatusPreconditionFailed,
	}
}
