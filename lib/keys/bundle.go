package keys

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
)

// Prune returns a PEM bundle without those of Muster's authorities that are not
// in current. It leaves everyone else's, and reports whether it took any out.
func Prune(bundle, current []byte) (pruned []byte, changed bool) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		text := pem.EncodeToMemory(block)
		cert, err := x509.ParseCertificate(block.Bytes)
		if err == nil && (cert.Subject.CommonName == frontProxyCAName || cert.Subject.CommonName == clientCAName) && !bytes.Contains(current, text) {
			changed = true
			continue
		}
		pruned = append(pruned, text...)
	}
	return pruned, changed
}
