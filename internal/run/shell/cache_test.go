package shell

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestATrimKeepsTheCachesLastUsed(t *testing.T) {
	store := cacheStore(t.TempDir())
	const size = 1 << 20
	caches := []struct {
		name string
		age  time.Duration
		size int
		kept bool
	}{
		{name: "huge", age: time.Minute, size: 3 * size},
		{name: "recent", age: time.Hour, size: size, kept: true},
		{name: "earlier", age: 2 * time.Hour, size: size},
		{name: "small", age: 3 * time.Hour, kept: true},
		{name: verifierPrefix + "small", age: 3 * time.Hour},
		{name: "forgotten", age: maxCacheAge + time.Hour},
	}
	for _, each := range caches {
		c, err := store.open(each.name)
		testenv.OK(t, err)
		c.release()
		testenv.OK(t, os.WriteFile(filepath.Join(c.dir, "a"), make([]byte, each.size), 0o600))
		used := time.Now().Add(-each.age)
		testenv.OK(t, os.Chtimes(c.lock.Path(), used, used))
	}
	store.trim(2 * size)
	for _, each := range caches {
		if disk.Exists(filepath.Join(string(store), each.name)) != each.kept {
			t.Errorf("%+v", each)
		}
	}
}

func TestExpiringTestsFollowsNoLinkOutOfACache(t *testing.T) {
	cache := t.TempDir()
	outside := t.TempDir()
	testenv.OK(t, os.Symlink(outside, filepath.Join(cache, "go")))
	expireGoTests(cache)
	if entries, _ := os.ReadDir(outside); len(entries) > 0 {
		t.Errorf("it wrote %v", entries)
	}
}

func TestATrimFollowsNoLink(t *testing.T) {
	store := cacheStore(t.TempDir())
	outside := filepath.Join(t.TempDir(), "letter")
	testenv.OK(t, os.WriteFile(outside, []byte("kept"), 0o600))
	old := time.Now().Add(-2 * maxCacheAge)
	testenv.OK(t, os.Chtimes(outside, old, old))
	c, err := store.open("forgotten")
	testenv.OK(t, err)
	c.release()
	testenv.OK(t, os.Chtimes(c.lock.Path(), old, old))
	testenv.OK(t, os.Symlink(filepath.Dir(outside), filepath.Join(c.dir, "go")))
	testenv.OK(t, os.Symlink(outside, filepath.Join(string(store), trimmedFile)))
	store.trimIfDue()
	if text, _ := os.ReadFile(outside); string(text) != "kept" || disk.Exists(c.dir) {
		t.Errorf("the file outside has %q, or the old cache is still there", text)
	}
}
