package scrub

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"hutch/internal/limits"
)

// maxPiece is the most of a WebSocket frame that is held. A longer one is passed on as fragments.
const maxPiece = 256 << 10

var (
	buffers     = sync.Pool{New: func() any { return new([32 << 10]byte) }}
	compressors = sync.Pool{New: func() any { w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed); return w }}
)

// Copy copies a stream that has no structure to respect.
func (set Set) Copy(to io.Writer, from io.Reader) error {
	buf := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buf)
	w := set.NewWriter(to)
	defer w.Drop()
	for {
		n, err := from.Read(buf[:])
		if errors.Is(err, io.EOF) {
			return w.End(buf[:n])
		}
		if _, writeErr := w.Write(buf[:n]); err != nil || writeErr != nil {
			return errors.Join(err, writeErr)
		}
	}
}

// CopyGzip copies a gzip stream, packing each piece again as it comes.
func (set Set) CopyGzip(to io.Writer, from io.Reader) error {
	in, err := gzip.NewReader(from)
	if errors.Is(err, io.EOF) {
		return nil // there is no body
	}
	if err != nil {
		return err
	}
	out, packed := compressors.Get().(*gzip.Writer), bufio.NewWriter(to)
	defer compressors.Put(out)
	out.Reset(packed)
	err = set.Copy(writerFunc(func(p []byte) (int, error) {
		n, err := out.Write(p)
		return n, errors.Join(err, out.Flush(), packed.Flush())
	}), in)
	if err != nil {
		return err
	}
	return errors.Join(out.Close(), packed.Flush())
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// CopyGRPC copies gRPC messages, each as soon as it is whole. It unpacks the compressed ones.
func (set Set) CopyGRPC(to io.Writer, from io.Reader) error {
	const compressed = 1
	for {
		var head [5]byte
		if _, err := io.ReadFull(from, head[:]); err != nil {
			return endOK(err)
		}
		rest := &io.LimitedReader{R: from, N: int64(binary.BigEndian.Uint32(head[1:]))}
		var message io.Reader = whole{rest}
		if head[0]&compressed != 0 {
			plain, err := unpack(message)
			if err != nil {
				return fmt.Errorf("unpack a gRPC message: %w", err)
			}
			head[0] &^= compressed
			binary.BigEndian.PutUint32(head[1:], uint32(len(plain)))
			message = bytes.NewReader(plain)
		}
		if _, err := to.Write(head[:]); err != nil {
			return err
		}
		if err := set.Copy(to, message); err != nil {
			return err
		}
	}
}

// whole reports the end of a message with its last bytes, and a stream that ends sooner as an error.
type whole struct{ *io.LimitedReader }

func (w whole) Read(p []byte) (int, error) {
	n, err := w.LimitedReader.Read(p)
	switch {
	case w.N == 0:
		err = io.EOF
	case errors.Is(err, io.EOF):
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func unpack(message io.Reader) ([]byte, error) {
	in, err := gzip.NewReader(message)
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(in, limits.GRPCMessage+1))
	if len(plain) > limits.GRPCMessage {
		err = fmt.Errorf("it is over %d bytes", limits.GRPCMessage)
	}
	return plain, err
}

func endOK(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// CopyWebSocket copies a server's frames, each as soon as it is whole. Bytes
// that have to wait move to the next fragment of their message.
func (set Set) CopyWebSocket(to io.Writer, from io.Reader) error {
	const final, extensions, control = 0x80, 0x70, 0x08
	in := bufio.NewReader(from)
	var piece, ready bytes.Buffer
	message := set.NewWriter(&ready)
	for {
		first, left, err := readFrameHead(in)
		if err != nil {
			return endOK(err)
		}
		if first&extensions != 0 || first&control != 0 && left > maxPiece {
			return errors.New("a WebSocket frame uses an extension")
		}
		for more := true; more; first &= final { // the fragments after the first have no opcode
			piece.Reset()
			n, err := io.CopyN(&piece, in, min(left, maxPiece))
			if err != nil {
				return io.ErrUnexpectedEOF
			}
			left -= n
			head := first
			if more = left > 0; more {
				head &^= final
			}
			if ready.Reset(); head&control != 0 {
				ready.WriteString(set.Text(piece.String()))
			} else {
				message.take(piece.Bytes(), head&final != 0)
			}
			if _, err := to.Write(append(frameHead(head, ready.Len()), ready.Bytes()...)); err != nil {
				return err
			}
		}
	}
}

func readFrameHead(in *bufio.Reader) (first byte, length int64, err error) {
	var head [2]byte
	if _, err := io.ReadFull(in, head[:]); err != nil {
		return 0, 0, err
	}
	var wide [8]byte
	switch head[1] {
	case 126:
		_, err = io.ReadFull(in, wide[6:])
	case 127:
		_, err = io.ReadFull(in, wide[:])
	default:
		wide[7] = head[1]
	}
	if length = int64(binary.BigEndian.Uint64(wide[:])); err != nil || length < 0 || head[1] > 127 {
		return 0, 0, errors.New("a WebSocket frame is cut off, masked or too long")
	}
	return head[0], length, nil
}

func frameHead(first byte, length int) []byte {
	switch {
	case length < 126:
		return []byte{first, byte(length)}
	case length < 1<<16:
		return binary.BigEndian.AppendUint16([]byte{first, 126}, uint16(length))
	}
	return binary.BigEndian.AppendUint64([]byte{first, 127}, uint64(length))
}
