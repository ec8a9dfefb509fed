package ledger

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/internal/hint"
)

// Signatures have the form that `ssh-keygen -Y sign` makes. The namespace
// keeps a login or a signed commit from passing as a ledger entry.
const (
	namespace     = "toolgrade-ledger"
	signatureHash = "sha512"
	minRSABits    = 2048
)

var signatureMagic = [6]byte{'S', 'S', 'H', 'S', 'I', 'G'}

type signatureBlob struct {
	Magic     [6]byte
	Version   uint32
	PublicKey []byte
	Namespace string
	Reserved  string
	Hash      string
	Signature []byte
}

func toBeSigned(body []byte) []byte {
	sum := sha512.Sum512(body)
	return ssh.Marshal(struct {
		Magic                     [6]byte
		Namespace, Reserved, Hash string
		Sum                       []byte
	}{signatureMagic, namespace, "", signatureHash, sum[:]})
}

func wrap(key ssh.PublicKey, signature []byte) []byte {
	return ssh.Marshal(signatureBlob{signatureMagic, 1, key.Marshal(), namespace, "", signatureHash, signature})
}

func sign(signer ssh.Signer, body []byte) (string, error) {
	key := signer.PublicKey()
	var sig *ssh.Signature
	var err error
	if chooser, ok := signer.(ssh.AlgorithmSigner); ok && key.Type() == ssh.KeyAlgoRSA {
		sig, err = chooser.SignWithAlgorithm(rand.Reader, toBeSigned(body), ssh.KeyAlgoRSASHA512)
	} else {
		sig, err = signer.Sign(rand.Reader, toBeSigned(body))
	}
	if err != nil {
		return "", fmt.Errorf("the key %s did not sign: %w", ssh.FingerprintSHA256(key), err)
	}
	signature := base64.StdEncoding.EncodeToString(wrap(key, ssh.Marshal(sig)))
	if !verify(key, body, signature) {
		name := ssh.FingerprintSHA256(key)
		err := fmt.Errorf("the key %s made a signature that is not valid, or that rests on SHA-1", name)
		return "", hint.Wrap(err, "sign with an Ed25519 key, or with a newer ssh-agent")
	}
	return signature, nil
}

func verify(key ssh.PublicKey, body []byte, signature string) bool {
	raw, err := base64.StdEncoding.DecodeString(signature)
	var blob signatureBlob
	var sig ssh.Signature
	return err == nil &&
		ssh.Unmarshal(raw, &blob) == nil && bytes.Equal(raw, wrap(key, blob.Signature)) &&
		ssh.Unmarshal(blob.Signature, &sig) == nil && sig.Format != ssh.KeyAlgoRSA &&
		key.Verify(toBeSigned(body), &sig) == nil
}

// usable refuses a key that is weak, or whose limits the ledger would not enforce.
func usable(key ssh.PublicKey) error {
	const next = "make a key with `ssh-keygen -t ed25519`"
	if key == nil {
		return hint.Wrap(errors.New("the key is nil"), next)
	}
	switch key.Type() {
	case ssh.KeyAlgoED25519, ssh.KeyAlgoSKED25519, ssh.KeyAlgoSKECDSA256,
		ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521:
		return nil
	case ssh.KeyAlgoRSA:
		// An agent's keys are opaque until they are parsed again.
		parsed, _ := ssh.ParsePublicKey(key.Marshal())
		if c, ok := parsed.(ssh.CryptoPublicKey); ok {
			if pub, ok := c.CryptoPublicKey().(*rsa.PublicKey); ok && pub.N.BitLen() >= minRSABits {
				return nil
			}
		}
		return hint.Wrap(errors.New("an RSA key of fewer than 2048 bits cannot be an approver"), next)
	}
	return hint.Wrap(fmt.Errorf("a key of type %q cannot be an approver", key.Type()), next)
}
