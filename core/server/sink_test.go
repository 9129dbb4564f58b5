package server

import (
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"hutch/internal/frames"
)

// stalled takes nothing until it is woken.
type stalled struct {
	*httptest.ResponseRecorder
	woken chan struct{}
}

func (s stalled) Write(p []byte) (int, error) {
	<-s.woken
	return s.ResponseRecorder.Write(p)
}

func TestProgressDoesNotWaitForItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails on a deadlock
		reader := stalled{httptest.NewRecorder(), make(chan struct{})}
		out := &sink{w: reader}
		for done := range int64(3) {
			out.progress(done, 3)
		}
		close(reader.woken)
		if _, err := out.Write([]byte("end")); err != nil || reader.Body.String() != string(frames.New(frames.Progress, []byte("0 3")))+"end" {
			t.Errorf("it sent %q: %v", reader.Body, err)
		}
	})
}
