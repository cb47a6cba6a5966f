package insight

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const (
	chart         = "../../charts/tidemark"
	alertsFile    = chart + "/files/monitoring/alerts.yaml"
	dashboardFile = chart + "/files/monitoring/dashboard.json"
	alertTests    = "testdata/alerts_test.yaml"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

type alert struct {
	Alert, Expr string
	Annotations map[string]string
}

type ruleFile struct {
	Groups []struct {
		Name  string
		Rules []alert
	}
}

func (f ruleFile) alerts() (alerts []alert) {
	for _, group := range f.Groups {
		alerts = append(alerts, group.Rules...)
	}
	return alerts
}

func rules(t *testing.T) (file ruleFile) {
	must(t, yaml.Unmarshal([]byte(read(t, alertsFile)), &file))
	return file
}

type panel struct {
	Title   string
	Targets []struct{ Expr string }
}

func panels(t *testing.T) []panel {
	var dashboard struct{ Panels []panel }
	must(t, json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard))
	return dashboard.Panels
}

var metricName = regexp.MustCompile(`tidemark_\w+`)

func TestEveryAlertHasARunbookEntryAndATest(t *testing.T) {
	var names, entries []string
	for _, a := range rules(t).alerts() {
		if names = append(names, a.Alert); a.Annotations["runbook_url"] != "docs/runbook.md#"+strings.ToLower(a.Alert) {
			t.Errorf("%s links to %q", a.Alert, a.Annotations["runbook_url"])
		}
		if !strings.Contains(read(t, alertTests), "- alertname: "+a.Alert+"\n") {
			t.Errorf("%s never fires in %s", a.Alert, alertTests)
		}
	}
	for _, heading := range regexp.MustCompile(`(?m)^### (Tidemark\w+)\n\n[^#\n]`).FindAllStringSubmatch(read(t, "../../docs/runbook.md"), -1) {
		entries = append(entries, heading[1])
	}
	if len(names) == 0 || !slices.Equal(names, entries) {
		t.Errorf("the alerts are %v, but the runbook has %v", names, entries)
	}
}

func TestTheRunbookExplainsEveryReasonToStall(t *testing.T) {
	reasons := regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(read(t, "../../runtime/fault/fault.go"), -1)
	if len(reasons) == 0 {
		t.Fatal("found no reason")
	}
	for _, reason := range reasons {
		if !strings.Contains(read(t, "../../docs/runbook.md"), "`"+reason[1]+"`") {
			t.Errorf("the runbook lacks %s", reason[1])
		}
	}
}

func TestTheDashboardKeepsToOnePipeline(t *testing.T) {
	selected := regexp.MustCompile(`tidemark_\w+\{namespace="\$namespace", pipeline="\$pipeline"`)
	for _, p := range panels(t) {
		for _, target := range p.Targets {
			if n := len(selected.FindAllString(target.Expr, -1)); n == 0 || n != len(metricName.FindAllString(target.Expr, -1)) {
				t.Errorf("%s: %s", p.Title, target.Expr)
			}
		}
	}
}
