package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/secret"
)

// maxTokenReuse bounds how long a revoked token can go on being presented.
const maxTokenReuse = 5 * time.Minute

// newMechanism returns a mechanism that reads its Secrets each time it authenticates.
func newMechanism(spec v1alpha1.KafkaSASL, secrets secret.Dir) (sasl.Mechanism, error) {
	hasLogin := spec.Username != nil && spec.Password != nil
	scramAuth := func(context.Context) (scram.Auth, error) {
		user, password, err := readPair(secrets, spec.Username, spec.Password)
		return scram.Auth{User: user, Pass: password}, err
	}
	var mechanism sasl.Mechanism
	switch spec.Mechanism {
	case v1alpha1.SASLMSKIAM:
		return mskIAM(), nil
	case v1alpha1.SASLOAuthBearer:
		if (spec.Token == nil) == (spec.TokenURL == "") {
			return nil, errors.New("OAUTHBEARER needs exactly one of sasl.token and sasl.tokenURL")
		}
		if spec.Token != nil {
			return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
				token, err := readCredential(secrets, spec.Token)
				return oauth.Auth{Token: token}, err
			}), nil
		}
		endpoint, err := url.Parse(spec.TokenURL)
		if err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
			return nil, errors.New("sasl.tokenURL is not an https:// URL")
		}
		if endpoint.Scheme == "http" && !spec.AllowPlaintext {
			return nil, errors.New("sasl.tokenURL would send the client secret unencrypted; use https://, or set sasl.allowPlaintext to accept that")
		}
		mechanism = oauth.Oauth((&tokenSource{spec: spec, secrets: secrets, host: endpoint.Host}).auth)
	case v1alpha1.SASLPlain:
		mechanism = plain.Plain(func(context.Context) (plain.Auth, error) {
			user, password, err := readPair(secrets, spec.Username, spec.Password)
			return plain.Auth{User: user, Pass: password}, err
		})
	case v1alpha1.SASLScramSHA256:
		mechanism = scram.Sha256(scramAuth)
	case v1alpha1.SASLScramSHA512:
		mechanism = scram.Sha512(scramAuth)
	default:
		return nil, fmt.Errorf("sasl.mechanism %q is not supported", spec.Mechanism)
	}
	if !hasLogin {
		return nil, fmt.Errorf("%s needs sasl.username and sasl.password", spec.Mechanism)
	}
	return mechanism, nil
}

func readCredential(secrets secret.Dir, key *v1alpha1.SecretKey) (string, error) {
	value, err := secrets.Read(*key)
	if err == nil && value == "" {
		err = fault.Errorf(fault.AccessDenied, "key %q of Secret %q is empty", key.Key, key.Name)
	}
	return value, err
}

func readPair(secrets secret.Dir, first, second *v1alpha1.SecretKey) (a, b string, err error) {
	if a, err = readCredential(secrets, first); err == nil {
		b, err = readCredential(secrets, second)
	}
	return a, b, err
}

// providerOutage is a failure of the service that issues credentials. franz-go retries an error that
// calls itself temporary, where it would fail the records that wait for the connection.
type providerOutage struct{ error }

func (providerOutage) Temporary() bool { return true }

// tokenSource gets tokens by the client credentials grant, and reuses each for half its life.
type tokenSource struct {
	spec    v1alpha1.KafkaSASL
	secrets secret.Dir
	host    string

	mu               sync.Mutex
	id, clientSecret string
	token            string
	renewAt          time.Time
}

func (s *tokenSource) auth(ctx context.Context) (oauth.Auth, error) {
	id, clientSecret, err := readPair(s.secrets, s.spec.Username, s.spec.Password)
	if err != nil {
		return oauth.Auth{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	if id == s.id && clientSecret == s.clientSecret && time.Now().Before(s.renewAt) {
		return oauth.Auth{Token: s.token}, nil
	}
	// A redirect could take the secret to another host, or out of TLS.
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	grant := clientcredentials.Config{ClientID: id, ClientSecret: clientSecret, TokenURL: s.spec.TokenURL, Scopes: s.spec.Scopes}
	token, err := grant.Token(ctx)
	if err != nil {
		return oauth.Auth{}, s.explain(err)
	}
	reuse := maxTokenReuse
	if !token.Expiry.IsZero() {
		reuse = min(reuse, time.Until(token.Expiry)/2)
	}
	s.id, s.clientSecret, s.token, s.renewAt = id, clientSecret, token.AccessToken, time.Now().Add(reuse)
	return oauth.Auth{Token: s.token}, nil
}

// explain leaves out the endpoint's response body, which may repeat the request.
func (s *tokenSource) explain(err error) error {
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case untrusted(err):
		return fault.Errorf(fault.AccessDenied, "the certificate of the token endpoint %s is not trusted by the image's roots: %w", s.host, err)
	case !answered:
		return providerOutage{fmt.Errorf("no token from the token endpoint %s: %w", s.host, err)}
	case refusal.Response.StatusCode >= 500 || refusal.Response.StatusCode == http.StatusTooManyRequests:
		return providerOutage{fmt.Errorf("the token endpoint %s answered %s", s.host, refusal.Response.Status)}
	}
	return fault.Errorf(fault.AccessDenied, "the token endpoint %s answered %s with error code %q; check sasl.tokenURL, sasl.scopes, and the client ID and secret in sasl.username and sasl.password",
		s.host, refusal.Response.Status, refusal.ErrorCode)
}

// mskIAM signs with the AWS SDK's default credentials, which the SDK renews.
func mskIAM() sasl.Mechanism {
	load := sync.OnceValues(func() (awssdk.Config, error) { return awsconfig.LoadDefaultConfig(context.Background()) })
	return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		config, err := load()
		if err != nil {
			return aws.Auth{}, fault.Errorf(fault.AccessDenied, "the AWS configuration cannot be loaded: %w", err)
		}
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		keys, err := config.Credentials.Retrieve(ctx)
		if err != nil {
			return aws.Auth{}, fault.Errorf(fault.AccessDenied, "no AWS credentials for MSK; give the workers' service account an IAM role: %w", err)
		}
		return aws.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken}, nil
	})
}
