//go:build image

package appliance

import (
	"testing"

	"hutch/core/api"
)

func TestClaimRunAndUpdate(t *testing.T) {
	m := newMachine(t)
	m.boots(1)
	m.claim()
	if s := m.system(); s.Protection != "tpm" || !s.UnsavedKey {
		t.Errorf("a new box is %+v, want a disk that is sealed to the TPM, and a recovery key", s)
	}
	stillHasItsData := m.settle()
	contains(t, m.run(`git init -q r; curl --version; python3 -c 'print(6*7)'; node -p 7*8`), "libcurl", "42\n56\n")
	m.opensOnlyItsPortal()
	contains(t, m.page("/system"), "Hutch OS, release 1", "Save your recovery key")

	_, site := publish(t, builds+"/keys", 2)
	m.hutch("update", "source", serve(t, site))
	offer := decode[api.Offer](m, "update", "--check")
	installed := decode[api.System](m, "update")
	t.Logf("the update fetched %d bytes of %d", installed.Fetched, offer.Bytes)
	if offer.Bytes > 300e6 || installed.Fetched > offer.Bytes/10 {
		t.Error("a release is at most 300 MB, and one that changes only Hutch's programs fetches at most a tenth of itself")
	}
	m.waitUntilOff()
	m.boots(2)
	if s := m.system(); s.Older != 1 || s.Failed != nil {
		t.Errorf("after the update it is %+v", s)
	}
	contains(t, m.page("/system"), "Hutch OS, release 2", "Go back to release 1?")
	stillHasItsData()

	m.cutPower()
	m.boots(2) // so it was kept
	stillHasItsData()
}
