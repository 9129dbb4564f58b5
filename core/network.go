package core

import (
	"crypto/x509"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"hutch/proxy"
	"hutch/proxy/authority"
	"hutch/tasks/rootfs"
)

// NetworkConfig is how the box reaches the outside.
type NetworkConfig struct {
	Upstream *proxy.Upstream // nil without one
	Portal   netip.AddrPort  // which no task may reach
	CAFile   string          // certificates to trust besides the system's
}

// openNetwork returns the proxy's network, and what tasks trust besides the system's certificates.
func openNetwork(config NetworkConfig, home, box string) (*proxy.Network, []*x509.Certificate, error) {
	ca, err := authority.Open(filepath.Join(home, "ca.pem"), box)
	if err != nil {
		return nil, nil, err
	}
	network, trusted := proxy.HostNetwork(ca, config.Upstream), []*x509.Certificate{ca.Root()}
	if network.Portal = config.Portal; config.CAFile == "" {
		return network, trusted, nil
	}
	// The proxy needs nothing more: Go reads the file that SSL_CERT_FILE names beside the system's folder.
	data, err := os.ReadFile(config.CAFile)
	if err != nil {
		return nil, nil, fmt.Errorf("SSL_CERT_FILE: %w", err)
	}
	certs := rootfs.Certificates(data)
	if len(certs) == 0 {
		return nil, nil, fmt.Errorf("SSL_CERT_FILE: %s holds no certificate in PEM form; convert it with: openssl x509 -inform der", config.CAFile)
	}
	return network, append(trusted, certs...), nil
}
