package egress

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// acceptOnlyGzip narrows what a request accepts to what the proxy can look into for secrets.
func acceptOnlyGzip(header http.Header) {
	accepted := strings.Join(header.Values("Accept-Encoding"), ",")
	if accepted == "" {
		return
	}
	header.Set("Accept-Encoding", "identity")
	for item := range strings.SplitSeq(strings.ToLower(accepted), ",") {
		if name, _, _ := strings.Cut(item, ";"); strings.TrimSpace(name) == "gzip" {
			header.Set("Accept-Encoding", strings.TrimSpace(item))
		}
	}
}

// encodingOf returns "" for a response that has none.
func encodingOf(res *http.Response) string {
	encoding := strings.ToLower(strings.Join(res.Header["Content-Encoding"], ","))
	if encoding == "identity" {
		return ""
	}
	return encoding
}

// maxSearched is the largest body that is held back until all of it has been searched for secrets.
const maxSearched = 8 << 20

func readWhole(res *http.Response) ([]byte, error) {
	whole, err := io.ReadAll(io.LimitReader(res.Body, maxSearched+1))
	if len(whole) > maxSearched {
		return nil, fmt.Errorf("the response must be searched whole for secrets, and is past the limit of %d MiB",
			maxSearched>>20)
	}
	setBody(res, bytes.NewReader(whole))
	return whole, err
}

// unpack leaves a body in gzip as it is if that has no secret, since it may be a stored object whose
// very bytes are wanted. It unpacks any other, to be scrubbed.
func (s scrubber) unpack(res *http.Response) (isClean bool, err error) {
	// This one is packed as it is sent, for a tool that unpacks it. It may be a stream with no end.
	isForTransport := res.ContentLength < 0 && strings.HasPrefix(res.Request.Header.Get("Accept-Encoding"), "gzip")
	if !isForTransport {
		packed, err := readWhole(res)
		if err != nil {
			return false, err
		}
		if s.isClean(packed) {
			return true, nil
		}
	}
	unpacked, err := gzip.NewReader(res.Body)
	if err != nil {
		return false, fmt.Errorf("the response can't be unpacked, to take secrets out of it: %w", err)
	}
	setBody(res, unpacked)
	res.Header.Del("Content-Encoding")
	res.ContentLength = -1
	return false, nil
}

// isClean reports whether all of some bytes unpack, and have no secret before or after that.
func (s scrubber) isClean(packed []byte) bool {
	if len(packed) == 0 {
		return true
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil || s.Text(string(packed)) != string(packed) {
		return false
	}
	before, after := sha256.New(), sha256.New()
	_, err = io.Copy(after, s.Reader(io.TeeReader(unpacked, before)))
	return err == nil && bytes.Equal(before.Sum(nil), after.Sum(nil))
}
