package reactive

import "encoding/json"

// Text is an action's parameter that `juju run` may send as a number, as it does ttl=0.
type Text string

// UnmarshalJSON takes a string, or any other value as it is written.
func (t *Text) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) != nil {
		*t = Text(data)
	}
	return nil
}
