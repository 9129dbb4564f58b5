// Package selfsigned keeps a certificate of the box's own making, with its key, in one PEM file.
package selfsigned

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"time"

	"hutch/internal/durable"
)

const years = 100

// Open reads the certificate at path, or makes one there from a template.
func Open(path string, template *x509.Certificate) (tls.Certificate, error) {
	data, err := os.ReadFile(path)
	if os.IsNotExist(err) {
		if data, err = New(template); err == nil {
			err = durable.WriteFile(path, data)
		}
	}
	if err != nil {
		return tls.Certificate{}, err
	}
	cert, err := tls.X509KeyPair(data, data)
	if err != nil {
		err = fmt.Errorf("%s is damaged (%w); delete it, and a new one is made", path, err)
	}
	return cert, err
}

// New makes one, as PEM.
func New(template *x509.Certificate) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// From long ago, since a box may first start with no idea of the time.
	template.NotBefore, template.NotAfter, template.BasicConstraintsValid = time.Unix(0, 0), time.Now().AddDate(years, 0, 0), true
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), err
}
