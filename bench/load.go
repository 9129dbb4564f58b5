package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// loadMode, as the first argument, makes this program the client of the proxy suite.
const loadMode = "as-client"

// load does a job at the target, through a proxy if one is named, and prints how long its unit took.
func load(job, target, proxy string) {
	var took time.Duration
	direct := must(net.ResolveTCPAddr("tcp4", cmp.Or(proxy, target)))
	fetch := func(size int, buf []byte) {
		conn := must(net.DialTCP("tcp", nil, direct))
		defer conn.Close()
		if proxy != "" {
			must(fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", target))
			for n := 0; !bytes.HasSuffix(buf[:n], []byte("\r\n\r\n")); {
				n += must(conn.Read(buf[n:]))
			}
			if !bytes.Contains(buf[:16], []byte(" 200 ")) {
				panic(string(buf[:200]))
			}
		}
		must(fmt.Fprintln(conn, size))
		for left := size; left > 0; {
			left -= must(conn.Read(buf))
		}
	}
	switch began := time.Now(); job {
	case "connect":
		const clients, each = 16, 625
		var all sync.WaitGroup
		for range clients {
			all.Go(func() {
				buf := make([]byte, 4096)
				for range each {
					fetch(100, buf)
				}
			})
		}
		all.Wait()
		took = time.Since(began)
	case "stream":
		fetch(1e9, make([]byte, 1<<20))
		took = time.Since(began)
	default:
		took = 1000 * medianLatency(job, target, proxy)
	}
	fmt.Print(int64(took))
}

func medianLatency(job, target, proxy string) time.Duration {
	transport := &http.Transport{}
	if proxy != "" {
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy})
	}
	get := func(path string) io.ReadCloser {
		req := must(http.NewRequest(http.MethodGet, "https://"+target+path, nil))
		req.Header.Set("Authorization", "Bearer "+os.Getenv("TOKEN"))
		resp, err := transport.RoundTrip(req)
		if check(err); resp.StatusCode != http.StatusOK {
			panic(resp.Status)
		}
		return resp.Body
	}
	var times []time.Duration
	if job == "event" {
		for lines := bufio.NewScanner(get("/events")); len(times) < 1000 && lines.Scan(); {
			if at, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				times = append(times, time.Since(time.Unix(0, must(strconv.ParseInt(at, 10, 64)))))
			}
		}
	}
	for job == "request" && len(times) < 1000 {
		began, body := time.Now(), get("/")
		must(io.Copy(io.Discard, body))
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	return times[len(times)/2]
}
