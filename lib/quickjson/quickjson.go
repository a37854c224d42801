// Package quickjson reads JSON as encoding/json does, in a third of the time. It
// is for what grows with the cluster: the ledger, databags, records and the trail.
//
// It uses the Go team's mirror of encoding/json/v2, which Go has from 1.27 on.
package quickjson

import (
	"github.com/go-json-experiment/json"
	v1 "github.com/go-json-experiment/json/v1"
)

// The errors of encoding/json are left out, since they take a second pass over the text.
var (
	lenient = json.JoinOptions(v1.DefaultOptionsV1(), v1.ReportErrorsWithLegacySemantics(false))
	strict  = json.JoinOptions(lenient, json.RejectUnknownMembers(true))
)

// Unmarshal is json.Unmarshal, but it may have filled in part of the value when
// it fails, and its error can quote the text. It refuses a struct whose fields are
// all unexported, or that has two of one name, which json.Marshal would write.
func Unmarshal(text []byte, into any) error { return json.Unmarshal(text, into, lenient) }

// UnmarshalStrict is Unmarshal that also fails on a field which into lacks.
func UnmarshalStrict(text []byte, into any) error { return json.Unmarshal(text, into, strict) }
