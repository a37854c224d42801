package webhook

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const usualRequest = `{"kind":"TokenReview","apiVersion":"authentication.k8s.io/v1","metadata":{},` +
	`"spec":{"token":"T","audiences":["api"]},"status":{"user":{}}}`

// FuzzRequestDecoder sends a request twice, with different text in place of T.
func FuzzRequestDecoder(f *testing.F) {
	for _, second := range []string{"other", "", `a\u0041\"`, `a","token":"b`, `"`, "zoë\xff"} {
		f.Add(usualRequest, "first", second)
	}
	f.Add(`{"kind":"T","spec":{"token":"first"}}`, "first", "other")
	f.Add(`{"spec":{"token":"T","token":"first"}}`, "first", "other")
	f.Add(`{"spec":{"token":"T","audiences":["T"]}}`, "first", "other")
	f.Fuzz(func(t *testing.T, template, first, second string) {
		var decoder requestDecoder
		for _, text := range []string{first, second} {
			body := []byte(strings.ReplaceAll(template, `"T"`, `"`+text+`"`))
			var want reviewRequest
			err := json.Unmarshal(body, &want)
			got, ok := decoder.decode(body)
			require.Equal(t, err == nil, ok)
			if ok {
				require.Equal(t, want, got)
			}
		}
	})
}

func TestTheDecoderRecognisesARequestAndKeepsNoToken(t *testing.T) {
	var decoder requestDecoder
	decoder.decode([]byte(strings.Replace(usualRequest, `"T"`, `"s3cret"`, 1)))
	shape := decoder.last.Load()
	require.NotNil(t, shape)
	assert.NotContains(t, string(shape.head)+string(shape.tail)+shape.request.Spec.Token, "s3cret")
	decoder.decode([]byte(usualRequest))
	assert.Same(t, shape, decoder.last.Load())
}

func TestAnAcceptanceIsWhatEncodingJSONWouldWrite(t *testing.T) {
	text := rapid.OneOf(rapid.StringN(1, 8, -1), rapid.StringMatching(`[a"\\,]{1,4}`))
	rapid.Check(t, func(t *rapid.T) {
		id := Identity{text.Draw(t, "user"), text.Draw(t, "uid"), rapid.SliceOf(text).Draw(t, "groups"), text.Draw(t, "id")}
		want := appendStatus(nil, reviewStatus{Authenticated: true, User: &userInfo{
			id.User, id.UID, id.Groups, map[string][]string{credentialKey: {credentialPrefix + id.TokenID}},
		}})
		require.JSONEq(t, string(want), string(appendAcceptance(nil, id)))
	})
}
