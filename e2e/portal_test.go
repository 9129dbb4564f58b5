package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hutch/core/api"
	"hutch/e2e/rig"
	"hutch/e2e/scripted"
)

// browse runs one of the scripts that drive Chromium, and returns what it prints.
func (b *box) browse(script string, args ...string) string {
	b.t.Helper()
	path, err := filepath.Abs("browser/" + script)
	must(b.t, err)
	cmd := rig.CommandIn(b.Network, "timeout", append([]string{"5m", "node", path}, args...)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = b.dir, append(cmd.Environ(), "HUTCH_HOME="+b.Home, "TMPDIR="+newFolder(b.t), fmt.Sprint("PATIENCE_MS=", rig.Patience.Milliseconds())), time.Second
	out, err := cmd.CombinedOutput()
	if err != nil {
		b.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func TestOwnersDayInThePortal(t *testing.T) {
	t.Parallel()
	for size, listen := range map[string]string{"desktop": "127.0.0.1:0", "phone": ":0"} { // the second has TLS
		t.Run(size, func(t *testing.T) {
			b := newBox(t, "--listen", listen)
			bank := newBank(b)
			bank.addTool(b, "pay", "/plain", "--ask", "--payee", "to")
			b.browse("journey.js", size)
			equal(t, "charges", fmt.Sprint(bank.charged()), "[The hay farm]")
		})
	}
}

func TestAgentInThePortal(t *testing.T) {
	b := newBox(t)
	model := inTurn(shell("echo 1 > one"), shell("echo 2 > two"), answer{Text: "I got to **two**."})
	b.browse("agent.js", "http://127.0.0.1:"+serveWith(t, "127.0.0.1", false, model.ServeHTTP))
	must(t, b.Signal(0))
}

func TestMistakesInThePortal(t *testing.T) {
	b := newBox(t)
	newModel(b, "chat", inTurn())
	b.host(`hutch workspace create site; hutch profile set p -w site; hutch app install web; hutch app new notes
		printf '[settings.ORDER]\nchoices = ["newest", "oldest"]\n' >> notes/hutch-app.toml; hutch app install ./notes`)
	b.browse("mistakes.js")
}

func TestPasskeyAboveAnAmount(t *testing.T) {
	b := newBox(t)
	bank := newBank(b)
	bank.addTool(b, "pay", "/plain", "--ask")
	b.browse("passkey.js")
	equal(t, "charges", len(bank.charged()), 2)
}

// received is a request that a server has had.
type received struct {
	Path   string      `json:"path"`
	Header http.Header `json:"header"`
	Body   []byte      `json:"body"`
}

// receive starts a server that answers with some statuses, and then with 201.
func receive(t *testing.T, statuses ...int) (url string, got chan received) {
	got, answers := make(chan received, 100), make(chan int, len(statuses))
	for _, status := range statuses {
		answers <- status
	}
	close(answers)
	return "https://allowed.test:" + serveWith(t, "127.0.0.2", true, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- received{r.URL.Path, r.Header, body}
		w.WriteHeader(max(<-answers, http.StatusCreated))
	}), got
}

func TestWebPush(t *testing.T) {
	b := newBox(t)
	endpoint, got := receive(t)
	b.browse("push.js", endpoint+"/subscription", "http://127.0.0.1:"+serveWith(t, "127.0.0.1", false, func(w http.ResponseWriter, r *http.Request) {
		select {
		case message := <-got:
			_ = json.NewEncoder(w).Encode(message)
		case <-r.Context().Done():
		}
	}))
	b.hutch("device", "revoke", decode[[]api.Device](b, "device", "ls")[0].ID)
	equal(t, "what is left of its subscription", b.hutch("notify", "ls", "--json")+b.hutch("vault", "ls", "--json"), "[]\n[]\n")
}

func TestLargeResultsInThePortal(t *testing.T) {
	b := newBox(t)
	b.browse("large.js", b.done(rig.ManyFiles), b.done(rig.MuchOutput))
}

func TestEveryScreenOfANewBox(t *testing.T) {
	b := newBox(t)
	b.browse("screens.js", "new", "/", "/tasks", "/new", "/workspaces", "/spending", "/vault", "/providers", "/profiles", "/team", "/boxes", "/backup", "/pair", "/tasks/none")
}

const cartBefore = `package shop

import "slices"

// Total returns what a cart costs, in cents.
func Total(cart []Item, coupon Coupon) int {
	total := 0
	for _, item := range cart {
		total += item.Price
	}
	return total - coupon.Cents
}

// Has reports whether a cart holds a product.
func Has(cart []Item, sku string) bool {
	return slices.ContainsFunc(cart, func(i Item) bool { return i.SKU == sku })
}
`

func TestEveryScreenOfABusyBox(t *testing.T) {
	b := newBox(t)
	b.write("cart.go", cartBefore, "README.md", "# Shop\n\nA small shop.\n", "web/index.html", "<h1>Shop</h1>\n")
	b.hutch("workspace", "import", "shop", ".")
	b.storeKey()
	newBank(b).addTool(b, "pay", "/plain", "--payee", "to")
	port, _ := serve(t, "127.0.0.2", false)
	dear := func(a answer, out int) answer { a.Out = out; return a }
	newModel(b, "messages", func(a asked) answer {
		script := map[string][]answer{
			"Renew the shop's domain": {dear(scripted.Call("pay", "to", "Example Registrar", "amount", "14.20", "item", "shop.example, 1 year"), 600)},
			"Write the release notes": {dear(scripted.Call("ask_owner", "text", "Should the notes mention the coupon bug, or is that not public yet?"), 900)},
			"Update the dependencies": {dear(shell("echo Fetching modules; curl -s http://allowed.test:"+port+"; curl -s https://modules.example; sleep 600"), 300)},
			"Fix the failing test in the cart": {
				dear(scripted.Call("read", "path", "cart.go"), 400),
				dear(scripted.Call("edit", "path", "cart.go", "old", "item.Price\n\t}\n\treturn total - coupon.Cents", "new",
					"item.Price * item.Quantity\n\t}\n\t// A coupon never pays the customer.\n\treturn max(total-coupon.Cents, 0)"), 1200),
				dear(scripted.Call("write", "path", "CHANGELOG.md", "content", "# Changes\n\n- A cart's total counts each item's quantity.\n"), 500),
				shell("timeout 2 sha256sum /dev/zero; python3 -c 'import time; x = b\"x\" * 90_000_000; time.sleep(2)'"),
				{Text: "`Total` ignored each item's **quantity**, and a large coupon made it negative.\n\n- I fixed both in `cart.go`.\n- I added a line to the changelog."},
			},
		}[a.Turns[1].Text]
		return script[min(a.Has("result", ""), len(script)-1)]
	})
	b.hutch("profile", "set", "maintainer", "-w", "shop", "--instructions", "Keep changes small, and run the tests.", "--tool", "pay", "--budget", "20")
	b.hutch("notify", "add", "phone", "--ntfy", "http://127.0.0.2:"+port+"/hutch")
	b.hutch("agent", "--draft", "--profile", "maintainer", "Translate the checkout page")
	b.done("echo Open daily. >> README.md", "-w", "shop", "--keep")
	b.try("run", "-w", "shop", "--", "make", "release")
	fixed := b.agent("Fix the failing test in the cart", "-w", "shop", "--check", "grep -q Quantity cart.go")
	running := b.agent("Update the dependencies", append(allowing(port), "-w", "shop")...)
	b.agent("Renew the shop's domain", "--profile", "maintainer")
	payment := b.pending(1)[0]
	b.agent("Write the release notes", "-w", "shop")
	b.pending(2)
	b.hutch("wait", fixed)
	b.browse("screens.js", "busy", "/", "/approvals/"+payment.ID, "/tasks", "/tasks?q=shop", "/new", "/tasks/"+fixed, "/tasks/"+fixed+"/changes", "/tasks/"+fixed+"/changes?at=3",
		"/tasks/"+fixed+"/usage", "/tasks/"+fixed+"/output", "/tasks/"+payment.Task+"/usage", "/tasks/"+running, "/tasks/"+running+"/network", "/workspaces", "/workspaces/shop", "/workspaces/shop?path=cart.go",
		"/workspaces/shop/history", "/log", "/spending", "/vault", "/providers", "/profiles", "/profiles/maintainer", "/devices", "/settings", "/more")
}

func TestWhatATaskWritesStaysText(t *testing.T) {
	b := newBox(t)
	const hostile = `"'><script>alert(1)</script><img src=x onerror=alert(2)> ![a](https://evil.test/a.png) [b](javascript:alert(3)) <https://evil.test/> &#x202e;` + "\u202e\u200b\x1b[2J"
	name := `<img src=x onerror=alert(4)>` + "\u202e" + strings.Repeat("x", 150) + ".html"
	b.hutch("workspace", "create", "w")
	newBank(b).addTool(b, "pay", "/plain", "--ask", "--payee", "to")
	newModel(b, "chat", inTurn(scripted.Call("write", "path", name, "content", hostile), shell("ln -s '<b>' link; printf '\\377' > $(printf 'a\\377')"),
		scripted.Call("save_notes", "notes", "</textarea>"+hostile), answer{Text: hostile}))
	b.hutch("profile", "set", "p", "-w", "w")
	agent := b.agent(hostile, "--profile", "p", "--keep")
	b.hutch("wait", agent)
	input, _ := json.Marshal(map[string]string{"to": hostile, "amount": "0.01"})
	asker := b.start(`echo "$T"; hutch step "$T" -- true; curl -s -X '<b>' 'http://a.test/<b>' || true; hutch ask "$T" --choice "$T" & hutch call pay "$J"`, "-w", "w", "--tool", "pay", "-e", "T="+hostile, "-e", "J="+string(input))
	b.pending(2)
	b.browse("screens.js", "hostile", "/", "/tasks", "/log", "/tasks/"+agent, "/tasks/"+agent+"/changes", "/tasks/"+asker, "/tasks/"+asker+"/output", "/tasks/"+asker+"/network",
		"/tasks/"+asker+"/changes?at=1", "/workspaces/w", "/workspaces/w?path="+url.QueryEscape(name), "/workspaces/w?path=link", "/profiles/p")

	for _, path := range []string{"/v1/workspaces/w/file?path=" + url.QueryEscape(name), "/v1/tasks/" + agent + "/diff", "/tasks/" + asker + "/output.txt"} {
		reply := b.device(api.Viewer).do("GET "+path, "")
		equal(t, path, fmt.Sprint(reply.status, reply.header["Content-Disposition"], reply.header["X-Content-Type-Options"]), "200 [attachment] [nosniff]")
	}
}
