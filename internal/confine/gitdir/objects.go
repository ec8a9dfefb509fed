package gitdir

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"sort"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// A store holds a repository's objects, each loose in a file or in a pack: see gitformat-pack(5).
// Its files may be damaged or hostile, so each size and offset in them is checked.
type store struct {
	dirs  []string // its own, and those that it borrows from
	packs []string // without the extension
}

func openStore(dir string) *store {
	s := &store{dirs: []string{dir}}
	alternates, _ := ReadFile(filepath.Join(dir, "info", "alternates")) // few have one
	for line := range strings.Lines(string(alternates)) {
		s.dirs = append(s.dirs, disk.From(dir, strings.TrimSpace(line)))
	}
	for _, dir := range s.dirs {
		entries, _ := os.ReadDir(filepath.Join(dir, "pack")) // what is missed counts as not committed
		for _, entry := range entries {
			if name, isIndex := strings.CutSuffix(entry.Name(), ".idx"); isIndex {
				s.packs = append(s.packs, filepath.Join(dir, "pack", name))
			}
		}
	}
	return s
}

// read returns an object's content, or nil.
func (s *store) read(id ID) []byte {
	if id == "" {
		return nil
	}
	digits := hex.EncodeToString([]byte(id))
	for _, dir := range s.dirs {
		if loose, err := ReadFile(filepath.Join(dir, digits[:2], digits[2:])); err == nil {
			_, content, _ := bytes.Cut(inflate(bytes.NewReader(loose)), []byte{0})
			return content
		}
	}
	for _, name := range s.packs {
		if content := readPacked(name, id); content != nil {
			return content
		}
	}
	return nil
}

func inflate(compressed io.Reader) []byte {
	r, err := zlib.NewReader(compressed)
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(r, maxSize))
	if err != nil || len(data) == maxSize {
		return nil
	}
	return data
}

func readPacked(name string, id ID) []byte {
	index, err := openRegular(name + ".idx")
	if err != nil {
		return nil
	}
	defer index.Close()
	offset := offsetOf(index, id)
	if offset == 0 {
		return nil
	}
	data, err := openRegular(name + ".pack")
	if err != nil {
		return nil
	}
	defer data.Close()
	return unpack(index, data, offset, len(id))
}

func openRegular(path string) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, errUnreadable
	}
	return os.Open(path)
}

// offsetOf returns where in its pack an object is, or 0. An index of version 2 has a header
// and 256 running counts, and then tables of sorted ids, checksums, offsets and large offsets.
func offsetOf(index io.ReaderAt, id ID) int64 {
	at := func(offset, size int64) []byte {
		data := make([]byte, size)
		_, _ = index.ReadAt(data, offset) // zeros lead to no object
		return data
	}
	const header = "\xfftOc\x00\x00\x00\x02"
	const ids = int64(len(header)) + 256*4
	if string(at(0, int64(len(header)))) != header {
		return 0
	}
	count := int64(binary.BigEndian.Uint32(at(ids-4, 4)))
	idSize := int64(len(id))
	place, found := sort.Find(int(count), func(i int) int {
		return bytes.Compare([]byte(id), at(ids+int64(i)*idSize, idSize))
	})
	if !found {
		return 0
	}
	offsets := ids + count*(idSize+4)
	offset := int64(binary.BigEndian.Uint32(at(offsets+int64(place)*4, 4)))
	const isLarge = 1 << 31
	if offset&isLarge == 0 {
		return offset
	}
	largeOffsets := offsets + count*4
	return int64(binary.BigEndian.Uint64(at(largeOffsets+(offset-isLarge)*8, 8)))
}

// The types of a packed object that is stored as changes to another.
const (
	deltaByOffset = 6
	deltaByID     = 7
)

// unpack returns the content of the object at an offset in a pack, or nil.
func unpack(index, pack io.ReaderAt, offset int64, idSize int) []byte {
	const maxChain = 4095 // as in git
	var deltas [][]byte
	held := 0
	for offset > 0 && len(deltas) <= maxChain && held < maxSize {
		r := bufio.NewReader(io.NewSectionReader(pack, offset, maxSize))
		first, err := r.ReadByte()
		if err == nil && first&0x80 != 0 {
			_, err = binary.ReadUvarint(r) // the rest of its size
		}
		if err != nil {
			return nil
		}
		switch first >> 4 & 7 {
		case deltaByOffset:
			offset -= readNumber(r)
		case deltaByID:
			base := make([]byte, idSize)
			_, _ = io.ReadFull(r, base) // zeros lead to no object
			offset = offsetOf(index, ID(base))
		default:
			return applyAll(inflate(r), deltas)
		}
		delta := inflate(r)
		if delta == nil {
			return nil
		}
		deltas = append(deltas, delta)
		held += len(delta)
	}
	return nil
}

// readNumber reads git's own kind of varint, whose highest bits come first.
func readNumber(r io.ByteReader) int64 {
	n := int64(-1)
	for range binary.MaxVarintLen64 {
		b, _ := r.ReadByte() // at the end of the data, what is read next fails
		n = (n+1)<<7 | int64(b&0x7f)
		if b&0x80 == 0 {
			break
		}
	}
	return n
}

// applyAll applies deltas from the last to the first.
func applyAll(content []byte, deltas [][]byte) []byte {
	made := 0
	for i := len(deltas) - 1; i >= 0 && content != nil; i-- {
		content = apply(content, deltas[i])
		made += len(content)
		if made > 16*maxSize { // which bounds the time too
			return nil
		}
	}
	return content
}

// apply returns what a delta makes of its base, or nil.
func apply(base, delta []byte) []byte {
	r := bytes.NewBuffer(delta)
	baseSize, _ := binary.ReadUvarint(r) // a failure shows in the next read
	size, err := binary.ReadUvarint(r)
	if err != nil || baseSize != uint64(len(base)) || size > maxSize {
		return nil
	}
	// Each bit of present says whether one byte of the number is there.
	number := func(present byte) (n int64) {
		for i := range 4 {
			if present&(1<<i) != 0 {
				b, _ := r.ReadByte() // a delta that is cut short gives the wrong size
				n |= int64(b) << (8 * i)
			}
		}
		return n
	}
	var made []byte
	for r.Len() > 0 && uint64(len(made)) <= size {
		instruction, _ := r.ReadByte()
		if instruction&0x80 == 0 { // it is the length of what follows
			made = append(made, r.Next(int(instruction))...)
			continue
		}
		from := number(instruction & 0xf)
		length := number(instruction >> 4 & 7)
		if length == 0 {
			length = 1 << 16
		}
		if from+length > int64(len(base)) {
			return nil
		}
		made = append(made, base[from:from+length]...)
	}
	if uint64(len(made)) != size {
		return nil
	}
	return made
}
