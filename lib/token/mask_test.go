package token_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/lib/token"
)

func TestAMaskHidesWholeAndCutTokens(t *testing.T) {
	long := strings.Repeat("0123456789abcdef", 4)
	mask := token.NewMask(slices.Values([]token.Value{"hunter2", "hunter2andmore", "secret", "7", token.Value(long)}))
	for text, want := range map[string]string{
		"id abcdef012345 leaked":              "id abcdef012345 leaked",
		`unit "muster_abcdef012345_Xq3-v_9"`:  `unit "REDACTED"`,
		"/tmp/hunter2.csv, hunter2andmore":    "/tmp/REDACTED.csv, REDACTED",
		"x" + long + "x":                      "xREDACTEDx",
		long[:40]:                             "REDACTED01234567",
		"7 units get a Juju secret; muster_x": "7 units get a Juju secret; muster_x",
	} {
		assert.Equal(t, want, mask.Hide(text))
	}
	assert.Equal(t, "dev,REDACTED secrets REDACTED", mask.HideTyped("dev,secret secrets hunter2"))
}
