package supervisor

import (
	"os"
	"sync"

	"hutch/tasks/wire"
)

// input feeds the command's stdin without ever blocking other orders. The core
// waits for each piece to be taken, so few are pending.
type input struct {
	to         *os.File
	isTerminal bool
	status     *status

	mu      sync.Mutex
	pending []wire.Input
}

func (in *input) add(piece wire.Input) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.pending = append(in.pending, piece); len(in.pending) == 1 {
		go in.feed(piece)
	}
}

func (in *input) feed(piece wire.Input) {
	for more := true; more; {
		in.write(piece)
		in.mu.Lock()
		in.pending = in.pending[1:]
		if more = len(in.pending) > 0; more {
			piece = in.pending[0]
		}
		in.mu.Unlock()
	}
}

func (in *input) write(piece wire.Input) {
	now := in.status.get()
	seen := now.Input - piece.Offset
	if in.to == nil || now.InputClosed || seen < 0 || seen > int64(len(piece.Data)) {
		return
	}
	n, err := in.to.Write(piece.Data[seen:])
	closed := err != nil || piece.EOF
	switch {
	case closed && in.isTerminal:
		_, _ = in.to.Write([]byte{4, 4}) // Ctrl-D ends the line, then the input
	case closed:
		in.to.Close()
	}
	in.status.update(func(s *wire.Status) { s.Input, s.InputClosed = s.Input+int64(n), closed })
}
