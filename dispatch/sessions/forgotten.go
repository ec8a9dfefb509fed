package sessions

import (
	"encoding/binary"
	"iter"
)

const (
	exactUpTo  = 100_000
	filterBits = 1 << 28 // 32 MiB
	bitsPerID  = 16
)

// forgotten is a set of ids in bounded memory. It never loses one. It is exact while it is small,
// and then becomes a Bloom filter, which may also claim an id that it was not given. That errs
// on the safe side: the session is unknown, and rules are read against its calls.
type forgotten struct {
	exact  map[ID]struct{}
	filter []uint64 // nil while the set is exact
}

func (f *forgotten) add(id ID) {
	if f.filter != nil {
		for word, mask := range bitsOf(id) {
			f.filter[word] |= mask
		}
		return
	}
	if f.exact == nil {
		f.exact = map[ID]struct{}{}
	}
	f.exact[id] = struct{}{}
	if len(f.exact) > exactUpTo {
		f.filter = make([]uint64, filterBits/64)
		for id := range f.exact {
			f.add(id)
		}
		f.exact = nil
	}
}

func (f *forgotten) mayHave(id ID) bool {
	if f.filter == nil {
		_, has := f.exact[id]
		return has
	}
	for word, mask := range bitsOf(id) {
		if f.filter[word]&mask == 0 {
			return false
		}
	}
	return true
}

// bitsOf yields an id's places in the filter. The id is a hash already, so two parts of it
// serve as a start and a stride. The stride is odd, so no place comes twice.
func bitsOf(id ID) iter.Seq2[uint64, uint64] {
	return func(yield func(word, mask uint64) bool) {
		start := binary.LittleEndian.Uint64(id[:])
		stride := binary.LittleEndian.Uint64(id[8:]) | 1
		for i := range uint64(bitsPerID) {
			bit := (start + i*stride) % filterBits
			if !yield(bit/64, 1<<(bit%64)) {
				return
			}
		}
	}
}
