// Package wire holds the encodings that several relation interfaces share.
package wire

import "encoding/json"

// JSON encodes plain data, with map keys in order. It panics on a type that
// JSON cannot hold, which is a bug in the caller.
func JSON(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}
