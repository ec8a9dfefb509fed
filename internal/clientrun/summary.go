package clientrun

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// A hook is a new process at each call, so it starts from a summary of the run's record. That is only
// a shortcut: one that is missing, damaged or of another record is passed over, and the record is read whole.
//
// Its bytes are a checksum, the length of the record that it covers, and the history up to there.
const (
	checksumEnd = 4
	lengthEnd   = checksumEnd + 8
)

// sumEvery is the most of a record that a process reads without leaving a new summary: about 250 calls.
const sumEvery = 32 << 10

// checksum covers a summary and the last lines that it sums up, whose times tie it to this record.
func (s *Session) checksum(summary []byte, length int64) (sum uint32, ok bool) {
	last := make([]byte, 256)
	if _, err := s.file.ReadAt(last, length-int64(len(last))); err != nil {
		return 0, false
	}
	return crc32.Update(crc32.ChecksumIEEE(last), crc32.IEEETable, summary[checksumEnd:]), true
}

// resume starts from the summary, if there is a good one.
func (s *Session) resume() {
	summary, err := limit.ReadFile(s.summary, limit.Message)
	if err != nil || len(summary) < lengthEnd {
		return
	}
	length := int64(binary.LittleEndian.Uint64(summary[checksumEnd:]))
	if sum, ok := s.checksum(summary, length); !ok || sum != binary.LittleEndian.Uint32(summary) {
		return
	}
	history := new(gate.History)
	if history.UnmarshalBinary(summary[lengthEnd:]) != nil {
		return
	}
	s.history = history
	s.read = length
	s.summed = length
}

// sumUp leaves a summary of all that has been read.
func (s *Session) sumUp() {
	s.summed = s.read // also if this fails, so that it is not tried at each call
	history, err := s.history.MarshalBinary()
	if err != nil {
		return
	}
	summary := binary.LittleEndian.AppendUint64(make([]byte, checksumEnd), uint64(s.read))
	summary = append(summary, history...)
	if sum, ok := s.checksum(summary, s.read); ok {
		binary.LittleEndian.PutUint32(summary, sum)
		_ = disk.Replace(s.summary, summary, 0o600)
	}
}
