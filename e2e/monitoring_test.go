package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"hutch/core/api"
)

func TestPrometheusScrapesTheBox(t *testing.T) {
	b := newBox(t)
	token := b.token("diagnostics")
	b.hutch("budget", "--daily", "7.50")
	b.try(script(`curl -s other.test; exit 1`)...)
	b.start(`hutch ask on`)
	b.pending(1)
	b.write("metrics", token.expect(http.StatusOK, "GET /metrics", ""), "token", token.Credential+"\n", "prometheus.yml", fmt.Sprintf(`
scrape_configs:
  - job_name: hutch
    scrape_interval: 1s
    authorization: {credentials_file: token}
    static_configs: [{targets: [%q]}]`, strings.TrimPrefix(token.url, "http://")))
	b.host(`promtool check metrics < metrics`)
	const at = "127.0.0.8:9090"
	prometheus := exec.Command("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+at)
	prometheus.Dir = b.dir
	must(t, prometheus.Start())
	defer func() { _, _ = prometheus.Process.Kill(), prometheus.Wait() }()
	for query, want := range map[string]string{
		`hutch_tasks_ended_total{state="failed"}`: "1", `hutch_connections_total{verdict="refused"}`: "1", "hutch_approvals_pending": "1",
		"hutch_tasks_running": "1", "hutch_task_start_seconds_count": "2", "hutch_healthy": "1", "hutch_daily_budget_dollars": "7.5",
	} {
		b.waitFor(query+" to be "+want, func() bool {
			return strings.Contains(b.host(`promtool query instant "$1" "$2" || true`, "http://"+at, query), "=> "+want+" @")
		})
	}
}

func TestDiagnosticsHaveNoContent(t *testing.T) {
	b := newBox(t)
	b.expectErrors()
	const private = "turnip"
	b = b.in(b.dir + "/" + private + b.host(`mkdir `+private))
	b.write(private, private)
	equal(t, "storing a key", b.feed(private+"-0123456789abcdef", "vault", "set", private, "--host", private+".test").status, 0)
	b.hutch("workspace", "create", private)
	b.hutch("team", "add", private+"@example.com")
	newBank(b).addTool(b, private, "/"+private)
	owner, token := b.device(api.Owner, "--name", private), b.token("diagnostics")
	owner.expect(http.StatusOK, "POST /v1/tasks", `{"workspace": "turnip", "command": ["turnip"]}`)
	b.start(`echo turnip | tee turnips; curl -s turnip.test; hutch ask turnip`, "--secret", private, "--tool", private, "-e", "turnips=turnip")
	b.pending(1)
	b.hutch("app", "install", b.writePuppet(private+"s", ""))
	b.host(`echo turnip > "$HUTCH_HOME/vault/secrets.age"`) // so that the core has something to complain of
	b.crash()
	token.url = b.stranger().url
	b.hutch("support", "../bundle.zip")
	bundle := b.host(`unzip -p ../bundle.zip`)
	contains(t, bundle, "tasks cannot have secrets", `"vault_opens": false`, "approval.opened", "hutch_healthy 0", "goroutine profile")
	for _, path := range []string{"/metrics", "/v1/status", "/v1/doctor"} {
		bundle += token.expect(http.StatusOK, "GET "+path, "")
	}
	equal(t, "what they have of its content", fmt.Sprint(regexp.MustCompile(`.*`+private+`.*`).FindAllString(bundle, -1)), "[]")

	health := b.stranger().do("GET /health", "")
	equal(t, "its health", fmt.Sprint(health.status, " ", health.text, health.header.Get("Server")), "200 ok\n")
	b.host(`cd "$HUTCH_HOME"; cp log.jsonl copy; mv copy log.jsonl`)
	b.refuses("cannot be written", "workspace", "create", "more")
	health = b.stranger().do("GET /health", "")
	equal(t, "its health without a log", fmt.Sprint(health.status, " ", health.text), "503 failing\n")
	must(t, b.Signal(syscall.SIGKILL))
}
