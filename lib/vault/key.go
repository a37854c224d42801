package vault

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/juju/errors"
)

// ErrNoKey says that Vault is in order, and holds no key.
const ErrNoKey = errors.ConstError("Vault holds no key")

const (
	// KeySize is a key's length. Its characters are the bytes of an AES-256 key.
	KeySize  = 32
	keyField = "encryption_key"
)

// NewKey draws a key of letters and digits, which the stock charm can read too.
func NewKey(random io.Reader) ([]byte, error) {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	var key []byte
	for drawn := make([]byte, 1); len(key) < KeySize; {
		if _, err := io.ReadFull(random, drawn); err != nil {
			return nil, errors.Annotate(err, "cannot draw a key")
		}
		if i := int(drawn[0] % 64); i < len(alphabet) {
			key = append(key, alphabet[i])
		}
	}
	return key, nil
}

// Session is a minute's access to an application's mount.
type Session struct {
	client client
	mount  string
}

// URL names the server that gave the session.
func (s *Session) URL() string { return s.client.servers[0].URL }

// Path is where the key lies in Vault.
func (s *Session) Path() string { return s.mount + "/kv/app" }

// record takes only Vault's own word that there is none. A missing mount is a
// 404 too, but one with a reason.
func (s *Session) record(ctx context.Context) (map[string]json.RawMessage, error) {
	answer := struct{ Data map[string]json.RawMessage }{map[string]json.RawMessage{}}
	err := s.client.call(ctx, http.MethodGet, s.Path(), nil, &answer)
	if r, is := errors.AsType[refusal](err); is && r.status == http.StatusNotFound && len(r.reasons) == 0 {
		return answer.Data, nil
	}
	return answer.Data, errors.Annotatef(err, "cannot read %s", s.Path())
}

// Key returns the key, or ErrNoKey.
func (s *Session) Key(ctx context.Context) ([]byte, error) {
	record, err := s.record(ctx)
	if err != nil {
		return nil, err
	}
	if record[keyField] == nil {
		return nil, ErrNoKey
	}
	var key string
	if json.Unmarshal(record[keyField], &key) != nil || len(key) != KeySize {
		return nil, errors.Errorf("%s at %s in Vault is not %d characters: put the right key back", keyField, s.Path(), KeySize)
	}
	return []byte(key), nil
}

// Store puts a key in Vault unless one is there, and returns what Vault then
// holds. The mount cannot compare and set, so only the leader may call it.
func (s *Session) Store(ctx context.Context, key []byte) ([]byte, error) {
	record, err := s.record(ctx)
	if err != nil {
		return nil, err
	}
	if record[keyField] == nil {
		fields := map[string]any{keyField: string(key)}
		for name, value := range record {
			fields[name] = value
		}
		if err := s.client.call(ctx, http.MethodPost, s.Path(), fields, nil); err != nil {
			return nil, errors.Annotatef(err, "cannot write %s", s.Path())
		}
	}
	return s.Key(ctx)
}
