package boot

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"hutch/image/slots"
	"hutch/internal/qr"
	"hutch/internal/show"
)

// Core is the box, as its console sees it.
type Core interface {
	Status() (Status, error)
	// Invite returns a code that makes a device an owner. It ends when any other such code is used.
	Invite() (string, error)
}

// Status is what the console shows.
type Status struct {
	PID              int
	URL, Fingerprint string
	Owned            bool
	Devices          int // so that a code leaves the screen once it is used
}

// codeLife is well within that of an invitation.
const codeLife = 4 * time.Minute

// startLimit is how long the core may take before the console offers a way out.
const startLimit = 2 * time.Minute

// Console shows how to reach the box and, while it has no owner, the code that claims it.
func Console(path string, core Core) error {
	d, err := slots.Running()
	s := openScreens(path)
	if err != nil || len(s.files) == 0 {
		return err
	}
	var (
		shown, code string
		codeFor     Status
		codeAt      time.Time
		lastUp      = time.Now()
	)
	for {
		status, err := core.Status()
		if status != codeFor || time.Since(codeAt) > codeLife {
			code = ""
		}
		if err == nil && !status.Owned && code == "" {
			code, err = core.Invite()
			codeFor, codeAt = status, time.Now()
		}
		screen, pause := "Hutch is starting.\n", time.Second
		if time.Since(lastUp) > startLimit {
			screen = "Hutch has not started. To go back to the older release, type back. To erase the box, type reset.\n"
		}
		if err == nil {
			lastUp = time.Now()
			if screen, err = draw(d.Release, status, code); err != nil {
				return err
			}
			pause = map[bool]time.Duration{false: 2 * time.Second, true: 15 * time.Second}[code == ""]
		}
		if screen != shown {
			s.say("\x1b[H\x1b[2J%s", screen)
		}
		shown = screen
		select {
		case <-time.After(pause):
		case typed := <-s.lines:
			switch shown = ""; strings.TrimSpace(typed) {
			case "reset":
				if confirmReset(s) {
					if err := d.Label(slots.NewData); err != nil {
						return err
					}
					return Reboot()
				}
			case "back":
				if _, err = d.GoBack(); err == nil {
					return Reboot()
				}
				s.askFor(time.Minute, fmt.Sprintf("It cannot go back: %v. Press Enter.", err))
			case "recover":
				if knowsKey(s, d) {
					code, _ = core.Invite() // without one, the screen is as it was
					codeFor, codeAt = status, time.Now()
				}
			}
		}
	}
}

// knowsKey asks for the disk's key. Whoever is at a box without one could take its data anyway.
func knowsKey(s *screens, d slots.Disk) bool {
	p, err := d.Data()
	if err != nil || readState(ProtectionFile) == Unprotected {
		return err == nil
	}
	return slices.ContainsFunc(asKey(s.askSecret("Recovery key: ")), func(key string) bool { return open(p.Node, key, "--test-passphrase") == nil })
}

func draw(release int64, status Status, code string) (string, error) {
	urls := []string{status.URL}
	addrs, _ := net.InterfaceAddrs() // without any, it has its name
	for _, a := range addrs {
		if ip := a.(*net.IPNet).IP; ip.To4() != nil && ip.IsGlobalUnicast() {
			urls = slices.Insert(urls, 0, "https://"+ip.String())
		}
	}
	text := fmt.Sprintf("Hutch OS, release %d, is ready at %s\nIts certificate's SHA-256 fingerprint is %s\n\n", release, strings.Join(urls, " and "), status.Fingerprint)
	if code == "" {
		return text + "If you have lost every device, type recover. For the older release, type back. To erase the box, type reset.\n", nil
	}
	rows, err := qr.Encode(urls[0] + "/pair#code=" + code + "&sha256=" + status.Fingerprint)
	return show.QR(rows) + text + "Whoever scans this, or types the setup code there, owns the box.\nSetup code: " + code + "\n", err
}
