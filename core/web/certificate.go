package web

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"hutch/internal/selfsigned"
)

// secure returns the site's TLS: by ACME, with the owner's certificate, or with the box's own.
func (s *Site) secure(c Config, home string, addr netip.Addr) (*tls.Config, error) {
	config := &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	switch {
	case c.ACME:
		m := &autocert.Manager{
			Prompt: autocert.AcceptTOS, Cache: autocert.DirCache(filepath.Join(home, "acme")),
			HostPolicy: autocert.HostWhitelist(s.names[len(s.names)-1]), Client: &acme.Client{DirectoryURL: c.ACMEDirectory},
		}
		config = m.TLSConfig()
		config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			cert, err := m.GetCertificate(hello)
			if err != nil && hello.ServerName == s.names[len(s.names)-1] {
				slog.Warn("the portal has no certificate yet", "err", err)
			}
			return cert, err
		}
		return config, nil
	case c.Cert != "":
		files := &certificateFiles{cert: c.Cert, key: c.Key}
		config.GetCertificate = files.load
		_, err := files.load(nil)
		return config, err
	}
	// It is made once, since devices know the box by it.
	cert, err := selfsigned.Open(filepath.Join(home, "portal.pem"), &x509.Certificate{
		Subject: pkix.Name{CommonName: "Hutch"}, DNSNames: s.names, IPAddresses: []net.IP{addr.AsSlice()},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	if err != nil {
		return nil, err
	}
	config.Certificates, s.Fingerprint = []tls.Certificate{cert}, fmt.Sprintf("%x", sha256.Sum256(cert.Certificate[0]))
	return config, nil
}

// certificateFiles are the owner's, which something else renews.
type certificateFiles struct {
	cert, key string

	mu     sync.Mutex
	read   time.Time
	loaded *tls.Certificate
}

func (f *certificateFiles) load(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.read) < time.Second {
		return f.loaded, nil
	}
	cert, err := tls.LoadX509KeyPair(f.cert, f.key)
	if f.read = time.Now(); err == nil { // or else a renewal is halfway
		f.loaded = &cert
	} else if f.loaded == nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w; give both as PEM files", err)
	}
	return f.loaded, nil
}
