package bucket

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"os"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/gcp"
	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"tidemark.dev/tidemark/runtime/fault"
)

// gcsAttempts replaces the SDK's default, which is to try for ever. Uploads ignore it, and go on until the watchdog ends them.
const gcsAttempts = 3

func openGCS(ctx context.Context, u *url.URL) (provider, error) {
	if u.RawQuery != "" {
		return provider{}, errors.New("a gs:// URL takes no parameters")
	}
	client := &gcp.HTTPClient{Client: http.Client{Transport: transport(http.DefaultTransport.RoundTrip)}}
	if os.Getenv("STORAGE_EMULATOR_HOST") == "" {
		// A request for a token does not see the context of the call that needs it.
		credentials, err := gcp.DefaultCredentials(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Timeout: stallTimeout}))
		if err != nil {
			return provider{}, fault.Errorf(fault.AccessDenied, "no Google credentials were found; set up workload identity or GOOGLE_APPLICATION_CREDENTIALS: %w", err)
		}
		client.Transport = &oauth2.Transport{Source: credentials.TokenSource, Base: client.Transport}
	}
	blobs, err := gcsblob.OpenBucket(ctx, client, u.Host, &gcsblob.Options{ClientOptions: []option.ClientOption{option.WithHTTPClient(&client.Client)}})
	if err != nil {
		return provider{}, err
	}
	var sdk *storage.Client
	blobs.As(&sdk)
	sdk.SetRetry(storage.WithMaxAttempts(gcsAttempts), storage.WithPolicy(storage.RetryAlways))
	return provider{blobs: blobs, refusal: gcsRefusal, maxServerCopy: math.MaxInt64}, nil
}

func gcsRefusal(err error) refusal {
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		text := answer.Message
		if text == "" {
			text = http.StatusText(answer.Code)
		}
		return refusal{status: answer.Code, text: text, exists: answer.Code == http.StatusPreconditionFailed}
	}
	if errors.Is(err, storage.ErrObjectNotExist) || errors.Is(err, storage.ErrBucketNotExist) {
		return refusal{status: http.StatusNotFound}
	}
	return refusal{}
}
