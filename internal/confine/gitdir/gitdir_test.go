package gitdir

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func shell(t testing.TB, dir, script string) {
	t.Helper()
	Program(t, "git")
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@a.test", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@a.test",
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// history leaves main at an early commit, whose trees a pack then holds as changes to later ones.
const history = `mkdir -p a/b; for i in $(seq 60); do echo $i > a/b/file$i; done; echo old > edited; ln -s edited link
	git add .; git commit -qm first; git checkout -qb later
	for i in 61 62 63; do echo $i > a/b/file$i; git add .; git commit -qm more; done; git checkout -q -
	`

// manyRefs fills several blocks of a reftable, ahead of the branch that is checked out.
const manyRefs = `for i in $(seq 500); do echo create refs/heads/a$i later; done | git update-ref --stdin; `

func TestCommittedAgreesWithGit(t *testing.T) {
	for name, c := range map[string]struct{ init, then, top string }{
		"loose":                                {"", "", "r"},
		"packed":                               {"", "git gc -q --aggressive", "r"},
		"deltas by id":                         {"", "git -c repack.useDeltaBaseOffset=false repack -qadf", "r"},
		"large offsets":                        {"", "git gc -q; cd .git/objects/pack; rm *.idx; git index-pack --index-version=2,64 *.pack", "r"},
		"SHA-256":                              {"--object-format=sha256", "git gc -q", "r"},
		"a linked tree":                        {"", "git worktree add -q --detach ../linked", "linked"},
		"borrowed objects":                     {"", "git clone -q --shared . ../clone", "clone"},
		"reftables":                            {"--ref-format=reftable", manyRefs + "git pack-refs --all; git branch -qD later", "r"},
		"reftables, SHA-256 and a linked tree": {"--ref-format=reftable --object-format=sha256", "git worktree add -q ../linked", "linked"},
	} {
		if testing.Short() && name != "packed" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if strings.Contains(c.init, "reftable") && exec.Command("git", "init", "--ref-format=reftable", t.TempDir()).Run() != nil {
				t.Skip("it needs git 2.45")
			}
			shell(t, dir, fmt.Sprintf("git init -q %s r; cd r; %s %s", c.init, history, c.then))
			top := filepath.Join(dir, c.top)
			shell(t, top, `echo new > edited; echo x > staged; git add staged edited; echo 61 > a/b/file61; printf '2\r\n' > a/b/file2`)
			r := Open(top, func(string) {})
			for file, want := range map[string]string{
				"a/b/file1": "same", "a/b/file60": "same", "a/b/file2": "same", "edited": "changed",
				"staged": "absent", "a/b/file61": "absent", "link": "absent",
			} {
				content, err := ReadFile(filepath.Join(top, file))
				OK(t, err)
				got := "absent"
				if id := r.Committed(filepath.Join(top, file)); id.Names(content) {
					got = "same"
				} else if id != "" {
					got = "changed"
				}
				if got != want {
					t.Errorf("%s is %s, not %s", file, got, want)
				}
			}
		})
	}
}

// smallTable is a reftable in which HEAD names the ref x.
const smallTable = "REFT\x01\x00\x10\x00" + "0000000011111111" + "r\x00\x00\x2a" + "\x00\x23HEAD\x00\x01x" + "\x00\x00\x1c\x00\x01"

func TestARefIsFoundInATable(t *testing.T) {
	if value, _ := findInTable([]byte(smallTable), "HEAD"); value != "ref: x" {
		t.Errorf("got %q", value)
	}
	if _, settled := findInTable([]byte(smallTable), "other"); settled {
		t.Error("an older table would not be asked")
	}
}

func FuzzAPack(f *testing.F) {
	dir := f.TempDir()
	shell(f, dir, "git init -q; "+history+"git gc -q --aggressive; cd .git/objects/pack; cp *.idx ../../index.bin; cp *.pack ../../pack.bin")
	index, err := os.ReadFile(filepath.Join(dir, ".git", "index.bin"))
	OK(f, err)
	pack, err := os.ReadFile(filepath.Join(dir, ".git", "pack.bin"))
	OK(f, err)
	f.Add(index, pack, int64(12))
	f.Add([]byte("abc"), []byte("\x03\x04\x91\x01\x02\x02xy"), int64(1))
	f.Add([]byte{}, []byte(smallTable), int64(0))
	f.Fuzz(func(t *testing.T, index, pack []byte, offset int64) {
		offsetOf(bytes.NewReader(index), ID(strings.Repeat("\x80", 20)))
		findInTable(pack, "HEAD")
		parseTree(string(pack), 20)
		for _, content := range [][]byte{unpack(bytes.NewReader(index), bytes.NewReader(pack), offset, 20), apply(index, pack)} {
			if len(content) > maxSize {
				t.Errorf("%d bytes", len(content))
			}
		}
	})
}
