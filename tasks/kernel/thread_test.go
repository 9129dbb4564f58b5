package kernel

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

const roleVariable = "HUTCH_TEST_ROLE"

func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) == "" {
		os.Exit(m.Run())
	}
	ids := []IDPair{{Disk: 1, Seen: 2}}
	for range 32 {
		go func() {
			for {
				if idmap, err := NewIDMap("/bin/true", ids, ids); err == nil {
					idmap.Close()
				}
			}
		}()
	}
	time.Sleep(20 * time.Millisecond)
}

// A process left half made would hold the core's descriptors: its lock, and its pools.
func TestExitAmongIDMapsLeavesNoProcess(t *testing.T) {
	for round := range 150 {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(cmd.Environ(), roleVariable+"=core", "GOMAXPROCS=16", "GORACE=atexit_sleep_ms=0")
		cmd.Stdout, cmd.SysProcAttr = w, &syscall.SysProcAttr{Setpgid: true}
		if err := cmd.Run(); err != nil {
			t.Fatal(err)
		}
		w.Close()
		_ = r.SetReadDeadline(time.Now().Add(10 * time.Second)) // a pipe takes one
		if _, err := io.ReadAll(r); err != nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // the test fails either way
			t.Fatalf("in round %d, its descriptors stayed open: %v", round, err)
		}
		r.Close()
	}
}
