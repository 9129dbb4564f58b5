package rootfs

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"slices"

	"software.sslmate.com/src/go-pkcs12"
)

const (
	// bundle is where Debian keeps the certificates that programs trust, and javaStore where it has them for Java.
	bundle    = "/etc/ssl/certs/ca-certificates.crt"
	javaStore = "/etc/ssl/certs/java/cacerts"
	// added holds only those that the host's bundle lacks. Node reads its file at every start.
	added = "/etc/ssl/hutch-added.crt"
)

// TrustVariables lead to a task's certificates those programs that come with their own.
var TrustVariables = map[string]string{
	"SSL_CERT_FILE": bundle, "CURL_CA_BUNDLE": bundle, "REQUESTS_CA_BUNDLE": bundle, "PIP_CERT": bundle, "CARGO_HTTP_CAINFO": bundle,
	"GIT_SSL_CAINFO": bundle, "AWS_CA_BUNDLE": bundle, "HTTPLIB2_CA_CERTS": bundle, "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": bundle,
	"NODE_EXTRA_CA_CERTS": added, "DENO_CERT": added,
}

// Certificates returns those in a PEM file, and nothing else of it.
func Certificates(data []byte) (certs []*x509.Certificate) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			certs = append(certs, cert)
		}
	}
	return certs
}

// trust adds certificates to those that the skeleton has of the host's.
func trust(skeleton string, extra []*x509.Certificate) error {
	root, err := os.OpenRoot(skeleton) // so that no link copied from the host leads back to it
	if err != nil {
		return err
	}
	defer root.Close()
	replace := func(path string, data []byte) error {
		return errors.Join(root.RemoveAll(path[1:]), root.WriteFile(path[1:], data, 0o644))
	}
	hosts, _ := os.ReadFile(bundle) // a host may have none
	all, more := Certificates(hosts), []byte{}
	for _, cert := range extra {
		if !slices.ContainsFunc(all, cert.Equal) {
			all, more = append(all, cert), append(more, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
		}
	}
	if info, err := root.Lstat("etc/ssl/certs"); err == nil && !info.IsDir() {
		if err := root.Remove("etc/ssl/certs"); err != nil {
			return err
		}
	}
	err = errors.Join(root.MkdirAll("etc/ssl/certs", 0o755), replace(added, more), replace(bundle, bytes.Join([][]byte{hosts, more}, []byte("\n"))))
	if _, noJava := root.Lstat(javaStore[1:]); err != nil || noJava != nil {
		return err
	}
	entries := make([]pkcs12.TrustStoreEntry, len(all))
	for i, cert := range all {
		entries[i] = pkcs12.TrustStoreEntry{Cert: cert, FriendlyName: cert.Subject.CommonName + " " + cert.SerialNumber.String()}
	}
	store, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	if err != nil {
		return err
	}
	return replace(javaStore, store)
}
