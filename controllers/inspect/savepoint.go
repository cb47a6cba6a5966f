package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
)

const savepointPoll = 500 * time.Millisecond

// Save creates a Savepoint. Without a name the API server makes one up, and without a ttl it is kept.
func (c *Client) Save(ctx context.Context, p *Pipeline, name string, ttl *metav1.Duration) (*v1alpha1.Savepoint, error) {
	body, err := json.Marshal(v1alpha1.Savepoint{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.SavepointKind},
		ObjectMeta: metav1.ObjectMeta{Name: name, GenerateName: p.Name + "-"},
		Spec:       v1alpha1.SavepointSpec{Pipeline: v1alpha1.PipelineReference{Kind: p.Kind, Name: p.Name}, TTL: ttl},
	})
	if err != nil {
		return nil, err
	}
	return fetch[*v1alpha1.Savepoint](ctx, c.of(v1alpha1.SavepointKind, c.core.RESTClient().Post()).SetHeader("Content-Type", "application/json").Body(body))
}

// Await waits until a Savepoint is complete. It fails as soon as that has stalled, and says why if ctx ends first.
func (c *Client) Await(ctx context.Context, name string) (*v1alpha1.Savepoint, error) {
	for why := "the operator has not looked at it; check that the operator runs"; ; {
		savepoint, err := fetch[*v1alpha1.Savepoint](ctx, c.of(v1alpha1.SavepointKind, c.core.RESTClient().Get()).Name(name))
		if err != nil && ctx.Err() == nil {
			return nil, err
		} else if err == nil {
			if ready := meta.FindStatusCondition(savepoint.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
				why = ready.Message
			}
			if savepoint.Status.CompletedAt != nil {
				return savepoint, nil
			} else if meta.IsStatusConditionTrue(savepoint.Status.Conditions, v1alpha1.ConditionStalled) {
				return nil, fmt.Errorf("the Savepoint %s cannot be taken, and stays requested until it is deleted: %s", name, why)
			}
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("the Savepoint %s is not yet complete, and stays requested: %s", name, why)
		case <-time.After(savepointPoll):
		}
	}
}
