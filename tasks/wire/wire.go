// Package wire is the conversation between the core and a task's supervisor.
//
// The core sends orders. The supervisor answers with its whole status whenever
// that changes, so a core that connects late needs no history. Supervisors
// outlive upgrades of the core: add fields, and never change a field's meaning.
package wire

import (
	"time"

	"hutch/internal/frames"
)

// Order carries one instruction.
type Order struct {
	Setup  *Setup
	Start  *Start
	Input  *Input
	Resize *Size
	Clock  *Clock
	Stop   *Stop
	Hold   *Hold
	Signal int           // for the command's process group
	Hangup frames.Stream // nobody reads this stream any more
}

// Setup prepares a parked slot. Its descriptors are the output file, the root
// mount, and a mount for each of Trees.
type Setup struct {
	UID    uint32
	Trees  []string // mount points
	Filter []byte   // a compiled seccomp program
	Output int64    // where in the output file to carry on
	Hurry  bool     // a task is waiting, so a rehearsal would only delay it
}

// Start runs the command. If it has descriptors, they are the command's stdin and stdout.
type Start struct {
	Args, Env []string
	Dir       string
	Stdin     bool // Input orders will follow; otherwise stdin is /dev/null
	Terminal  *Terminal
	Combined  bool // stderr is the same pipe as stdout
	Clock     Clock
}

// Terminal puts stdout, and the other streams named, on a pseudo-terminal.
type Terminal struct {
	Stdin, Stderr bool
	Size          Size
}

// Size is a terminal's size.
type Size struct{ Rows, Cols uint16 }

// Input is a piece of stdin. Bytes before Status.Input are dropped, so a piece
// can be sent again after a broken connection.
type Input struct {
	Offset int64
	Data   []byte
	EOF    bool
}

// Clock sets how much longer the command may run.
type Clock struct{ Left time.Duration }

// Stop ends every process: SIGTERM, then SIGKILL after Grace.
type Stop struct{ Grace time.Duration }

// Hold makes the command wait, as on a full pipe, once the output file reaches
// At. Zero lifts the hold, and so does losing the core.
type Hold struct{ At int64 }

// Status is all that the core needs to know. The first one on a connection
// carries the mount namespace, the network namespace, and the proxy's listener,
// DNS socket and file of names.
type Status struct {
	Failure     string // why setup failed
	Output      int64  // length of the output file's whole frames
	OutputFull  bool   // the disk cap keeps output from being stored
	Input       int64  // bytes of stdin taken
	InputClosed bool
	Suspensions int // how often a signal has stopped the command
	TimedOut    bool
	Exit        *Exit // set once no process is left and all output is stored
}

// Exit is how the command ended.
type Exit struct {
	Code   int // as a shell reports it: 128+Signal after a signal
	Signal int
	At     time.Time
}
