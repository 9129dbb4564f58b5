package proxy

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

const (
	pipeBytes = 1 << 20
	// sparePipes are kept for use again. A connection has one only while bytes are in it.
	sparePipes = 32
)

type pipe struct{ r, w int }

var pipes = make(chan pipe, sparePipes)

func takePipe() (pipe, error) {
	select {
	case p := <-pipes:
		return p, nil
	default:
	}
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return pipe{}, err
	}
	_, _ = unix.FcntlInt(uintptr(fds[0]), unix.F_SETPIPE_SZ, pipeBytes) // a small one works too
	return pipe{fds[0], fds[1]}, nil
}

// release takes back an empty pipe.
func (p pipe) release() {
	select {
	case pipes <- p:
	default:
		p.close()
	}
}

func (p pipe) close() {
	unix.Close(p.r)
	unix.Close(p.w)
}

// move never blocks, so it does not tell the scheduler, which would hand its thread's work to another.
func move(from, to, most int) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SPLICE, uintptr(from), 0, uintptr(to), 0, uintptr(most), unix.SPLICE_F_NONBLOCK)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// splice moves bytes inside the kernel until from ends, and then passes that end
// on. Unlike io.Copy, it tells moving of each piece before the piece goes, and an idle
// connection costs it no pipe.
func splice(to, from *net.TCPConn, moving func(int) error) error {
	in, inErr := from.SyscallConn()
	out, outErr := to.SyscallConn()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	var (
		p      pipe
		n      int // in the pipe
		failed error
	)
	fill := func(fd uintptr) bool {
		if p, failed = takePipe(); failed != nil {
			return true
		}
		if n, failed = move(int(fd), p.w, pipeBytes); n <= 0 {
			p.release()
		}
		return !errors.Is(failed, unix.EAGAIN)
	}
	drain := func(fd uintptr) bool {
		for n > 0 {
			var moved int
			if moved, failed = move(p.r, int(fd), n); failed != nil {
				return !errors.Is(failed, unix.EAGAIN)
			}
			n -= moved
		}
		return true
	}
	for {
		if err := in.Read(fill); err != nil || failed != nil {
			return errors.Join(err, failed)
		}
		if n == 0 {
			return to.CloseWrite()
		}
		err := moving(n)
		if err == nil {
			err = out.Write(drain)
		}
		if err != nil || failed != nil {
			p.close() // with one task's bytes in it
			return errors.Join(err, failed)
		}
		p.release()
	}
}
