package fleet

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/selfsigned"
	"hutch/internal/show"
)

// Keys are a hub's: those of NATS's operator and its two accounts, and of its servers' certificate.
type Keys struct {
	Format int `json:"hutch_fleet"`
	Network
	Operator, System, Account string // seeds
	PEM                       []byte // the certificate, with its key
}

// Ticket is all that a worker needs to join.
type Ticket struct {
	Format int `json:"hutch_ticket"`
	Network
	Hub, Name, Worker string
	Credential        credential
}

const format = 1

// Pack returns keys or a ticket as one word.
func Pack[T Keys | Ticket](value T) string {
	data, _ := json.Marshal(value) // it is plain data
	return base64.RawURLEncoding.EncodeToString(data)
}

func unpack(text string, value any) error {
	text = strings.Trim(strings.Join(strings.Fields(strings.TrimPrefix(text, "\ufeff")), ""), `"'`) // as it may be pasted or mailed
	data, err := base64.RawURLEncoding.DecodeString(text)
	return cmp.Or(err, json.Unmarshal(data, value))
}

// ReadKeys reads what Pack has made of keys.
func ReadKeys(text string) (k Keys, _ error) {
	if unpack(text, &k) != nil || k.Format != format {
		return k, errors.New("the fleet's keys are missing from the vault, or are of a later Hutch")
	}
	return k, nil
}

// ReadTicket reads what Pack has made of a ticket.
func ReadTicket(text string) (t Ticket, _ error) {
	if unpack(text, &t) != nil || t.Format != format || len(t.Servers) == 0 || t.Lease < limits.ShortestLease || t.Worker == "" {
		return t, fault.Invalid.Errorf("that is not a whole ticket; give all that hutch box invite has printed on the hub")
	}
	return t, nil
}

// NewKeys makes a fleet whose NATS servers are at some addresses.
func NewKeys(typed []string, lease time.Duration) (k Keys, err error) {
	k = Keys{Format: format, Lease: lease}
	cert := &x509.Certificate{
		Subject: pkix.Name{CommonName: serverName}, DNSNames: []string{serverName},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if k.Servers, err = NormalServers(typed); err != nil {
		return k, err
	}
	for _, server := range k.Servers {
		if host, _, _ := net.SplitHostPort(server); net.ParseIP(host) != nil {
			cert.IPAddresses = append(cert.IPAddresses, net.ParseIP(host))
		} else {
			cert.DNSNames = append(cert.DNSNames, host)
		}
	}
	if k.PEM, err = selfsigned.New(cert); err != nil {
		return k, err
	}
	block, _ := pem.Decode(k.PEM)
	k.Certificate = block.Bytes
	k.Operator, k.System, k.Account = newSeed(nkeys.PrefixByteOperator), newSeed(nkeys.PrefixByteAccount), newSeed(nkeys.PrefixByteAccount)
	return k, nil
}

const (
	usualPort = 4222
	// routeOffset is how far above its port a server listens for the others.
	routeOffset = 2000
)

var hostName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)

// NormalServers gives each address its port.
func NormalServers(typed []string) (servers []string, _ error) {
	for _, text := range typed {
		text = strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "nats://"), "tls://")
		host, port, err := net.SplitHostPort(text)
		if err != nil {
			host, port = text, strconv.Itoa(usualPort)
		}
		server := net.JoinHostPort(host, port)
		if n, _ := strconv.Atoi(port); n < 1 || n+routeOffset > math.MaxUint16 || net.ParseIP(host) == nil && !hostName.MatchString(host) || slices.Contains(servers, server) {
			return nil, fault.Invalid.Errorf("%.100s is not a further server's address; write HOST or HOST:PORT, as every box can reach it", show.Name(text))
		}
		servers = append(servers, server)
	}
	if n := len(servers); n != 1 && n != 3 && n != 5 {
		return nil, fault.Invalid.Errorf("name one NATS server, or three or five, so that most are left when one fails")
	}
	return servers, nil
}

// The library's calls fail only for a seed that it has not made, which ReadKeys's format rules out.

func newSeed(kind nkeys.PrefixByte) string {
	pair, _ := nkeys.CreatePair(kind, nkeys.AlgEd25519)
	seed, _ := pair.Seed()
	return string(seed)
}

func public(seed string) (key string) {
	if pair, err := nkeys.FromSeed([]byte(seed)); err == nil {
		key, _ = pair.PublicKey()
	}
	return key
}

func sign(claims jwt.Claims, seed string) (string, error) {
	pair, err := nkeys.FromSeed([]byte(seed))
	if err != nil {
		return "", err
	}
	return claims.Encode(pair)
}

func newUser(account, name string, may jwt.Permissions) (c credential, err error) {
	c.Seed = newSeed(nkeys.PrefixByteUser)
	claims := jwt.NewUserClaims(public(c.Seed))
	claims.Name, claims.Permissions = name, may
	c.JWT, err = sign(claims, account)
	return c, err
}

// Invite returns a worker's ticket, and the key by which that is revoked. NATS lets it speak only as itself, and hear only what is for it.
func (k Keys) Invite(hub, name, worker string) (t Ticket, key string, err error) {
	t = Ticket{Format: format, Network: k.Network, Hub: hub, Name: name, Worker: worker}
	shared := offerStream + "." + offerConsumer
	t.Credential, err = newUser(k.Account, name, jwt.Permissions{
		Pub:  jwt.Permission{Allow: []string{toHub(worker, "*"), "$JS.API.CONSUMER.INFO." + shared, "$JS.API.CONSUMER.MSG.NEXT." + shared, "$JS.ACK." + shared + ".>"}},
		Sub:  jwt.Permission{Allow: []string{toWorker(worker, "*"), inboxOf(worker) + ".>"}},
		Resp: &jwt.ResponsePermission{MaxMsgs: 1, Expires: k.Lease},
	})
	return t, public(t.Credential.Seed), err
}

// account returns the JWT of the boxes' account, which refuses some keys.
func (k Keys) account(revoked []string) (string, error) {
	claims := jwt.NewAccountClaims(public(k.Account))
	claims.Name, claims.Limits.JetStreamLimits = "hutch", jwt.JetStreamLimits{MemoryStorage: -1, DiskStorage: -1, Streams: -1, Consumer: -1}
	for _, key := range revoked {
		claims.RevokeAt(key, time.Now().AddDate(100, 0, 0)) // whatever the clock said when it was made
	}
	return sign(claims, k.Operator)
}
