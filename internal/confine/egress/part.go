package egress

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// A bodyPart is what a request with a secret asks for of a body.
//
// A tool could fetch an echo of its secret in pieces, none of which a scrubber would know. So the proxy
// asks for a margin on each side that is as long as any secret, scrubs all that, and cuts the margins
// off. A secret that reaches into the part then lies whole in what was scrubbed.
type bodyPart struct {
	scrubber scrubber

	first, last int64 // the offsets of its ends. With no range, it is all of the body
	suffix      int64 // if not 0, it is the last so many bytes instead
	isOfItems   bool  // its range does not count bytes, but pages through a list
}

// rangeHeaders are those that ask for a part. Azure's clients use the second, which counts before the first.
var rangeHeaders = []string{"Range", "X-Ms-Range"}

var oneRange = lazy.Regexp(`(?i)^bytes=(?:([0-9]{1,18})-([0-9]{0,18})|-([1-9][0-9]{0,17}))$`)

// widen adds the margins to a request's range. It leaves one that it can't read, since [bodyPart.cut]
// goes by what the response says that it holds.
func widen(header http.Header, s scrubber) *bodyPart {
	p := &bodyPart{scrubber: s, last: math.MaxInt64}
	margin := int64(s.Longest())
	for _, name := range rangeHeaders {
		asked := header.Get(name)
		m := oneRange.FindStringSubmatch(asked)
		switch {
		case asked == "":
		case m == nil:
			p.isOfItems = !strings.Contains(strings.ToLower(asked), "bytes")
			header.Del("Accept-Encoding")
		case m[3] != "":
			p.suffix = number(m[3])
			header.Set(name, fmt.Sprintf("bytes=-%d", p.suffix+margin))
		default:
			p.first = number(m[1])
			wider := fmt.Sprintf("bytes=%d-", max(p.first-margin, 0))
			if m[2] != "" {
				p.last = number(m[2])
				wider += fmt.Sprint(p.last + margin)
			}
			header.Set(name, wider)
		}
	}
	return p
}

// number reads digits that a pattern has matched, and that are too few to overflow.
func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

var contentRange = lazy.Regexp(`(?i)^bytes ([0-9]{1,18})-([0-9]{1,18})/([0-9]{1,18})$`)

var errPart = errors.New("secrets can't be taken out of such a part of a body; ask for all of it, " +
	"or for one range of bytes of a body that is not packed")

// cut makes a response of 206 the scrubbed part that the tool asked for.
func (p *bodyPart) cut(res *http.Response) error {
	m := contentRange.FindStringSubmatch(res.Header.Get("Content-Range"))
	if m == nil {
		return p.passItems(res)
	}
	start, end, size := number(m[1]), number(m[2]), number(m[3])
	first := p.first
	if p.suffix > 0 {
		first = max(size-p.suffix, 0)
	}
	// Only what has a margin, or the body's own end, on each side is safe.
	margin := int64(p.scrubber.Longest())
	safeStart, safeEnd := start, end
	if start > 0 {
		safeStart += margin
	}
	if end < size-1 {
		safeEnd -= margin
	}
	last := min(p.last, safeEnd)

	var length int64
	switch isPacked := encodingOf(res) != ""; {
	case first >= size: // only the margin lay inside the body
		res.StatusCode = http.StatusRequestedRangeNotSatisfiable
		res.Header.Set("Content-Range", fmt.Sprintf("bytes */%d", size))
		setBody(res, http.NoBody)
	case first < safeStart || last < first:
		return errPart
	case isPacked && first == 0 && last == size-1:
		return p.scrubber.body(res)
	case isPacked:
		return errPart
	default:
		scrubbed := p.scrubber.KeepingOffsets().Reader(res.Body)
		if _, err := io.CopyN(io.Discard, scrubbed, first-start); err != nil {
			return err
		}
		length = last - first + 1
		res.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", first, last, size))
		setBody(res, io.LimitReader(scrubbed, length))
	}
	res.ContentLength = length
	res.Header.Set("Content-Length", strconv.FormatInt(length, 10))
	if length != end-start+1 { // these are sums of what came
		res.Header.Del("Content-Md5")
		res.Header.Del("Content-Digest")
	}
	return nil
}

// passItems lets a page of a list through. It must be a whole array in JSON, so that no text in it is cut.
func (p *bodyPart) passItems(res *http.Response) error {
	if !p.isOfItems {
		return errPart
	}
	whole, err := readWhole(res)
	if err != nil {
		return err
	}
	if !json.Valid(whole) || !bytes.HasPrefix(bytes.TrimSpace(whole), []byte("[")) {
		return errPart
	}
	return p.scrubber.body(res)
}
