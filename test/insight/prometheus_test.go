//go:build servers

package insight

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
)

// prometheus scrapes a pipeline's workers and the operator, with the labels that a PodMonitor would add.
type prometheus struct {
	addr      string
	began     time.Time
	variables *strings.Replacer
}

func startPrometheus(t *testing.T, p *rig.Pipeline, operator string) *prometheus {
	addr, err := servers.FreeAddr("")
	must(t, err)
	config := "global: {scrape_interval: 1s}\nscrape_configs:\n- job_name: workers\n  static_configs:\n"
	for _, w := range p.Workers {
		config += fmt.Sprintf("  - {targets: [%q], labels: {namespace: %s, pod: %s}}\n", w.Addr, p.Config.Namespace, w.Name)
	}
	config += fmt.Sprintf("- {job_name: operator, honor_labels: true, static_configs: [{targets: [%q], labels: {namespace: tidemark-system}}]}\n", operator)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600))
	servers.NewProcess(t, servers.Command{Name: "prometheus", Path: "prometheus", Dir: dir, Args: []string{
		"--config.file=config.yaml", "--storage.tsdb.path=data", "--web.listen-address=" + addr,
	}})
	return &prometheus{addr, time.Now(), strings.NewReplacer("$namespace", p.Config.Namespace, "$pipeline", p.Config.Name, "$__rate_interval", "1m")}
}

// values returns all that a query has given since the start, series by series, but for what is not a number.
func (p *prometheus) values(query string) (values []string, err error) {
	response, err := http.PostForm("http://"+p.addr+"/api/v1/query_range", url.Values{
		"query": {p.variables.Replace(query)}, "start": {fmt.Sprint(p.began.Unix())}, "end": {fmt.Sprint(time.Now().Unix())}, "step": {"1"},
	})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			Result []struct{ Values [][2]any }
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error != "" {
		return nil, errors.Join(err, errors.New(answer.Error))
	}
	for _, series := range answer.Data.Result {
		for _, point := range series.Values {
			values = append(values, fmt.Sprint(point[1]))
		}
	}
	return slices.DeleteFunc(values, func(v string) bool { return v == "NaN" }), nil
}

// has fails unless a query has had data.
func (p *prometheus) has(query string) error {
	values, err := p.values(query)
	if err == nil && len(values) == 0 {
		err = errors.New("no data")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", query, err)
	}
	return nil
}
