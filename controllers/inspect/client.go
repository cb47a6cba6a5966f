// Package inspect is the command line's view of a cluster. It goes through the API server only, as the user.
package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"tidemark.dev/tidemark/api/v1alpha1"
)

// requestTimeout bounds each request, so that a cluster that cannot be reached gives an error and not silence.
const requestTimeout = 20 * time.Second

// Client reaches the pipelines of one namespace.
type Client struct {
	core      *clientcorev1.CoreV1Client
	namespace string
}

// New opens no connection.
func New(config *rest.Config, namespace string) (*Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.QPS = requestTimeout, -1
	core, err := clientcorev1.NewForConfig(config)
	return &Client{core, namespace}, err
}

// Pipeline is what all kinds of pipeline have.
type Pipeline struct {
	Kind              string `json:"kind"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   v1alpha1.PipelineSpec   `json:"spec"`
	Status v1alpha1.PipelineStatus `json:"status"`
}

// Reference returns the pipeline's name with its kind, such as revenue/purchases.
func (p *Pipeline) Reference() string {
	return strings.ToLower(strings.TrimSuffix(p.Kind, "Pipeline")) + "/" + p.Name
}

func (c *Client) of(kind string, request *rest.Request) *rest.Request {
	return request.AbsPath("/apis", v1alpha1.GroupVersion.String()).Namespace(c.namespace).Resource(strings.ToLower(kind)+"s").
		SetHeader("Accept", "application/json")
}

func fetch[T any](ctx context.Context, request *rest.Request) (answer T, err error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return answer, err
	}
	body, _ := result.Raw() // Its error is the one above.
	return answer, json.Unmarshal(body, &answer)
}

func list[T any](ctx context.Context, c *Client, kind string) ([]T, error) {
	answer, err := fetch[struct{ Items []T }](ctx, c.of(kind, c.core.RESTClient().Get()))
	return answer.Items, err
}

// Pipelines lists those of every kind that is installed and that the user may see.
func (c *Client) Pipelines(ctx context.Context) (all []Pipeline, err error) {
	listed := false
	for _, kind := range v1alpha1.PipelineKinds {
		some, listErr := list[Pipeline](ctx, c, kind.Name)
		switch {
		case listErr == nil:
			all, listed = append(all, some...), true
		case !apierrors.IsNotFound(listErr) && !apierrors.IsForbidden(listErr):
			return nil, listErr
		case err == nil:
			err = listErr
		}
	}
	if listed {
		return all, nil
	} else if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("this cluster has no %s API; install Tidemark, or check --context", v1alpha1.GroupVersion)
	}
	return nil, err
}

// Find returns the pipeline with a name, which may follow its kind and a slash. An empty name finds the only one.
func (c *Client) Find(ctx context.Context, name string) (*Pipeline, error) {
	all, err := c.Pipelines(ctx)
	if err != nil {
		return nil, err
	}
	found := slices.DeleteFunc(slices.Clone(all), func(p Pipeline) bool {
		return !slices.Contains([]string{"", p.Name, p.Reference(), strings.ToLower(p.Kind) + "/" + p.Name}, strings.ToLower(name))
	})
	switch {
	case len(found) == 1:
		return &found[0], nil
	case len(all) == 0:
		return nil, fmt.Errorf("namespace %s has no pipeline; choose another with -n", c.namespace)
	case len(found) == 0:
		return nil, fmt.Errorf("namespace %s has no pipeline %s, only %s", c.namespace, name, references(all))
	}
	return nil, fmt.Errorf("name one of the pipelines in namespace %s: %s", c.namespace, references(found))
}

func references(pipelines []Pipeline) string {
	var names []string
	for _, p := range pipelines {
		names = append(names, p.Reference())
	}
	return strings.Join(names, ", ")
}
