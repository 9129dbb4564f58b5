package fleet

import (
	"cmp"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/jwt/v2"

	"hutch/core/api"
	"hutch/internal/fault"
	"hutch/internal/show"
)

const pemFile = "nats.pem"

// Config returns the files for nats-server, for a folder that has the same path on each server's machine.
func (k Keys) Config(dir string, revoked []string) ([]api.ConfigFile, error) {
	if !filepath.IsAbs(dir) || strings.ContainsAny(dir, `"\$`) || show.Line(dir) != dir {
		return nil, fault.Invalid.Errorf("name the folder by an absolute path with no quote, backslash or dollar in it")
	}
	operatorClaims, systemClaims := jwt.NewOperatorClaims(public(k.Operator)), jwt.NewAccountClaims(public(k.System))
	operatorClaims.Name, operatorClaims.SystemAccount, systemClaims.Name = "hutch", public(k.System), "system"
	operator, operatorErr := sign(operatorClaims, k.Operator)
	system, systemErr := sign(systemClaims, k.Operator)
	account, err := k.account(revoked)
	if err = cmp.Or(err, operatorErr, systemErr); err != nil {
		return nil, err
	}
	var routes []string
	for _, server := range k.Servers {
		host, port := split(server)
		routes = append(routes, `"nats://`+net.JoinHostPort(host, strconv.Itoa(port+routeOffset))+`"`)
	}
	files, pem := []api.ConfigFile{{ID: pemFile, Text: string(k.PEM)}}, filepath.Join(dir, pemFile)
	for i, server := range k.Servers {
		name := fmt.Sprint("nats-", i+1)
		host, port := split(server)
		if ip := net.ParseIP(host); !ip.IsLoopback() && host != "localhost" {
			host = "0.0.0.0" // which has IPv6 too
		}
		text := fmt.Sprintf(`# For nats-server at %s, written by hutch box init.
server_name: %s
listen: "%s"
tls { cert_file: "%s", key_file: "%[4]s" }
jetstream { store_dir: "%s" }
operator: "%s"
resolver { type: full, dir: "%[5]s/accounts", interval: "30s" }
resolver_preload {
  %[7]s: "%s"
  %s: "%s"
}
`, server, name, net.JoinHostPort(host, strconv.Itoa(port)), pem, filepath.Join(dir, name), operator, public(k.System), system, public(k.Account), account)
		if len(k.Servers) > 1 {
			text += fmt.Sprintf(`cluster {
  name: hutch
  listen: "%s"
  no_advertise: true
  tls { cert_file: "%s", key_file: "%[2]s", ca_file: "%[2]s", verify: true }
  routes: [%s]
}
`, net.JoinHostPort(host, strconv.Itoa(port+routeOffset)), pem, strings.Join(slices.Delete(slices.Clone(routes), i, i+1), ", "))
		}
		files = append(files, api.ConfigFile{ID: name + ".conf", Server: server, Text: text})
	}
	return files, nil
}

func split(server string) (host string, port int) {
	host, text, _ := net.SplitHostPort(server) // NormalServers has made it
	port, _ = strconv.Atoi(text)
	return host, port
}
