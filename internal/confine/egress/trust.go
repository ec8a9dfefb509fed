package egress

import (
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// trustVariables are where programs look for the certificates to trust.
var trustVariables = []string{
	"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO",
	"AWS_CA_BUNDLE", "HTTPLIB2_CA_CERTS", "DENO_CERT",
}

// Trust writes the proxy's certificate into a folder that the tool can read, and returns the
// variables that make programs trust it. They go after the tool's own, which are in env.
func (p *Proxy) Trust(dir string, env []string) (added []string, err error) {
	certificate := filepath.Join(dir, ".toolgrade-ca.pem")
	keyStore := filepath.Join(dir, ".toolgrade-ca.jks")
	wgetSettings := filepath.Join(dir, ".toolgrade-wgetrc")
	files := map[string][]byte{
		certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.authority.der}),
		keyStore:    javaKeyStore(p.authority.der),
		// wget would also keep a host's HSTS header in the home folder, and that write would be refused.
		wgetSettings: []byte("ca_certificate = " + certificate + "\nhsts = off\n"),
	}
	for path, content := range files {
		if err := os.WriteFile(path, content, 0o400); err != nil {
			return nil, err
		}
	}
	for _, name := range trustVariables {
		added = append(added, name+"="+certificate)
	}
	return append(added, "SYSTEM_WGETRC="+wgetSettings, javaOptions(env, keyStore)), nil
}

// javaOptions returns the variable that every JVM reads, with the tool's own options first.
func javaOptions(env []string, keyStore string) string {
	const name = "JAVA_TOOL_OPTIONS="
	own := name
	for _, assignment := range env {
		if strings.HasPrefix(assignment, name) {
			own = assignment + " "
		}
	}
	const property = "-Djavax.net.ssl.trustStore"
	return fmt.Sprintf(`%s%s="%s" %[2]sType=JKS %[2]sPassword=`, own, property, keyStore)
}

// javaKeyStore returns a store in the format JKS with one trusted certificate. It ends with no
// checksum, which Java reads only if it is given a password.
func javaKeyStore(der []byte) []byte {
	const magic, version, entries, trustedCertificate = 0xfeedfeed, 2, 1, 2
	var store []byte
	addText := func(text string) {
		store = binary.BigEndian.AppendUint16(store, uint16(len(text)))
		store = append(store, text...)
	}
	for _, word := range []uint32{magic, version, entries, trustedCertificate} {
		store = binary.BigEndian.AppendUint32(store, word)
	}
	addText("toolgrade")                            // its alias
	store = binary.BigEndian.AppendUint64(store, 0) // its date
	addText("X.509")
	store = binary.BigEndian.AppendUint32(store, uint32(len(der)))
	return append(store, der...)
}
