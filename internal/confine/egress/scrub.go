package egress

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/toolgrade/toolgrade/internal/secret"
)

// A scrubber takes secrets out of what comes back.
type scrubber struct{ secret.Scrubber }

func newScrubber(rs rules) (s scrubber) {
	for _, r := range rs.list {
		for _, given := range r.secrets {
			s.Scrubber = s.WithSecret(given.value, given.Placeholder)
		}
	}
	return s
}

func (s scrubber) header(header http.Header) {
	for name, values := range header {
		for i, value := range values {
			values[i] = s.Text(value)
		}
		// A header's name has had its letter case changed.
		if s.FindsInAnyCase(name) {
			delete(header, name)
		}
	}
}

// maxWhole is the largest body that is scrubbed in one piece, and so keeps a stated length.
const maxWhole = 32 << 10

// body makes a response's body pass through the scrubber.
func (s scrubber) body(res *http.Response) error {
	if res.Request.Method == http.MethodHead || res.ContentLength == 0 || res.StatusCode == http.StatusNotModified {
		return nil
	}
	switch encodingOf(res) {
	case "":
	case "gzip":
		if isClean, err := s.unpack(res); isClean || err != nil {
			return err
		}
	default:
		return errors.New("the response has an encoding that was not asked for, so secrets can't be taken out of it")
	}
	if res.ContentLength < 0 || res.ContentLength > maxWhole {
		setBody(res, s.Reader(res.Body))
		res.ContentLength = -1
		res.Header.Del("Content-Length")
		return nil
	}
	whole := make([]byte, res.ContentLength)
	if _, err := io.ReadFull(res.Body, whole); err != nil {
		return err
	}
	res.Body.Close()
	whole = []byte(s.Text(string(whole)))
	res.Body = io.NopCloser(bytes.NewReader(whole))
	res.ContentLength = int64(len(whole))
	res.Header.Set("Content-Length", strconv.Itoa(len(whole)))
	return nil
}

// setBody has a response read from another source, and still close its own.
func setBody(res *http.Response, source io.Reader) {
	res.Body = struct {
		io.Reader
		io.Closer
	}{source, res.Body}
}

// A scrubbedWriter scrubs the headers of each response, those before the final one included.
type scrubbedWriter struct {
	http.ResponseWriter
	scrubber scrubber
}

func (w scrubbedWriter) WriteHeader(status int) {
	w.scrubber.header(w.Header())
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets [http.ResponseController] flush.
func (w scrubbedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
