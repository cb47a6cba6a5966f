package registry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/secret"
)

const (
	fetchTimeout  = 10 * time.Second
	maxReferences = 1000
)

type client struct {
	spec    v1alpha1.SchemaRegistry
	secrets secret.Dir
}

// reference is a schema that another refers to by name.
type reference struct{ name, text string }

// fetch returns a schema, and all that it refers to with each after those that it needs.
func (c *client) fetch(ctx context.Context, id uint32) (schema sr.Schema, references []reference, err error) {
	if id > math.MaxInt32 {
		return schema, nil, unusable{errUnknown}
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	defer transport.CloseIdleConnections()
	api, err := c.open(transport)
	if err != nil {
		return schema, nil, err
	}
	if schema, err = api.SchemaByID(ctx, int(id)); err != nil || schema.Schema == "" {
		return schema, nil, explain(err)
	}
	var seen []sr.SchemaReference
	var follow func(from sr.Schema) error
	follow = func(from sr.Schema) error {
		for _, to := range from.References {
			if slices.Contains(seen, to) {
				continue
			}
			if seen = append(seen, to); len(seen) > maxReferences {
				return unusable{fmt.Errorf("it refers to more than %d others", maxReferences)}
			}
			// Old records outlive the soft deletion of what they were written with.
			next, err := api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), to.Subject, to.Version)
			if err != nil {
				return fmt.Errorf("its reference to version %d of %s: %w", to.Version, to.Subject, explain(err))
			}
			if err := follow(next.Schema); err != nil {
				return err
			}
			references = append(references, reference{to.Name, next.Schema.Schema})
		}
		return nil
	}
	if schema.Type != sr.TypeJSON {
		err = follow(schema)
	}
	return schema, references, err
}

// explain leaves out the body of an answer, in which a proxy may repeat the request's credentials.
func explain(err error) error {
	answer, answered := errors.AsType[*sr.ResponseError](err)
	switch {
	case err == nil:
		return errors.New("the answer holds no schema; check input.registry.url")
	case !answered:
		return err
	case answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden:
		return fault.Errorf(fault.AccessDenied, "the registry refuses access with HTTP status %d; check the credentials in input.registry", answer.StatusCode)
	// A 404 without one of the registry's own codes comes from something else, such as a proxy with no backend.
	case answer.ErrorCode == sr.ErrSchemaNotFound.Code:
		return unusable{errUnknown}
	case answer.ErrorCode == sr.ErrSubjectNotFound.Code || answer.ErrorCode == sr.ErrVersionNotFound.Code:
		return unusable{errors.New("the registry does not have it")}
	default:
		return fmt.Errorf("the answer has HTTP status %d", answer.StatusCode)
	}
}

// open reads the Secrets anew, so that each fetch follows a rotation.
func (c *client) open(transport *http.Transport) (*sr.Client, error) {
	var failed error
	read := func(key *v1alpha1.SecretKey) string {
		value, err := c.secrets.Read(*key)
		failed = errors.Join(failed, err)
		return value
	}
	options := []sr.ClientOpt{sr.URLs(c.spec.URL), sr.UserAgent("tidemark"), sr.HTTPClient(&http.Client{Transport: transport})}
	if c.spec.Username != nil {
		options = append(options, sr.BasicAuth(read(c.spec.Username), read(c.spec.Password)))
	}
	if c.spec.Token != nil {
		options = append(options, sr.BearerToken(read(c.spec.Token)))
	}
	if c.spec.TLS != nil && failed == nil {
		transport.TLSClientConfig, failed = c.secrets.TLS(c.spec.TLS)
	}
	if failed != nil {
		return nil, failed
	}
	return sr.NewClient(options...)
}
