package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/health"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/control"
)

// pipelineIndex finds Savepoints by KIND/NAME of their pipeline.
const pipelineIndex = "spec.pipeline"

func (p *pass) listSavepoints(ctx context.Context, key client.ObjectKey) ([]v1alpha1.Savepoint, error) {
	var list v1alpha1.SavepointList
	err := p.client.List(ctx, &list, client.InNamespace(key.Namespace), client.MatchingFields{pipelineIndex: p.kind.Name + "/" + key.Name})
	return list.Items, err
}

// tendSavepoints creates the Savepoints that are due, and brings the others up to date with the leader's answers.
func (p *pass) tendSavepoints(ctx context.Context, step plan.Plan) error {
	var errs []error
	for _, trigger := range step.Take {
		errs = append(errs, ignoreStale(p.client.Create(ctx, p.builder.Savepoint(trigger), fieldOwner)))
	}
	var unavailable plan.Obstacle
	if p.spec.Suspend {
		unavailable = plan.Obstacle{Reason: "PipelineSuspended", Message: "The savepoint is taken when the pipeline is resumed"}
	}
	for i := range p.savepoints {
		savepoint := &p.savepoints[i]
		usable := plan.Usable(savepoint)
		err := p.updateSavepoint(ctx, savepoint, step.Record.Leader(p.workers), unavailable, slices.Contains(step.Expire, savepoint.Name))
		if err == nil && !usable && plan.Usable(savepoint) {
			p.record(plan.Event{Reason: "SavepointTaken", Message: fmt.Sprintf("Savepoint %s is complete", savepoint.Name)})
		}
		errs = append(errs, ignoreStale(err))
	}
	return errors.Join(errs...)
}

// orphanSavepoints reports on the Savepoints of a pipeline that does not exist. The complete ones stay usable.
func (p *pass) orphanSavepoints(ctx context.Context, key client.ObjectKey) error {
	savepoints, err := p.listSavepoints(ctx, key)
	missing := plan.Obstacle{Reason: "PipelineNotFound", Message: fmt.Sprintf("There is no %s %s in this namespace", p.kind.Name, key.Name), Stalled: true}
	for i := range savepoints {
		err = errors.Join(err, ignoreStale(p.updateSavepoint(ctx, &savepoints[i], nil, missing, false)))
	}
	return err
}

func (p *pass) updateSavepoint(ctx context.Context, savepoint *v1alpha1.Savepoint, leader *control.Status, unavailable plan.Obstacle, expire bool) error {
	status, gone := health.Savepoint(savepoint, leader, unavailable, expire, p.now)
	if gone {
		return p.client.Delete(ctx, savepoint, client.Preconditions{UID: &savepoint.UID})
	}
	if equality.Semantic.DeepEqual(status, savepoint.Status) {
		return nil
	}
	savepoint.Status = status
	return p.client.Status().Update(ctx, savepoint, fieldOwner)
}
