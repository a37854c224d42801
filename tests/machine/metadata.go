package machine

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
)

// metadataService stands in, on loopback, for the metadata services of AWS, GCP
// and Azure. One serves every machine of a test binary, each under its host
// name. Like the real ones, it refuses a request without its cloud's header.
var metadataService = sync.OnceValue(func() string {
	const session = "session-of-HOST"
	mux := http.NewServeMux()
	for _, page := range []struct{ method, path, header, value, answer string }{
		{"PUT", "latest/api/token", "X-aws-ec2-metadata-token-ttl-seconds", "", session},
		{"GET", "latest/meta-data/instance-id", "X-aws-ec2-metadata-token", session, "i-HOST"},
		{"GET", "latest/meta-data/placement/region", "X-aws-ec2-metadata-token", session, "eu-west-1"},
		{"GET", "computeMetadata/v1/instance/name", "Metadata-Flavor", "Google", "HOST"},
		{"GET", "computeMetadata/v1/instance/zone", "Metadata-Flavor", "Google", "projects/1/zones/europe-west1-b"},
		{"GET", "metadata/instance", "Metadata", "true",
			`{"compute": {"vmId": "id-HOST", "name": "HOST", "location": "westeurope", "resourceGroupName": "juju", "subscriptionId": "s-1"}}`},
	} {
		mux.HandleFunc(page.method+" /{host}/"+page.path, func(w http.ResponseWriter, r *http.Request) {
			named := strings.NewReplacer("HOST", r.PathValue("host")).Replace
			if sent := r.Header.Get(page.header); sent == "" || page.value != "" && sent != named(page.value) {
				http.Error(w, "missing "+page.header, http.StatusForbidden)
				return
			}
			fmt.Fprint(w, named(page.answer))
		})
	}
	return httptest.NewServer(mux).URL
})
