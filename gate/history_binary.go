package gate

import (
	"encoding/binary"
	"errors"
)

// historyVersion is the first byte of a stored history. Each use follows: the length of its name, its
// calls and the number of its times, then its labels, its name, and those times from the newest.
const historyVersion = 1

// versionWithWords is the first byte of one that has words. Their size and they come before the uses.
const versionWithWords = 2

const (
	wordSize   = 8
	useHeading = 3*wordSize + 3
)

var errNoHistory = errors.New("the data is not a history that this release can read")

// MarshalBinary returns the history in a form whose size does not grow past 2,000 calls of a tool.
// It is for a store that would otherwise replay every call. An unknown history has no such form.
func (h *History) MarshalBinary() ([]byte, error) {
	if h == nil {
		return nil, errors.New("the history is unknown")
	}
	h.noteLook()
	data := []byte{historyVersion}
	if h.words != "" {
		data = binary.LittleEndian.AppendUint64([]byte{versionWithWords}, uint64(len(h.words)))
		data = append(data, h.words...)
	}
	for _, u := range h.uses {
		for _, n := range []int{len(u.Name), u.Calls, u.timed} {
			data = binary.LittleEndian.AppendUint64(data, uint64(n))
		}
		data, _ = binary.Append(data, binary.LittleEndian, u.Labels) // it has a fixed size
		data = append(data, u.Name...)
		for m := u.newest; m != nil; m = m.older {
			data = binary.LittleEndian.AppendUint64(data, uint64(m.unixMicro))
		}
	}
	return data, nil
}

// UnmarshalBinary fills a new history with what [History.MarshalBinary] returned.
func (h *History) UnmarshalBinary(data []byte) error {
	words, data, err := cutWords(data)
	if err != nil {
		return err
	}
	var uses []*Use
	for len(data) > 0 {
		if len(data) < useHeading {
			return errNoHistory
		}
		word := func(i int) uint64 { return binary.LittleEndian.Uint64(data[i*wordSize:]) }
		nameLength, calls, timed := word(0), word(1), word(2)
		u := &Use{Calls: int(calls), timed: int(timed)}
		_, _ = binary.Decode(data[3*wordSize:], binary.LittleEndian, &u.Labels) // its bytes are there
		data = data[useHeading:]
		left := uint64(len(data))
		if timed == 0 || timed > 2*timesKept || u.Calls < u.timed || nameLength > left || timed*wordSize > left-nameLength {
			return errNoHistory
		}
		u.Name = string(data[:nameLength])
		data = data[nameLength:]
		moments := make([]moment, timed)
		for i := range moments {
			moments[i].unixMicro = int64(word(i))
			if i > 0 {
				moments[i-1].older = &moments[i]
			}
		}
		u.newest = &moments[0]
		data = data[timed*wordSize:]
		uses = append(uses, u)
	}
	h.uses = uses
	h.words = words
	return nil
}

// cutWords reads what comes before the uses.
func cutWords(data []byte) (words Words, uses []byte, err error) {
	if len(data) > 0 && data[0] == historyVersion {
		return "", data[1:], nil
	}
	if len(data) < 1+wordSize || data[0] != versionWithWords {
		return "", nil, errNoHistory
	}
	size, rest := binary.LittleEndian.Uint64(data[1:]), data[1+wordSize:]
	if size == 0 || size > uint64(min(len(rest), MaxWordsSize)) {
		return "", nil, errNoHistory
	}
	return Words(rest[:size]), rest[size:], nil
}
