package rollout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/lib/rollout"
)

func TestNext(t *testing.T) {
	for name, c := range map[string]struct {
		turn     string
		requests map[string]string
		want     string
	}{
		"nobody asks":                    {"", map[string]string{"cp/0": ""}, ""},
		"the first in order goes first":  {"", map[string]string{"cp/0": "", "cp/1": "b", "cp/2": "c"}, "cp/1 b"},
		"a turn lasts":                   {"cp/2 c", map[string]string{"cp/0": "a", "cp/2": "c"}, "cp/2 c"},
		"even beside a failure":          {"cp/2 c", map[string]string{"cp/0": "a it exits", "cp/2": "c"}, "cp/2 c"},
		"a failure keeps its turn":       {"cp/2 c", map[string]string{"cp/0": "a", "cp/2": "c it exits"}, "cp/2 c"},
		"a failure goes before a wish":   {"", map[string]string{"cp/0": "a", "cp/2": "c it exits"}, "cp/2 c"},
		"a withdrawal passes it on":      {"cp/0 a", map[string]string{"cp/0": "", "cp/1": "b"}, "cp/1 b"},
		"a new request needs a new turn": {"cp/1 b", map[string]string{"cp/0": "a", "cp/1": "d"}, "cp/0 a"},
		"a unit that left loses it":      {"cp/0 a", map[string]string{"cp/1": ""}, ""},
	} {
		requests := map[string]rollout.Request{}
		for unit, text := range c.requests {
			requests[unit] = rollout.ParseRequest(text)
			assert.Equal(t, text, requests[unit].String())
		}
		assert.Equal(t, c.want, rollout.Next(rollout.ParseTurn(c.turn), requests).String(), name)
	}
}

func TestGrantAllowsOnlyItsOwnRequest(t *testing.T) {
	turn := rollout.Turn{Unit: "cp/1", ID: "b"}
	assert.True(t, turn.Allows("cp/1", rollout.Request{ID: "b"}))
	assert.False(t, turn.Allows("cp/1", rollout.Request{ID: "c"}))
	assert.False(t, turn.Allows("cp/10", rollout.Request{ID: "b"}))
	assert.False(t, rollout.Turn{}.Allows("", rollout.Request{}))
}
