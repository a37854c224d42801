package label_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/label"
)

func TestSetIsSortedAndTheLastValueWins(t *testing.T) {
	set, err := label.ParseSet(" tier=gold\n node-role.kubernetes.io/control-plane=  tier=Silver_1.0 ")
	require.NoError(t, err)
	assert.Equal(t, []string{"node-role.kubernetes.io/control-plane=", "tier=Silver_1.0"}, set.Strings())
}

func TestNothingIsAnEmptyListAndNotNil(t *testing.T) {
	assert.Equal(t, []string{}, label.Set(nil).Strings())
	assert.Equal(t, []string{}, label.Taints(nil).Strings())
}

func TestBadLabelNamesItsCause(t *testing.T) {
	long := strings.Repeat("a", 64)
	for text, cause := range map[string]string{
		"tier":            "has no '='",
		"=gold":           "the key is not valid",
		"a/b/c=d":         "the key is not valid",
		"Example.com/a=b": "lower-case DNS name",
		"/a=b":            "lower-case DNS name",
		"a=b,c=d":         `the value "b,c=d" is not valid`,
		"a=-b":            `the value "-b" is not valid`,
		long + "=b":       "name is longer than 63",
		"a=" + long:       "value is longer than 63",
	} {
		_, err := label.ParseSet(text)
		assert.ErrorContains(t, err, cause, text)
	}
	assert.NoError(t, label.Check(long[1:], long[1:]))
}

func TestTaintsKeepOneForEachKeyAndEffect(t *testing.T) {
	taints, err := label.ParseTaints("gpu=a:NoSchedule dmz=:NoExecute gpu:NoExecute gpu=b:NoSchedule")
	require.NoError(t, err)
	assert.Equal(t, []string{"dmz:NoExecute", "gpu:NoExecute", "gpu=b:NoSchedule"}, taints.Strings())

	taints.With(label.Taint{Key: "gpu", Value: "c", Effect: label.NoSchedule})
	assert.Equal(t, "b", taints[2].Value, "With leaves its receiver alone")
}

func TestBadTaintNamesItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		"gpu=true":           "has no effect",
		"gpu:noschedule":     "must be NoSchedule, PreferNoSchedule or NoExecute",
		":NoSchedule":        "the key is not valid",
		"gpu=a=b:NoSchedule": `the value "a=b" is not valid`,
	} {
		_, err := label.ParseTaints(text)
		assert.ErrorContains(t, err, cause, text)
	}
}
