package inspect

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
)

const (
	group     = "GET /apis/tidemark.dev/v1alpha1/namespaces/shop/"
	pods      = "GET /api/v1/namespaces/shop/pods"
	forbidden = `{kind: Status, apiVersion: v1, status: Failure, code: 403, reason: Forbidden, message: you may not}`
	pipelines = `items: [{kind: RevenuePipeline, metadata: {name: p, namespace: shop}, spec: {shards: 1}, status: {
		observedAt: "2026-09-24T10:00:00Z", watermark: "2026-09-24T09:00:00Z", counters: {records: 1234}, conditions: [
		{type: Ready, status: "True", reason: Running, message: All tasks are running},
		{type: WatermarkCurrent, status: "False", reason: WatermarkLagging, message: It is held by partition t/0}]}}]`
	twoPods = `{kind: PodList, apiVersion: v1, items: [
		{metadata: {name: w-0, uid: a}, status: {containerStatuses: [{name: worker, ready: true, state: {running: {}}}]}},
		{metadata: {name: w-1, uid: b}, status: {conditions: [{type: PodScheduled, status: "False", message: no node has room}]}}]}`
)

// serve returns a client of an API server that answers each request with some YAML, or else with 404.
func serve(t *testing.T, answers map[string]string) *Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, known := answers[r.Method+" "+r.URL.Path]
		body, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(answer, "\t", " ")))
		if !known || err != nil {
			http.Error(w, fmt.Sprint(err), http.StatusNotFound)
			return
		}
		if w.Header().Set("Content-Type", "application/json"); answer == forbidden {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = w.Write(body)
	}))
	t.Cleanup(server.Close)
	client, err := New(&rest.Config{Host: server.URL}, "shop")
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func says(t *testing.T, got any, phrases ...string) {
	t.Helper()
	text := strings.Join(strings.Fields(fmt.Sprint(got)), " ")
	for _, phrase := range phrases {
		if absent, ok := strings.CutPrefix(phrase, "!"); strings.Contains(text, absent) == ok {
			t.Errorf("want %q in\n%v", phrase, got)
		}
	}
}

func TestFind(t *testing.T) {
	two := `items: [{kind: RevenuePipeline, metadata: {name: a}}, {kind: RevenuePipeline, metadata: {name: b}}]`
	for _, c := range [][3]string{
		{pipelines, "", "found p"}, {two, "b", "found b"}, {two, "revenue/a", "found a"}, {two, "RevenuePipeline/a", "found a"},
		{two, "", "name one of the pipelines in namespace shop: revenue/a, revenue/b"}, {two, "c", "no pipeline c, only revenue/a, revenue/b"},
		{"items: []", "a", "choose another with -n"}, {forbidden, "a", "you may not"}, {"[", "a", "install Tidemark"},
	} {
		if p, err := serve(t, map[string]string{group + "revenuepipelines": c[0]}).Find(t.Context(), c[1]); err != nil {
			says(t, err, c[2])
		} else {
			says(t, "found "+p.Name, c[2])
		}
	}
}

func TestStatusShowsWhatItCan(t *testing.T) {
	const worker = `{ready: true, problems: [{reason: SinksUnavailable, message: the database is down}], tasks: [{task: 0, phase: Running, heldBy: t/0}, {task: 1, phase: %s}],
		partitions: [{topic: t, partition: 0, lag: 5000, waiting: it has a backlog}],
		totals: {counters: {records: 2000}, windows: [{start: "2026-09-24T08:00:00Z", state: ON_TIME, count: 3, amount: "-64.00"}, {start: "2026-09-24T09:00:00Z", state: EARLY, count: 1, amount: "4.00"}]}}`
	for name, c := range map[string]struct {
		pods, worker string
		want         []string
	}{
		"all of it": {twoPods, fmt.Sprintf(worker, "Running"), []string{
			"It is held by partition t/0: it has a backlog", "Records 2,000", "t/0 w-0 0 5,000 - - holds the watermark: it has a backlog", "w-0: the database is down",
			"Pod w-1 is not scheduled: no node has room", "ON_TIME 3 -64.00 " + strings.Repeat("█", barWidth) + " ", "EARLY 1 4.00 ██ ", "!pods/proxy",
		}},
		"a task that only prefetches": {twoPods, fmt.Sprintf(worker, "Prefetched"), []string{"It is held by merger, which is not running", "merger - Unreported"}},
		"a slow task":                 {twoPods, fmt.Sprintf(worker, "Running, lag: 900"), []string{"It is held by merger, which is 900 frames behind"}},
		"no way to the workers": {twoPods, forbidden, []string{
			"w-0 cannot be reached through the API server: you may not", "pods/proxy", "networkPolicy.allowFrom", "Records 1,234", "as the operator last saw it", "WatermarkLagging", "!not running",
		}},
		"nor to one that is stalled": {strings.Replace(twoPods, "ready: true", "ready: false", 1), forbidden, []string{"pods/proxy", "!does not answer the operator"}},
		"no right to pods":           {forbidden, "", []string{"RevenuePipeline shop/p: Running", "Not shown. Workers: you may not", "Records 1,234"}},
	} {
		t.Run(name, func(t *testing.T) {
			client := serve(t, map[string]string{
				group + "revenuepipelines": pipelines, pods: c.pods, pods + "/w-0:8080/proxy/status": c.worker,
				group + "savepoints": `items: [{metadata: {name: mine}, spec: {pipeline: {kind: RevenuePipeline, name: p}}}, {metadata: {name: theirs}, spec: {pipeline: {kind: RevenuePipeline, name: q}}}]`,
			})
			p, err := client.Find(t.Context(), "p")
			if err != nil {
				t.Fatal(err)
			}
			says(t, client.Status(t.Context(), p).Text(), append(c.want, "mine Requested", "!theirs")...)
		})
	}
}

func TestAwait(t *testing.T) {
	client := serve(t, map[string]string{
		group + "savepoints/done":  `status: {completedAt: "2026-09-24T10:00:00Z", url: "s3://b/done"}`,
		group + "savepoints/stuck": `status: {conditions: [{type: Ready, status: "False", message: the pipeline is suspended}, {type: Stalled, status: "True"}]}`,
	})
	if savepoint, err := client.Await(t.Context(), "done"); err != nil || savepoint.Status.URL != "s3://b/done" {
		t.Errorf("got %+v, %v", savepoint, err)
	}
	_, err := client.Await(t.Context(), "stuck")
	says(t, err, "cannot be taken", "the pipeline is suspended")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = client.Await(ended, "done")
	says(t, err, "not yet complete")
}

func TestDecisionsAreNeverHeldBack(t *testing.T) {
	for _, kind := range v1alpha1.PipelineKinds {
		text := (&Status{Kind: kind.Name, Totals: &control.Totals{CatchingUp: true}}).Text()
		if strings.Contains(text, "held back") == (kind.Name == "FraudPipeline") {
			t.Errorf("while it catches up, the status is\n%s", text)
		}
	}
}
