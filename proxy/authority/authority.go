// Package authority is the box's certificate authority. Only tasks trust it, and
// only the proxy can reach them, so its key is of no use anywhere else.
package authority

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"sync"
	"time"

	"hutch/internal/selfsigned"
)

const (
	leafLife = 30 * 24 * time.Hour
	// slack covers a clock that is set back.
	slack = 48 * time.Hour
	// maxLeaves bounds the cache. Making one again takes under a millisecond.
	maxLeaves = 1024
)

// Authority signs certificates for the hosts whose TLS the proxy opens.
type Authority struct {
	root    tls.Certificate
	leafKey *ecdsa.PrivateKey

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// Open reads the authority in a PEM file, or makes one there for the box.
func Open(path, box string) (*Authority, error) {
	root, err := selfsigned.Open(path, &x509.Certificate{
		Subject: pkix.Name{CommonName: "Hutch box " + box}, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign, IsCA: true, MaxPathLenZero: true,
	})
	if err != nil {
		return nil, err
	}
	a := &Authority{root: root, leaves: map[string]*tls.Certificate{}}
	a.leafKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return a, err
}

// Root returns the certificate that tasks trust.
func (a *Authority) Root() *x509.Certificate { return a.root.Leaf }

// For returns a certificate for a name or an address.
func (a *Authority) For(host string) (*tls.Certificate, error) {
	now := time.Now()
	a.mu.Lock()
	cert := a.leaves[host]
	a.mu.Unlock()
	if cert != nil && now.After(cert.Leaf.NotBefore) && now.Add(slack).Before(cert.Leaf.NotAfter) {
		return cert, nil
	}
	template := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"Hutch"}}, NotBefore: now.Add(-slack), NotAfter: now.Add(leafLife),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.root.Leaf, a.leafKey.Public(), a.root.PrivateKey)
	if err != nil {
		return nil, err
	}
	cert = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}
	if cert.Leaf, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.leaves) >= maxLeaves {
		clear(a.leaves)
	}
	a.leaves[host] = cert
	return cert, nil
}
