//go:build linux

package main

import (
	"testing"

	"tidemark.dev/tidemark/test/formats"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/workload"
)

// input is generated purchases, each with its partition. Only JSON can hold a torn record, so it has none.
type input struct {
	purchases  []formats.Purchase
	partitions []int32
	truth      workload.Truth
}

func (b *bench) input(t *testing.T, size int) *input {
	if in := b.inputs[size]; in != nil {
		return in
	}
	in := &input{purchases: make([]formats.Purchase, 0, size)}
	var err error
	in.truth, err = workload.Generate(workload.Options{Records: size, Partitions: rig.Partitions}, func(r workload.Record) error {
		if p, whole := formats.ReadPurchase(r.Line); whole {
			in.purchases, in.partitions = append(in.purchases, p), append(in.partitions, int32(r.Partition))
		}
		return nil
	})
	rig.Must(t, err)
	in.truth.Records, in.truth.Invalid = len(in.purchases), in.truth.Invalid-(size-len(in.purchases))
	b.inputs[size] = in
	return in
}
