package supervisor

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"hutch/internal/bell"
	"hutch/internal/frames"
	"hutch/tasks/wire"
)

const (
	smallRead = 1 << 10  // enough for a quiet task, of which there may be thousands
	largeRead = 64 << 10 // a full pipe
	fullRetry = 50 * time.Millisecond
)

// output stores what the command writes.
type output struct {
	status  *status
	sources [frames.Stderr + 1]*os.File
	copying sync.WaitGroup

	holdAt atomic.Int64
	ended  atomic.Bool
	eased  bell.Bell

	mu   sync.Mutex
	file *os.File
	size int64
}

func newOutput(file *os.File, size int64, st *status) *output {
	st.update(func(s *wire.Status) { s.Output = size })
	return &output{file: file, size: size, status: st}
}

func (o *output) copyFrom(stream frames.Stream, source *os.File) {
	o.sources[stream] = source
	o.copying.Go(func() {
		buf := make([]byte, frames.HeaderSize+smallRead)
		for {
			o.waitForReader()
			n, err := source.Read(buf[frames.HeaderSize:])
			if err != nil {
				return
			}
			o.store(frames.Seal(buf[:frames.HeaderSize+n], stream))
			if n == smallRead && len(buf) < largeRead {
				buf = make([]byte, frames.HeaderSize+largeRead)
			}
		}
	})
}

// store appends a frame. With the disk full it waits for the core, which ends
// the task and makes room, so that the command's last words are not lost.
func (o *output) store(frame []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for {
		if _, err := o.file.WriteAt(frame, o.size); err == nil {
			break
		}
		o.status.update(func(s *wire.Status) { s.OutputFull = true })
		time.Sleep(fullRetry)
	}
	o.size += int64(len(frame))
	o.status.update(func(s *wire.Status) { s.Output = o.size })
}

func (o *output) waitForReader() {
	for {
		eased := o.eased.Next()
		if at := o.holdAt.Load(); at == 0 || o.ended.Load() || o.status.get().Output < at {
			return
		}
		<-eased
	}
}

func (o *output) hold(at int64) {
	o.holdAt.Store(at)
	o.eased.Ring()
}

// hangup closes a stream, so that writing to it raises SIGPIPE.
func (o *output) hangup(stream frames.Stream) {
	if int(stream) < len(o.sources) {
		o.sources[stream].Close()
	}
}

// drain returns once all that the finished command wrote is stored.
func (o *output) drain() {
	o.ended.Store(true)
	o.eased.Ring()
	o.copying.Wait()
	o.hangup(frames.Stdout)
	o.hangup(frames.Stderr)
}
