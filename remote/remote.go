// Package remote is the command line's way to a box on another machine.
//
// It remembers the box's last checkpoint, and refuses a box whose log has done anything but grow since.
package remote

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"hutch/client"
	"hutch/core/api"
	"hutch/core/seal"
	"hutch/internal/durable"
	"hutch/internal/show"
)

const format = 1

// login is what is stored.
type login struct {
	Format      int            `json:"hutch_login"`
	URL         string         `json:"url"`
	Credential  string         `json:"credential"`
	Fingerprint string         `json:"fingerprint,omitempty"` // without one, the system's roots decide
	Checkpoint  api.Checkpoint `json:"checkpoint"`
}

// Box implements client.Remote.
type Box struct {
	login
	path      string
	transport *http.Transport

	mu      sync.Mutex
	checked bool
}

// Open reads a stored login.
func Open(path string) (client.Remote, error) {
	b := &Box{path: path}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(data, &b.login) != nil || b.Format != format {
		return nil, fmt.Errorf("%s is not a login that this hutch reads; delete it, and use hutch login again", show.Name(path))
	}
	b.connect(func(conn tls.ConnectionState, host string) error {
		if b.Fingerprint == "" {
			return trusted(conn, host)
		}
		return pinned(conn, b.Fingerprint)
	})
	return b, nil
}

var errCertificate = errors.New("its certificate is not the box's")

func pinned(conn tls.ConnectionState, want string) error {
	if got := fmt.Sprintf("%x", sha256.Sum256(conn.PeerCertificates[0].Raw)); got != want {
		return fmt.Errorf("%w: its fingerprint is %s. If the box has a new one, pair again with the whole link of hutch pair", errCertificate, got)
	}
	return nil
}

func trusted(conn tls.ConnectionState, host string) error {
	options := x509.VerifyOptions{DNSName: host, Intermediates: x509.NewCertPool()}
	for _, cert := range conn.PeerCertificates[1:] {
		options.Intermediates.AddCert(cert)
	}
	if _, err := conn.PeerCertificates[0].Verify(options); err != nil {
		return fmt.Errorf("%w, as far as this machine can tell (%w); use the whole link of hutch pair, in quotes", errCertificate, err)
	}
	return nil
}

func (b *Box) connect(verify func(conn tls.ConnectionState, host string) error) {
	u, _ := url.Parse(b.URL) // Login has read it
	b.transport = &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext, TLSHandshakeTimeout: 10 * time.Second,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(conn tls.ConnectionState) error { return verify(conn, u.Hostname()) }},
	}
}

// Login pairs with the box of a link, and stores that at path.
func Login(path, link string) (client.Remote, error) {
	u, err := url.Parse(strings.TrimSpace(link))
	if err != nil || u.Host == "" || !strings.Contains(u.Fragment, "code=") {
		return nil, errors.New("give the whole link that hutch pair --role owner prints on the box, in quotes")
	}
	if addr, _ := netip.ParseAddr(u.Hostname()); u.Scheme != "https" && !addr.IsLoopback() && u.Hostname() != "localhost" { // a name is no loopback address
		return nil, errors.New("a box on another machine is reached only by https")
	}
	given, _ := url.ParseQuery(u.Fragment) // the box refuses what is left of a damaged code
	b := &Box{path: path, Format: format, URL: u.Scheme + "://" + u.Host, Fingerprint: given.Get("sha256"), checked: true}
	earlier, _ := Open(path) // most have none
	b.connect(func(conn tls.ConnectionState, host string) error {
		if b.Fingerprint == "" {
			return trusted(conn, host)
		}
		err := pinned(conn, b.Fingerprint)
		if err != nil && b.Credential == "" && trusted(conn, host) == nil { // a reverse proxy is in front of it
			b.Fingerprint, err = "", nil
		}
		return err
	})
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	name, _ := os.Hostname() // the box has a name for one that has none
	paired, err := (client.Client{Remote: b}).Call[api.Paired](client.Post, "/pair", api.Pairing{Code: given.Get("code"), Name: "hutch on " + name[:min(len(name), 50)]})
	if b.Credential, b.checked = paired.Credential, false; err != nil {
		return nil, err
	}
	if earlier, had := earlier.(*Box); had {
		if err := earlier.checkOnce(); err != nil {
			log.Printf("of your earlier login: %v", err)
		}
		if _, err := (client.Client{Remote: earlier}).Call[api.Device](client.Delete, "/device", nil); err != nil {
			log.Printf("your earlier login to %s could not be revoked; do that there, with hutch device revoke", earlier)
		}
	}
	return b, b.save()
}

func (b *Box) save() error {
	data, _ := json.MarshalIndent(b.login, "", "  ") // it is plain data
	return durable.WriteFile(b.path, append(data, '\n'))
}

func (b *Box) String() string { return b.URL }

// halts matches the requests that must work on any box, even one whose disk is too full for a checkpoint.
var halts = regexp.MustCompile(`^(POST .*/(stop|pause|deny)|DELETE /v1/device(s/.*)?)$`)

// Do implements client.Remote.
func (b *Box) Do(method, path, contentType string, body io.Reader) (int, io.ReadCloser, error) {
	if !halts.MatchString(method + " " + path) {
		if err := b.checkOnce(); err != nil {
			return 0, nil, err
		}
	}
	return b.do(method, path, contentType, body)
}

func (b *Box) do(method, path, contentType string, body io.Reader) (int, io.ReadCloser, error) {
	r, err := http.NewRequest(method, b.URL+path, body)
	if err != nil {
		return 0, nil, err
	}
	r.Header = http.Header{"Authorization": {"Bearer " + b.Credential}, "Content-Type": {contentType}}
	reply, err := b.transport.RoundTrip(r)
	switch {
	case errors.Is(err, errCertificate):
		return 0, nil, fmt.Errorf("%s: %w", b.URL, err)
	case err == nil && reply.StatusCode == http.StatusBadGateway: // a reverse proxy's word for it
		err = errors.Join(errors.New(reply.Status), reply.Body.Close())
	case err == nil:
		return reply.StatusCode, reply.Body, nil
	}
	return 0, nil, fmt.Errorf("%w at %s, or cannot be reached (%w); hutch logout goes back to this machine's box", client.ErrDown, b.URL, err)
}

func (b *Box) checkOnce() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.checked {
		return nil
	}
	status, body, err := b.do(client.Get, fmt.Sprint("/v1/log/checkpoint?since=", b.Checkpoint.Events), "", nil)
	if err != nil {
		return err
	}
	defer body.Close()
	var now api.Checkpoint
	if status == http.StatusUnauthorized {
		return client.Problem(status, body)
	}
	if json.NewDecoder(body).Decode(&now) != nil || status != http.StatusOK {
		return fmt.Errorf("the box gives no checkpoint (status %d), so its history cannot be checked; only stop, pause, deny and logout work until it does", status)
	}
	if b.Checkpoint.Note != "" {
		if err := seal.CheckGrowth(b.Checkpoint, now); err != nil {
			return fmt.Errorf("the box's history has been rewritten or rolled back: %w. The checkpoint that shows it is in %s; if you restored the box, use hutch login again", err, show.Name(b.path))
		}
	}
	if b.checked, now.Proof = true, nil; now.Note == b.Checkpoint.Note {
		return nil
	}
	b.Checkpoint = now
	return b.save()
}
