package kubedns_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/lib/relation/kubedns"
)

func TestTheUnitThatHasSpokenDecides(t *testing.T) {
	var before []kubedns.Service
	var current kubedns.Service
	// Each letter is one unit's answer. The first two fall silent in turn.
	for _, step := range []struct{ answers, want string }{
		{"aaa", "a"}, {"aab", "b"}, {"abb", "b"}, {"abc", "c"}, {"abc", "c"}, {"abb", "b"}, {"aba", "a"}, {"aba", "a"}, {"b", "b"},
	} {
		var answers []kubedns.Service
		for _, letter := range step.answers {
			answers = append(answers, kubedns.Service{Domain: string(letter)})
		}
		current, before = kubedns.Latest(answers, before, current), answers
		assert.Equal(t, step.want, current.Domain, step.answers)
	}
}
