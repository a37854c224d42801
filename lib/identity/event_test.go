package identity_test

import (
	"crypto/rand"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/identity"
)

func TestNoEventShowsAnAdoptedTokenThatItsRowRepeats(t *testing.T) {
	const secret = "Zk3vQ8pLw1XbN6cRt9YhJ2mDs5GfA7eU"
	d := identity.New(identity.Cluster{}, time.Now(), rand.Reader)
	check := func() {
		text, err := json.Marshal(d.FullEvents())
		require.NoError(t, err)
		assert.NotContains(t, string(text), secret)
		assert.Contains(t, string(text), `"groups":["dev","REDACTED"]`)
	}
	row := identity.Foreign{Value: secret, Subject: identity.Subject{User: "ci-" + secret, UID: "ci", Groups: []string{"dev", secret}}}
	require.Equal(t, []error{nil}, d.Adopt([]identity.Foreign{row}, "test"))
	check()
	_, err := d.Revoke(identity.Selector{All: true}, true, "test")
	require.NoError(t, err)
	check()
}
