package cloud

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
)

func serve(t *testing.T, handler http.HandlerFunc) Metadata {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Metadata(server.URL)
}

// The digest is what Python gives for sha256(json.dumps(decoded, sort_keys=True)).
func TestTheAWSReceiptIsPythons(t *testing.T) {
	own := hooktool.Bag{"ingress-address": "10.0.0.5", "instance-id": `"i-1"`, "requested": "true", "tags": `{"b":"x,y","a":null}`, "list": `["*", "c"]`, "none": "{}"}
	served, err := aws.Served(own, hooktool.Bag{"completed": `{"other": 7, "i-1": "e0cc04b68cdbff86d5e83e1574a1bc0e9e745ce90caf9158a9251cc801c5a81d"}`})
	require.NoError(t, err)
	assert.True(t, served)
}

func TestBadMetadataIsRefused(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"another cloud": http.NotFound,
		"a redirect":    func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
		"a page":        func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<p>Log in</p>") },
		"nothing":       func(http.ResponseWriter, *http.Request) {},
		"too much": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, strings.Repeat("a", 2*maxMetadata))
		},
	} {
		metadata := serve(t, handler)
		for _, c := range All() {
			_, err := c.Request(t.Context(), metadata, Cluster{}, nil)
			assert.ErrorContains(t, err, "cannot read this machine's "+c.Endpoint+" metadata", name)
		}
	}
}

func TestASilentServiceIsGivenUp(t *testing.T) {
	_, err := Cloud{identify: func(ctx context.Context, _ Metadata) ([]string, error) {
		deadline, _ := ctx.Deadline()
		assert.WithinDuration(t, time.Now(), deadline, metadataTimeout)
		ctx, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
		defer cancel()
		return gcp.identify(ctx, serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	}, machineKeys: gcp.machineKeys}.Request(t.Context(), "", Cluster{}, nil)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestAMachineThatIsNamedAlreadyReadsNoMetadata(t *testing.T) {
	_, err := gcp.Request(t.Context(), "", Cluster{}, hooktool.Bag{"instance": `"vm"`})
	assert.ErrorContains(t, err, "no metadata service")
	bag, err := gcp.Request(t.Context(), "", Cluster{}, hooktool.Bag{"instance": `"vm"`, "zone": `"z"`})
	require.NoError(t, err)
	assert.Equal(t, `"z"`, bag["zone"])
}
