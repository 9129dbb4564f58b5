//go:build image

package appliance

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"hutch/client"
	"hutch/core/api"
	"hutch/image/slots"
	"hutch/remote"
)

func claimed(t *testing.T) (m *machine, stillHasItsData func()) {
	m = newMachine(t)
	m.boots(1)
	m.claim()
	return m, m.settle()
}

func overwrite(t *testing.T, path string, at int64, size int) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte(strings.Repeat("x", size)), at)
	must(t, err)
}

func TestDrillBadReleasesAndPowerCuts(t *testing.T) {
	m, stillHasItsData := claimed(t)
	strangers := filepath.Join(t.TempDir(), "keys")
	hutchRelease(t, strangers, "keys")
	_, site := publish(t, strangers, 2)
	m.refuses("not signed by the keys that this box trusts", "update", serve(t, site))
	dir, site := publish(t, builds+"/keys", 2)
	hashes, _ := filepath.Glob(dir + "/targets/*.verity.img")
	sound, err := os.ReadFile(hashes[0])
	must(t, err)
	overwrite(t, hashes[0], 4096, len(sound)-4096)
	m.refuses("not as it was signed", "update", serve(t, site))
	must(t, os.WriteFile(hashes[0], sound, 0o644))

	// The power goes with the root written but for its hashes, and a payment made but not yet answered.
	var charges atomic.Int32
	charged, reached := make(chan struct{}), make(chan struct{})
	m.hutch("tool", "add", "pay", "--lan", "--cost", "0.10", "--url", serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); charges.Add(1) == 2 { // only then is the caller's end noticed
			close(charged)
			<-r.Context().Done()
		}
		fmt.Fprint(w, "paid")
	})))
	var once sync.Once
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".verity.img") {
			once.Do(func() { close(reached); <-r.Context().Done() })
		}
		site.ServeHTTP(w, r)
	}))
	go m.try("update", url) //nolint:errcheck // it is cut off
	m.waitFor("half an update", closed(reached))
	id := strings.TrimSpace(m.hutch("run", "-d", "-w", "w", "--tool", "pay", "--", "sh", "-c",
		`hutch step one -- hutch call pay '{"n": 1}'; hutch step two -- hutch call pay '{"n": 2}'; echo ended`))
	m.waitFor("a second charge", closed(charged))
	m.cutPower()

	m.boots(1)
	stillHasItsData()
	var doubts []api.Approval
	m.waitFor("the question whether that charge was made", func() bool { doubts = decode[[]api.Approval](m, "approvals"); return len(doubts) > 0 })
	m.hutch("deny", doubts[0].ID)
	m.hutch("wait", id)
	if contains(t, m.hutch("logs", id), "ended"); charges.Load() != 2 {
		t.Errorf("two payments made %d charges", charges.Load())
	}

	bundle := filepath.Join(t.TempDir(), "bundle")
	hutchRelease(t, builds+"/keys", "bundle", dir, bundle)
	m.hutch("update", bundle)
	m.waitUntilOff()
	m.boots(2)
	dir, site = publish(t, builds+"/keys", 1)
	hutchRelease(t, builds+"/keys", "renew", "--all", dir) // so that only its number is old
	m.refuses("release 1 is older", "update", serve(t, site))
	stillHasItsData()

	m.hutch("update", "back")
	m.waitUntilOff()
	m.boots(1)
	stillHasItsData()
}

func closed(c chan struct{}) func() bool {
	return func() bool {
		select {
		case <-c:
			return true
		default:
			return false
		}
	}
}

// Release 3 has testdata/faults, which does as the machine's serial number says.
func TestDrillFallsBack(t *testing.T) {
	m, stillHasItsData := claimed(t)
	_, site := publish(t, builds+"/keys", 3)
	var visits atomic.Int32
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { visits.Add(1); site.ServeHTTP(w, r) }))
	schedule := func() {
		visits.Store(0)
		m.hutch("update", "source", url, "--daily", time.Now().UTC().Add(75*time.Second).Format("15:04"))
		m.waitFor("the daily update", func() bool { return visits.Load() > 0 })
	}
	for i, fault := range [][2]string{{"unhealthy", "it failed its check"}, {"hung", "hung"}, {"corrupt", "damaged"}} {
		if schedule(); i > 0 {
			time.Sleep(10 * time.Second)
			if s := m.system(); s.Installing != nil || s.Next != 0 {
				t.Fatalf("the daily update tries a release that has failed: %+v", s)
			}
			m.hutch("update")
		}
		m.waitUntilOff()
		if fault[0] == "corrupt" {
			disk := slots.Disk{Device: m.dir + "/disk.img"}
			roots, err := disk.Partitions(slots.RootType)
			must(t, err)
			overwrite(t, disk.Device, roots[1].Start+1<<20, 200<<20)
		}
		m.powerOn("-smbios", "type=1,serial="+fault[0])
		m.waitUntilOff()
		m.boots(1)
		contains(t, m.hutch("update", "status"), "3: ", fault[1])
		stillHasItsData()
	}

	m.hutch("update") // with no fault, it is kept
	m.waitUntilOff()
	m.boots(3)
	m.answer("type back", "back")
	m.waitUntilOff()
	m.boots(1)
	stillHasItsData()
}

func TestDrillTheDiskStaysLocked(t *testing.T) {
	m, stillHasItsData := claimed(t)
	box, err := remote.Open(m.dir + "/.config/hutch/login.json")
	must(t, err)
	key, err := (client.Client{Remote: box}).Call[api.Key](client.Post, "/system/recovery-key", nil)
	must(t, err)
	m.cutPower()

	m.powerOn("-smbios", "type=11,value=io.systemd.stub.kernel-cmdline-extra=changed")
	m.shows("The disk stays locked")
	m.cutPower()

	must(t, os.RemoveAll(m.dir+"/tpm"))
	m.powerOn()
	m.shows("The disk stays locked")
	m.answer("Recovery key: ", "a guess")
	m.answer(`(?s)does not open it.*Recovery key: `, strings.ToLower(key.Key))
	m.shows("is ready")
	m.cutPower()
	m.boots(1) // the new TPM has taken the key
	stillHasItsData()

	must(t, os.RemoveAll(m.dir+"/.config")) // its only device is lost
	m.answer("type recover", "recover")
	m.answer("Recovery key: ", key.Key)
	m.claim()
	stillHasItsData()

	m.answer("type reset", "reset")
	m.answer("type erase: ", "erase")
	m.waitUntilOff()
	m.boots(1)
	m.claim()
	if log := m.hutch("log"); strings.Contains(log, "clover") {
		t.Errorf("after a reset, the log is %s", log)
	}
}

func TestDrillComesBackFromABackup(t *testing.T) {
	m, stillHasItsData := claimed(t)
	login, file := m.dir+"/.config", m.dir+"/box.age"
	m.hutch("backup", file)
	must(t, os.Rename(login, login+".old"))
	m.answer("type reset", "reset")
	m.answer("type erase: ", "erase")
	m.waitUntilOff()
	m.boots(1)
	m.claim()
	contains(t, m.hutch("restore", file), "verified")
	must(t, errors.Join(os.RemoveAll(login), os.Rename(login+".old", login)))
	m.waitFor("its old device to be let in", func() bool { _, err := m.try("status"); return err == nil })
	stillHasItsData()
	m.cutPower()
	m.boots(1)
	stillHasItsData()
}

func TestDrillWithoutATPM(t *testing.T) {
	const passphrase = "twelve green carrots"
	m := newMachine(t, "TPM=no")
	m.powerOn()
	m.answer(`(?s)has no TPM.*Type 1 or 2: `, "1")
	m.answer("Passphrase: ", passphrase)
	m.answer("Again: ", passphrase)
	m.claim()
	stillHasItsData := m.settle()
	m.cutPower()
	m.powerOn()
	m.answer("Passphrase, or recovery key: ", passphrase)
	m.shows("is ready")
	stillHasItsData()
}
