package cluster

import (
	"bufio"
	"bytes"
	"net/http"
	"net/http/httputil"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// On a server with no controller manager, only a request changes these groups, but
// for one ConfigMap. In others, the server reports on APIs and brings them into service.
var steadyGroups = regexp.MustCompile(`^/(readyz|api/v1|apis/(apps|(rbac\.authorization|admissionregistration|networking)\.k8s\.io))(/|$)`)

func isSteady(path string) bool {
	return steadyGroups.MatchString(path) && !strings.HasSuffix(path, "/extension-apiserver-authentication")
}

// repeats holds a real server's answers to hooks since the cluster last wrote to
// it. Most of their requests read again what nobody can have changed.
type repeats struct {
	mu      sync.Mutex
	answers map[string][]byte
}

func (r *repeats) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers = nil
}

// ask returns the server's last answer to the same request if that must still
// hold. Only an administrator's does, as the authorizer learns of a role late.
func (r *repeats) ask(server http.RoundTripper, request *http.Request) (*http.Response, error) {
	isAdmin := slices.Contains(request.Header["Impersonate-Group"], "system:masters")
	if request.Method != http.MethodGet || !isAdmin || !isSteady(request.URL.Path) {
		return server.RoundTrip(request)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	key := request.Header.Get("Accept") + request.URL.RequestURI()
	if answer, asked := r.answers[key]; asked {
		return http.ReadResponse(bufio.NewReader(bytes.NewReader(answer)), request)
	}
	response, err := server.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotFound {
		return response, err
	}
	answer, err := httputil.DumpResponse(response, true)
	if err != nil {
		return nil, err
	}
	if r.answers == nil {
		r.answers = map[string][]byte{}
	}
	r.answers[key] = answer
	return response, nil
}
