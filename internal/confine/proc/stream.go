package proc

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/internal/secret"
)

// A Stream is a process's output. It yields all that the process wrote, however late it
// is read. It also ends when a descendant that has left the process group keeps the pipe open.
type Stream struct {
	io.Reader // for one goroutine at a time
	source    *pipeReader
}

// A pipeReader is a Stream before its secrets are taken out.
type pipeReader struct {
	pipe *os.File
	left int // how much more is read once the time is up
}

const (
	// drainTime is how long a stream waits for more, once the process group is dead.
	drainTime = time.Second
	// maxHeld is the most that a pipe holds, unless the machine's administrator allows more.
	maxHeld = 1 << 20
)

var errEndless = errors.New("a process that it left behind is still writing")

func newStream(pipe *os.File, scrub secret.Scrubber) *Stream {
	source := &pipeReader{pipe: pipe, left: maxHeld}
	return &Stream{Reader: scrub.Reader(source), source: source}
}

// finish says that the process group is dead. It fails where a pipe has no deadline.
func (s *Stream) finish() error { return s.source.pipe.SetReadDeadline(time.Now().Add(drainTime)) }

func (s *pipeReader) Read(buf []byte) (int, error) {
	n, err := s.pipe.Read(buf)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	// The time may have passed while the host was busy or stopped. So it only ends the
	// waiting: what is in the pipe is still read.
	if s.left < 0 {
		return 0, errEndless
	}
	n, err = readHeld(s.pipe, buf)
	s.left -= n
	return n, err
}

// Close interrupts a Read.
func (s *Stream) Close() error { return s.source.pipe.Close() }

// A tail keeps the last bytes of a stream.
type tail struct {
	mu   sync.Mutex
	data []byte
}

const tailSize = 4 << 10

func (t *tail) readFrom(r io.Reader) {
	buf := make([]byte, tailSize)
	for {
		n, err := r.Read(buf)
		t.mu.Lock()
		t.data = append(t.data, buf[:n]...)
		t.data = t.data[max(0, len(t.data)-tailSize):]
		t.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}
