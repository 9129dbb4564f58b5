// Package fleet joins boxes by NATS: one hub, which sends tasks, and its workers. It knows nothing of tasks but their ids.
//
// A worker's heartbeat keeps up a session with the hub. Within a session either side can open connections to the
// other, which carry HTTP and outlast the loss of any message or NATS server. When a session ends, so do they. A worker
// gives its session up after half a lease of silence and the hub after a whole one, so the worker always knows first.
//
// JetStream holds the tasks that are for any worker. Files and output are never stored in NATS.
package fleet

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"hutch/core/api"
)

// protocol changes when two versions of Hutch could not work together.
const protocol = 1

// The stream of offers, and the consumer that all workers share.
const offerStream, offerConsumer, offerSubject = "OFFERS", "workers", "offers."

// A worker may publish only below its own subject at the hub, so that says who is speaking.
func toHub(worker, what string) string    { return "hub." + worker + "." + what }
func toWorker(worker, what string) string { return "box." + worker + "." + what }
func inboxOf(box string) string           { return "inbox." + box }

// Network is how to reach a fleet's NATS servers.
type Network struct {
	Servers     []string      `json:"servers"` // each HOST:PORT
	Certificate []byte        `json:"certificate"`
	Lease       time.Duration `json:"lease"`
}

func (n Network) beat() time.Duration { return n.Lease / 10 }

// credential is a NATS user's.
type credential struct {
	JWT  string `json:"jwt"`
	Seed string `json:"seed"`
}

// serverName is in every fleet's certificate, so that an address may change.
const serverName = "hutch-nats"

// connect returns a connection that comes back by itself. It holds nothing for later meanwhile, since every sender tries again.
func (n Network) connect(name string, c credential, options ...nats.Option) (*nats.Conn, error) {
	cert, err := x509.ParseCertificate(n.Certificate)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(cert)
	return nats.Connect("tls://"+strings.Join(n.Servers, ",tls://"), append([]nats.Option{
		nats.Name(name), nats.CustomInboxPrefix(inboxOf(name)), nats.UserJWTAndSeed(c.JWT, c.Seed),
		nats.Secure(&tls.Config{RootCAs: roots, ServerName: serverName, MinVersion: tls.VersionTLS13}),
		nats.MaxReconnects(-1), nats.ReconnectWait(n.beat() / 2), nats.ReconnectJitter(n.beat()/2, n.beat()/2), nats.ReconnectBufSize(-1), nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(n.beat()), nats.MaxPingsOutstanding(2), nats.FlusherTimeout(n.Lease / 3),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // what is lost is sent again
	}, options...)...)
}

// heartbeat is a worker's.
type heartbeat struct {
	Protocol int      `json:"protocol"`
	Box      string   `json:"box"`
	Core     string   `json:"core,omitempty"` // tells each run of its core from the others; without it, this only asks whether it may join
	Session  string   `json:"session,omitempty"`
	Load     api.Load `json:"load"`
	Guests   []string `json:"guests,omitempty"`
	Leaving  bool     `json:"leaving,omitempty"`
}

// echo answers one.
type echo struct {
	Session  string   `json:"session"`
	Unwanted []string `json:"unwanted,omitempty"`
	Problem  string   `json:"problem,omitempty"`
}

func problemOf(nc *nats.Conn) string {
	switch err := nc.LastError(); {
	case nc.IsConnected():
		return ""
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthRevoked):
		return "NATS refuses this box's credential"
	}
	return "no NATS server answers"
}
