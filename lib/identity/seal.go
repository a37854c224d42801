package identity

import (
	"bytes"
	"compress/flate"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/quickjson"
)

// A sealed ledger is "<format>:<base64>". The base64 holds a nonce and the
// AES-256-GCM encryption of the ledger's deflated JSON, with the format as
// additional data.
const (
	// Format is the newest version of the ledger that this code reads and
	// writes. Format 2 has a keyring where 1 has the service-account key. A
	// release that knows just format 1 also drops the fields that it does not know.
	Format = 2
	// KeySize is the length of a sealing key, in bytes.
	KeySize = 32

	maxLedgerBytes = 256 << 20
	// typicalInflation sizes the buffer for the JSON, so that it seldom has to grow.
	typicalInflation = 6
)

// Reasons for which a sealed ledger cannot be opened.
const (
	ErrNewerFormat = errors.ConstError("it was written by a newer release")
	ErrUnreadable  = errors.ConstError("it is damaged, or sealed under another key")
)

// Seal encrypts the ledger for the peer databag, which any reader of the model can see.
func Seal(l *Ledger, key []byte, random io.Reader) (string, error) {
	aead, err := newAEAD(key)
	if err != nil {
		return "", errors.Annotate(err, "cannot seal the ledger")
	}
	whole, err := l.encode()
	if err != nil {
		return "", errors.Annotate(err, "cannot encode the ledger")
	}
	var packed bytes.Buffer
	deflater, _ := flate.NewWriter(&packed, flate.BestSpeed) // Fails only for an unknown level.
	if err := json.NewEncoder(deflater).Encode(whole); err != nil {
		return "", errors.Annotate(err, "cannot encode the ledger")
	}
	if err := deflater.Close(); err != nil {
		return "", errors.Annotate(err, "cannot compress the ledger")
	}
	nonce := make([]byte, aead.NonceSize())
	if _, err := io.ReadFull(random, nonce); err != nil {
		return "", errors.Annotate(err, "cannot draw a nonce")
	}
	format := strconv.Itoa(l.format)
	return format + ":" + base64.StdEncoding.EncodeToString(aead.Seal(nonce, nonce, packed.Bytes(), []byte(format))), nil
}

// Open returns the ledger that Seal sealed. Its error is ErrNewerFormat or ErrUnreadable.
func Open(sealed string, key []byte) (*Ledger, error) {
	format, body, _ := strings.Cut(sealed, ":")
	version, err := strconv.Atoi(format)
	if err != nil {
		return nil, ErrUnreadable
	} else if version > Format {
		return nil, ErrNewerFormat
	}
	aead, err := newAEAD(key)
	if err != nil {
		return nil, ErrUnreadable
	}
	box, err := base64.StdEncoding.DecodeString(body)
	if err != nil || len(box) < aead.NonceSize() {
		return nil, ErrUnreadable
	}
	nonce, box := box[:aead.NonceSize()], box[aead.NonceSize():]
	packed, err := aead.Open(box[:0], nonce, box, []byte(format))
	if err != nil {
		return nil, ErrUnreadable
	}
	return decode(packed, version)
}

// decode passes on no error of the JSON decoder, which could quote a token.
func decode(packed []byte, format int) (*Ledger, error) {
	text := bytes.NewBuffer(make([]byte, 0, typicalInflation*len(packed)))
	if _, err := text.ReadFrom(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), maxLedgerBytes)); err != nil {
		return nil, ErrUnreadable
	}
	l := Ledger{format: format}
	if quickjson.UnmarshalStrict(text.Bytes(), &l) != nil {
		l = Ledger{format: format, source: text.Bytes()}
		if quickjson.Unmarshal(l.source, &l) != nil {
			return nil, ErrUnreadable
		}
	}
	if !l.sound() {
		return nil, ErrUnreadable
	}
	return &l, nil
}

// raiseFormat moves to the newest format once every control-plane unit reads
// it. One that could not open the ledger would miss its revocations.
func (d *Draft) raiseFormat() {
	older := func(unit string) bool { return d.reports[unit].Reads < Format }
	if d.format < Format && !slices.ContainsFunc(d.ControlPlane(), older) {
		d.format, d.changed = Format, true
	}
}

// sound checks what the rest of the package takes for granted.
func (l *Ledger) sound() bool {
	for i, h := range l.Holders {
		if h == nil || i > 0 && l.Holders[i-1].compare(h.Key) >= 0 {
			return false
		}
		if slices.ContainsFunc(h.Tokens, func(t Token) bool { return t.ID() == "" || h.Kind.Expires() && t.Terms == nil }) {
			return false
		}
	}
	return l.Generation > 0
}

func newAEAD(key []byte) (cipher.AEAD, error) {
	if len(key) != KeySize {
		return nil, errors.NotValidf("key of %d bytes", len(key))
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, errors.Trace(err)
	}
	return cipher.NewGCM(block)
}
