package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"tidemark.dev/tidemark/runtime/control"
)

const (
	slowInterval   = 2 * time.Second
	fastInterval   = 200 * time.Millisecond
	probeTimeout   = 2 * time.Second
	maxStatusBytes = 4 << 20
)

// Report is the outcome of asking a worker for its status.
type Report struct {
	// Status outlives a probe that timed out, since a busy worker may be slow, but not one that was refused.
	Status *control.Status
	// Error is why the last probe failed.
	Error string
	// Since is when probes began to fail, or to succeed.
	Since time.Time
}

// Reports holds a report for each pod that has an address.
type Reports map[types.UID]Report

// Prober polls the workers of one pipeline in the background, so that a silent pod never holds up a reconcile.
type Prober struct {
	ctx     context.Context
	client  *http.Client
	changed func()

	mu     sync.Mutex
	probes map[types.UID]*probe
	hurry  bool
}

type probe struct {
	address string
	stop    context.CancelFunc
	wake    chan struct{}
	report  Report
}

// NewProber returns a Prober that calls changed when a worker says something that may alter a decision.
// It stops when ctx ends.
func NewProber(ctx context.Context, transport http.RoundTripper, changed func()) *Prober {
	// A pod must not be able to send the operator elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Prober{
		ctx:     ctx,
		client:  &http.Client{Transport: transport, Timeout: probeTimeout, CheckRedirect: stay},
		changed: changed,
		probes:  map[types.UID]*probe{},
	}
}

// Watch polls these pods and no others. It returns the latest reports, and whether each pod has been asked at least once.
func (p *Prober) Watch(pods []corev1.Pod) (reports Reports, complete bool) {
	addresses := map[types.UID]string{}
	for i := range pods {
		if pod := &pods[i]; pod.Status.PodIP != "" && pod.DeletionTimestamp == nil {
			addresses[pod.UID] = net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(control.StatusPort))
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for uid, running := range p.probes {
		if addresses[uid] != running.address {
			running.stop()
			delete(p.probes, uid)
		}
	}
	reports, complete = Reports{}, true
	for uid, address := range addresses {
		if p.probes[uid] == nil {
			ctx, stop := context.WithCancel(p.ctx)
			p.probes[uid] = &probe{address: address, stop: stop, wake: make(chan struct{}, 1)}
			go p.poll(ctx, p.probes[uid])
		}
		reports[uid] = p.probes[uid].report
		complete = complete && !reports[uid].Since.IsZero()
	}
	return reports, complete
}

// Hurry polls ten times as often for as long as it is on.
func (p *Prober) Hurry(on bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if on && !p.hurry {
		for _, running := range p.probes {
			select {
			case running.wake <- struct{}{}:
			default:
			}
		}
	}
	p.hurry = on
}

func (p *Prober) poll(ctx context.Context, target *probe) {
	for {
		status, err := p.ask(ctx, target.address)
		p.mu.Lock()
		before := target.report
		after := before.next(status, err, time.Now())
		target.report = after
		interval := slowInterval
		if p.hurry {
			interval = fastInterval
		}
		p.mu.Unlock()
		if !before.Since.Equal(after.Since) || !reflect.DeepEqual(outline(before.Status), outline(after.Status)) {
			p.changed()
		}
		select {
		case <-ctx.Done():
			return
		case <-target.wake:
		case <-time.After(interval):
		}
	}
}

func (p *Prober) ask(ctx context.Context, address string) (*control.Status, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+control.StatusPath, nil)
	if err != nil {
		return nil, err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered with code %d", request.URL, response.StatusCode)
	}
	status := new(control.Status)
	if err := json.NewDecoder(io.LimitReader(response.Body, maxStatusBytes)).Decode(status); err != nil {
		return nil, fmt.Errorf("read %s: %w", request.URL, err)
	}
	return status, nil
}

func (r Report) next(status *control.Status, err error, now time.Time) Report {
	if r.Since.IsZero() || (r.Error == "") != (err == nil) {
		r.Since = now
	}
	if err == nil {
		return Report{Status: status, Since: r.Since}
	}
	if network, ok := errors.AsType[net.Error](err); !ok || !network.Timeout() {
		r.Status = nil
	}
	r.Error = err.Error()
	return r
}

// outline is a status without the figures, which change all the time.
func outline(status *control.Status) *control.Status {
	if status == nil {
		return nil
	}
	kept := *status
	kept.Totals, kept.Partitions, kept.Tasks, kept.Problems = nil, nil, nil, nil
	for _, task := range status.Tasks {
		kept.Tasks = append(kept.Tasks, control.TaskStatus{Task: task.Task, Phase: task.Phase})
	}
	for _, problem := range status.Problems {
		kept.Problems = append(kept.Problems, control.Problem{Reason: problem.Reason})
	}
	return &kept
}
