package webhook

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync/atomic"
)

const (
	reviewKind    = "TokenReview"
	reviewV1      = "authentication.k8s.io/v1"
	reviewV1Beta1 = "authentication.k8s.io/v1beta1"

	// credentialKey is where Kubernetes' own authenticators name the credential
	// that a request used. The audit log records it under user.extra.
	credentialKey    = "authentication.kubernetes.io/credential-id"
	credentialPrefix = "MusterTokenID="
)

// reviewRequest is the question in a TokenReview, the same in v1 and v1beta1.
type reviewRequest struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Token     string   `json:"token"`
		Audiences []string `json:"audiences,omitempty"`
	} `json:"spec"`
}

// requestDecoder decodes requests. Those of an API server differ only in their
// token, and encoding/json costs more than all the rest of a review, so it
// remembers what stood around the last token and recognises it.
type requestDecoder struct{ last atomic.Pointer[requestShape] }

type requestShape struct {
	head, tail []byte
	request    reviewRequest
}

// decode gives what json.Unmarshal would.
func (d *requestDecoder) decode(body []byte) (reviewRequest, bool) {
	if shape := d.last.Load(); shape != nil {
		rest, sameHead := bytes.CutPrefix(body, shape.head)
		if tok, sameTail := bytes.CutSuffix(rest, shape.tail); sameHead && sameTail && isPlain(tok) {
			request := shape.request
			request.Spec.Token = string(tok)
			return request, true
		}
	}
	var request reviewRequest
	if json.Unmarshal(body, &request) != nil {
		return reviewRequest{}, false
	}
	d.learn(body, request.Spec.Token)
	return request, true
}

func (d *requestDecoder) learn(body []byte, tok string) {
	head, tail, found := bytes.Cut(body, []byte(`"`+tok+`"`))
	if !found {
		return
	}
	shape := &requestShape{head: slices.Concat(head, []byte(`"`)), tail: slices.Concat([]byte(`"`), tail)}
	// Only if a random word comes out as the token is the gap the token's.
	probe := rand.Text()
	if json.Unmarshal(slices.Concat(shape.head, []byte(probe), shape.tail), &shape.request) == nil && shape.request.Spec.Token == probe {
		d.last.Store(shape)
	}
}

// reviewStatus is the answer in a TokenReview.
type reviewStatus struct {
	Authenticated bool      `json:"authenticated"`
	User          *userInfo `json:"user,omitempty"`
	Audiences     []string  `json:"audiences,omitempty"`
	Error         string    `json:"error,omitempty"`
}

type userInfo struct {
	Username string              `json:"username"`
	UID      string              `json:"uid,omitempty"`
	Groups   []string            `json:"groups,omitempty"`
	Extra    map[string][]string `json:"extra,omitempty"`
}

func appendStatus(out []byte, status reviewStatus) []byte {
	encoded, _ := json.Marshal(status) // Any strings can be encoded.
	return append(out, encoded...)
}

// appendAcceptance is appendStatus for a token in the file, without reflection.
// It names no audience, which makes the token valid for the API server alone,
// and for no other service that asks for a review.
func appendAcceptance(out []byte, id Identity) []byte {
	out = appendString(append(out, `{"authenticated":true,"user":{"username":`...), id.User)
	out = appendString(append(out, `,"uid":`...), id.UID)
	if len(id.Groups) > 0 {
		out = append(out, `,"groups":[`...)
		for _, group := range id.Groups {
			out = append(appendString(out, group), ',')
		}
		out[len(out)-1] = ']'
	}
	if id.TokenID != "" {
		out = appendString(append(out, `,"extra":{"`+credentialKey+`":[`...), credentialPrefix+id.TokenID)
		out = append(out, "]}"...)
	}
	return append(out, "}}"...)
}

func appendString(out []byte, s string) []byte {
	if isPlain(s) {
		return append(append(append(out, '"'), s...), '"')
	}
	quoted, _ := json.Marshal(s) // Any string can be encoded.
	return append(out, quoted...)
}

// isPlain reports whether text stands for itself inside a JSON string.
func isPlain[T string | []byte](text T) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return false
		}
	}
	return true
}
