package e2e

import (
	"bufio"
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"golang.org/x/crypto/ssh"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	grpcstatus "google.golang.org/grpc/status"
)

// asClient, as the first argument, makes this program a client inside a task.
const asClient = "as-client"

func goClient(kind, address string) error {
	ctx, bearer := context.Background(), "Bearer "+os.Getenv("TOKEN")
	switch kind {
	case "mcp":
		return mcpClient(address)
	case "http":
		req, _ := http.NewRequest(http.MethodGet, "https://"+address+"/who", nil)
		req.Header.Set("Authorization", bearer)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		_, err = io.Copy(os.Stdout, resp.Body)
		return err
	case "websocket":
		options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {bearer}}, CompressionMode: websocket.CompressionContextTakeover}
		conn, _, err := websocket.Dial(ctx, "wss://"+address+"/ws", options) //nolint:bodyclose // the library does
		if err != nil {
			return err
		}
		_, message, err := conn.Read(ctx)
		fmt.Print(string(message))
		return err
	}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(credentials.NewTLS(nil)))
	if err != nil {
		return err
	}
	ctx, client := metadata.AppendToOutgoingContext(ctx, "authorization", bearer), health.NewHealthClient(conn)
	var trailer metadata.MD
	if _, err := client.Check(ctx, &health.HealthCheckRequest{}, grpc.Trailer(&trailer)); err != nil {
		return err
	}
	if _, err := client.Check(ctx, &health.HealthCheckRequest{Service: "none"}); grpcstatus.Code(err) != codes.NotFound {
		return fmt.Errorf("a status with no message became: %w", err)
	}
	stream, err := client.Watch(ctx, &health.HealthCheckRequest{})
	if err == nil {
		_, err = stream.Recv() // while the stream stays open
	}
	fmt.Println(trailer.Get("who")[0])
	return err
}

// who says whether a credential is the key, and echoes it.
func who(credential string) string {
	return fmt.Sprintf("%t %s", credential == "Bearer "+key, credential)
}

type healthServer struct {
	health.UnimplementedHealthServer
}

func (healthServer) Check(ctx context.Context, req *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	if req.GetService() != "" {
		return nil, grpcstatus.Error(codes.NotFound, "no such service")
	}
	return &health.HealthCheckResponse{}, grpc.SetTrailer(ctx, metadata.Pairs("who", who(metadata.ValueFromIncomingContext(ctx, "authorization")[0])))
}

func (healthServer) Watch(_ *health.HealthCheckRequest, stream health.Health_WatchServer) error {
	err := stream.Send(&health.HealthCheckResponse{Status: health.HealthCheckResponse_SERVING})
	<-stream.Context().Done()
	return err
}

// forge is a host of a git repository and a package. Below /private it wants the key.
func forge(dir string) http.HandlerFunc {
	git, _ := exec.LookPath("git") // the clone says so if there is none
	return func(w http.ResponseWriter, r *http.Request) {
		credential := r.Header.Get("Authorization")
		_, password, _ := r.BasicAuth()
		area, path, _ := strings.Cut(r.URL.Path[1:], "/")
		switch {
		case area == "who":
			fmt.Fprintln(w, who(credential))
		case area == "ws":
			if conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover, CompressionThreshold: 1}); err == nil {
				_ = conn.Write(r.Context(), websocket.MessageText, []byte(who(credential)+"\n")) // the client shows a failure
				_ = conn.Close(websocket.StatusNormalClosure, "")
			}
		case area == "private" && password != key && credential != "Bearer "+key:
			w.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
			w.WriteHeader(http.StatusUnauthorized)
		case path == "@my/thing":
			fmt.Fprintf(w, `{"name":"@my/thing","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"@my/thing","version":"1.0.0","dist":{"tarball":"https://%s/%s/thing.tgz"}}}}`, r.Host, area)
		case path == "thing.tgz":
			http.ServeFile(w, r, filepath.Join(dir, path))
		default:
			(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Root: "/" + area, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}}).ServeHTTP(w, r)
		}
	}
}

func newForge(b *box) (dir, port string) {
	files := b.in(newFolder(b.t))
	files.write("package/package.json", `{"name":"@my/thing","version":"1.0.0"}`, "package/index.js", "console.log('installed')",
		"package/Cargo.toml", "[package]\nname='thing'\nversion='1.0.0'\n", "package/src/lib.rs", "")
	files.host(`tar czf thing.tgz package; cd package; git init -q; git add .; git -c user.name=a -c user.email=a@a.test commit -qm first; git clone -q --bare . ../thing.git`)
	return files.dir, serveWith(b.t, "127.0.0.2", true, forge(files.dir))
}

// toolFlags let a task run the programs that are on the tests' PATH, wherever they are.
func toolFlags(b *box) []string {
	home, _ := os.UserHomeDir()
	roots := strings.Fields(b.host(`HOME=$1 rustc --print sysroot; dirname "$(dirname "$(readlink -f "$(command -v node)")")"`, home))
	flags := append(clientFlags(b.t), "--env", "PATH="+strings.Join(roots, "/bin:")+"/bin:/usr/bin:/bin")
	for _, root := range roots {
		if !strings.HasPrefix(root, "/usr") {
			flags = append(flags, "--read", root)
		}
	}
	return flags
}

func TestRealClientsWithAndWithoutAKey(t *testing.T) {
	b := newBox(t)
	b.storeKey()
	_, web := newForge(b)
	rpc, rpcListener := grpc.NewServer(grpc.Creds(credentials.NewTLS(outsideTLS()))), listen(t, "tcp", "127.0.0.2:0")
	health.RegisterHealthServer(rpc, healthServer{})
	go rpc.Serve(rpcListener) //nolint:errcheck // until the test ends
	t.Cleanup(rpc.Stop)
	b.write("Who.java", `public class Who { public static void main(String[] a) throws Exception {
		var c = new java.net.URL(a[0]).openConnection();
		c.setRequestProperty("Authorization", "Bearer " + System.getenv("TOKEN"));
		c.getInputStream().transferTo(System.out); } }`)
	b.host(`javac -J-XX:TieredStopAtLevel=1 Who.java`)
	flags := append(toolFlags(b), append(allowing(web, port(rpcListener)), "--env", "AT=allowed.test:"+web, "--env", "RPC=allowed.test:"+port(rpcListener))...)

	for name, c := range map[string]struct{ script, prints string }{
		"curl":          {script: `curl -sS -H "Authorization: Bearer $TOKEN" https://$AT/who`},
		"curl, direct":  {script: `curl -sS --noproxy '*' --http1.1 --compressed -H "Authorization: Bearer $TOKEN" https://$AT/who`},
		"Node's fetch":  {script: `node -e 'fetch("https://" + process.env.AT + "/who", {headers: {authorization: "Bearer " + process.env.TOKEN}}).then(r => r.text()).then(t => process.stdout.write(t))'`},
		"Java":          {script: `java -XX:TieredStopAtLevel=1 Who https://$AT/who`},
		"Go":            {script: `$CLIENT as-client http $AT`},
		"Go, WebSocket": {script: `$CLIENT as-client websocket $AT`},
		"gRPC":          {script: `$CLIENT as-client grpc $RPC`},
		"gRPC, direct":  {script: `HTTPS_PROXY= https_proxy= $CLIENT as-client grpc $RPC`},
		"strict Python": {script: `/usr/bin/python3 -c 'import os, ssl, urllib.request as u
c = ssl.create_default_context(); c.verify_flags |= ssl.VERIFY_X509_STRICT
r = u.Request("https://%s/who" % os.environ["AT"], headers={"Authorization": "Bearer " + os.environ["TOKEN"]})
print(u.urlopen(r, context=c).read().decode(), end="")'`},
		"git": {`git clone -q "https://me:$TOKEN@$AT/$AREA/thing.git" ~/c; git -C ~/c log --format=%s`, "first\n"},
		"npm": {`cd; echo "//$AT/$AREA/:_authToken=$TOKEN" > .npmrc
			npm install --silent --no-audit --no-update-notifier --registry https://$AT/$AREA/ @my/thing; node -e 'require("@my/thing")'`, "installed\n"},
		"cargo": {`cd; mkdir src; touch src/lib.rs; git config --global credential.helper '!f() { echo username=me; echo password=$TOKEN; }; f'
			need() { printf '[package]\nname="a"\nversion="1.0.0"\n[dependencies]\nthing={git="https://%s/%s/thing.git"}' $AT $1 > Cargo.toml; }
			need by-its-own-tls; CARGO_NET_GIT_FETCH_WITH_CLI=false cargo fetch -q; need $AREA; cargo fetch -q; grep -c '"thing"' Cargo.lock`, "2\n"},
	} {
		for _, keyed := range []bool{false, true} {
			with, want := []string{"--env", "TOKEN=none", "--env", "AREA=public"}, "false Bearer none\n"
			if keyed {
				with = []string{"--secret", "TOKEN", "--env", "AREA=private"}
			}
			r := b.try(script(c.script, append(with, flags...)...)...)
			if keyed {
				want = "true Bearer " + b.task("last").Secrets["TOKEN"] + "\n"
			}
			if r.status != 0 || r.stdout != cmp.Or(c.prints, want) {
				t.Errorf("%s, with a key: %t, exited with %d:\n%s%s", name, keyed, r.status, r.stdout, r.stderr)
			}
		}
	}
	b.hutch("workspace", "import", "thing", "https://allowed.test:"+web+"/private/thing.git", "--secret", "TOKEN", "--allow", "lan:allowed.test:"+web)
	equal(t, "the import", b.sh("git log --format=%s", "-w", "thing"), "first\n")
}

// serveGitOverSSH answers every command as git-upload-pack would.
func serveGitOverSSH(t *testing.T, repository string) string {
	_, private, _ := ed25519.GenerateKey(nil)
	signer, err := ssh.NewSignerFromKey(private)
	must(t, err)
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(signer)
	return serveRaw(t, func(c net.Conn) {
		_, channels, global, err := ssh.NewServerConn(c, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(global)
		for offered := range channels {
			channel, requests, _ := offered.Accept() // the client shows each failure
			for req := range requests {
				if _ = req.Reply(true, nil); req.Type == "exec" {
					git := exec.Command("git", "upload-pack", repository)
					git.Stdin, git.Stdout = channel, channel
					_ = git.Run()
					_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
					channel.Close()
				}
			}
		}
	})
}

// servePostgres lets anyone in, and answers one query.
func servePostgres(t *testing.T) string {
	message := func(kind byte, body string) string {
		return string(binary.BigEndian.AppendUint32([]byte{kind}, uint32(4+len(body)))) + body
	}
	return serveRaw(t, func(c net.Conn) {
		in := bufio.NewReader(c)
		for _, answer := range []string{"N", message('R', "\x00\x00\x00\x00") + message('Z', "I"), message('C', "REACHED\x00") + message('Z', "I"), ""} {
			_, _ = in.Read(make([]byte, 4096)) // each of its messages comes in one piece
			fmt.Fprint(c, answer)
		}
	})
}

func TestOtherProtocolsReachAHostWithOrWithoutAKey(t *testing.T) {
	b := newBox(t)
	b.storeKey()
	dir, _ := newForge(b)
	git, db := serveGitOverSSH(t, dir+"/thing.git"), servePostgres(t)
	for _, with := range [][]string{nil, {"--secret", "TOKEN"}} {
		equal(t, "its output", b.sh(fmt.Sprintf(`
			GIT_SSH_COMMAND='ssh -o StrictHostKeyChecking=no' git clone -q ssh://git@allowed.test:%s/thing.git ~/c; git -C ~/c log --format=%%s
			psql -h allowed.test -p %s -c 'reach'`, git, db), append(allowing(git, db), with...)...), "first\nREACHED\n")
	}
}
