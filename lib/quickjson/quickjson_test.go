package quickjson_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/quickjson"
	"github.com/muster-charm/muster/lib/token"
)

type inner struct{ Name string }

type sample struct {
	inner
	Time   time.Time         `json:"time"`
	TTL    time.Duration     `json:"ttl"`
	Key    []byte            `json:"key"`
	Hashes []token.Hash      `json:"hashes"`
	Bag    map[string]string `json:"bag"`
	Next   *inner            `json:"next"`
}

func FuzzReadsAsEncodingJSONDoes(f *testing.F) {
	for _, seed := range []string{
		`{"time":"2030-01-02T03:04:05+01:00","ttl":600000000000,"key":"AAEC","hashes":["` + token.Value("a").Hash().String() + `"]}`,
		`{"name":"a","NEXT":{"Name":"b"},"unknown":[{}],"bag":{"a":"1","a":"2"}}`,
		`{"time":null,"key":null,"hashes":[],"bag":{},"next":null}`,
		"{\"Name\":\"\xff \\ud800 \\u00e9\"}",
		`null`, ``, `{"Name":"a"`, `{} {}`, `{"ttl":"10m"}`, `{"hashes":["0"]}`, `[]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var want, got sample
		if err := quickjson.Unmarshal(text, &got); json.Unmarshal(text, &want) != nil {
			require.Error(t, err)
		} else {
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}

func TestStrictRefusesAnUnknownFieldAtAnyDepth(t *testing.T) {
	assert.NoError(t, quickjson.UnmarshalStrict([]byte(`{"next":{"Name":"a"}}`), &sample{}))
	assert.Error(t, quickjson.UnmarshalStrict([]byte(`{"next":{"Age":1}}`), &sample{}))
}
