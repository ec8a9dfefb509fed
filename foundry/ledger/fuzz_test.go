package ledger

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// An entry gets its right hash, which a fuzzer would never find, and is followed by any bytes.
func FuzzRead(f *testing.F) {
	root, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public()) // which has signed nothing
	if err != nil {
		f.Fatal(err)
	}
	start := `{"version":1,"seq":1,"time":"2026-01-01T00:00:00Z","signer":"` + ssh.FingerprintSHA256(root) + `",`
	f.Add(start+`"kind":"enable","project":"p","tools":[{"name":"t","record":{"a":1}}]}`, "U1NIU0lHAAAAAQ==", "\r\n{\"hash\":")
	f.Add(start+`"kind":"add-approver","key":"`+keyText(root)+`"}`, "", "\n\n\x00\x00")
	f.Fuzz(func(t *testing.T, body, signature, rest string) {
		file := fmt.Sprintf(`{"hash":%q,"entry":%s,"signature":%q}%s`, hashOf([]byte(body), signature), body, signature, rest)
		var st fileState
		if err := st.scan(strings.NewReader(file), "ledger"); err != nil || st.end > int64(len(file)) {
			t.Fatalf("it read to %d of %d: %v", st.end, len(file), err)
		}
		view, _ := emptyView([]ssh.PublicKey{root}).extend(st.Lines)
		for e, fault := range view.Entries() {
			if fault == nil && !e.Kind.unsigned() || len(view.Approvers()) != 1 {
				t.Errorf("%+v counts", e)
			}
		}
	})
}

// A signature holds for its own body alone, and a line of the approvers gives a key that can be written again.
func FuzzSignature(f *testing.F) {
	signer, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		f.Fatal(err)
	}
	const signed = "body"
	signature, err := sign(signer, []byte(signed))
	if err != nil {
		f.Fatal(err)
	}
	genuine, _ := base64.StdEncoding.DecodeString(signature)
	f.Add(signed, genuine, keyText(signer.PublicKey())+" a comment")
	f.Fuzz(func(t *testing.T, body string, blob []byte, line string) {
		holds := verify(signer.PublicKey(), []byte(body), base64.StdEncoding.EncodeToString(blob))
		if holds != (body == signed && bytes.Equal(blob, genuine)) {
			t.Errorf("that %x holds for %q is %t", blob, body, holds)
		}
		if key, err := parseKey(line); err == nil && usable(key) == nil {
			if again, err := parseKey(keyText(key)); err != nil || !sameKey(again, key) {
				t.Errorf("%q is not read again: %v", line, err)
			}
		}
	})
}
