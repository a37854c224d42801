package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/juju/errors"
)

// Each line ends in two hashes: "prev", where the chain stood before it, and
// "hash", of all of the line up to that key. The chain then stands at "hash",
// or at "resumes" in a line that has that key. A line of the first release has
// neither, and moves the chain to the hash of where it stood and the line.
const (
	resumesKey = `,"resumes":"`
	prevKey    = `,"prev":"`
	hashKey    = `,"hash":"`
	hashDigits = 32
)

// Hash is the first half of a SHA-256, in hex.
type Hash string

func hashOf(data []byte) Hash {
	sum := sha256.Sum256(data)
	var digits [hashDigits]byte
	hex.Encode(digits[:], sum[:hashDigits/2])
	return Hash(digits[:])
}

// Valid reports whether h has the form of a hash.
func (h Hash) Valid() bool {
	_, err := hex.DecodeString(string(h))
	return err == nil && len(h) == hashDigits
}

// link is a line's part in the chain. It is zero for a line that has none.
type link struct {
	prev, hash, resumes Hash
	// hashed is what hash is of.
	hashed []byte
}

func linkOf(raw []byte) link {
	hashed, hash := cutHash(bytes.TrimSuffix(raw, []byte("}")), hashKey)
	rest, prev := cutHash(hashed, prevKey)
	if hash == "" || prev == "" {
		return link{}
	}
	_, resumes := cutHash(rest, resumesKey)
	return link{prev, hash, resumes, hashed}
}

// cutHash takes a key and its hash off the end of text, if they are there.
func cutHash(text []byte, key string) ([]byte, Hash) {
	start := len(text) - len(key) - hashDigits - len(`"`)
	if start < 0 || string(text[start:start+len(key)]) != key {
		return text, ""
	}
	return text[:start], Hash(text[start+len(key) : len(text)-1])
}

// next returns where the chain stands after a line.
func (l link) next(before Hash, raw []byte) Hash {
	switch {
	case l.resumes != "":
		return l.resumes
	case l.hash != "":
		return l.hash
	}
	return hashOf(append([]byte(before), raw...))
}

// chain writes lines that follow on from one another.
type chain struct {
	bytes.Buffer
	// at is where the chain stands. If it is empty, the next line starts one.
	at Hash
}

func (c *chain) add(line Line, resumes Hash) error {
	start, encoder := c.Len(), json.NewEncoder(c)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(line); err != nil {
		return errors.Annotate(err, "cannot encode an audit line")
	}
	c.Truncate(c.Len() - len("}\n"))
	if c.at == "" {
		c.at = hashOf(c.Bytes()[start:])
	}
	if resumes != "" {
		c.WriteString(resumesKey + string(resumes) + `"`)
	}
	c.WriteString(prevKey + string(c.at) + `"`)
	c.at = hashOf(c.Bytes()[start:])
	c.WriteString(hashKey + string(c.at) + "\"}\n")
	return nil
}
