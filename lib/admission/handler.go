// Package admission serves the webhook that puts a pool's labels and taints on
// a Node as it registers, keeps the pool's own tokens from changing them, and
// holds a worker's client token to the writes of the stock charms.
//
// It believes only what the API server has authenticated: the caller's groups
// give the application, and its uid the unit.
package admission

import (
	"encoding/json"
	"net/http"
)

// maxReview holds two copies of the largest object that the API server takes.
const maxReview = 7 << 20

// review is an AdmissionReview of admission.k8s.io/v1.
type review struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Request    *request  `json:"request,omitempty"`
	Response   *response `json:"response,omitempty"`
}

type request struct {
	UID       string                           `json:"uid"`
	Operation string                           `json:"operation"`
	Resource  struct{ Group, Resource string } `json:"resource"`
	Namespace string                           `json:"namespace"`
	Name      string                           `json:"name"`
	UserInfo  struct {
		UID    string              `json:"uid"`
		Groups []string            `json:"groups"`
		Extra  map[string][]string `json:"extra"`
	} `json:"userInfo"`
	Object    json.RawMessage `json:"object"`
	OldObject json.RawMessage `json:"oldObject"`
}

type response struct {
	UID              string            `json:"uid"`
	Allowed          bool              `json:"allowed"`
	Status           *status           `json:"status,omitempty"`
	PatchType        string            `json:"patchType,omitempty"`
	Patch            []byte            `json:"patch,omitempty"`
	Warnings         []string          `json:"warnings,omitempty"`
	AuditAnnotations map[string]string `json:"auditAnnotations,omitempty"`
}

type status struct {
	Code    int    `json:"code"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message"`
}

// Handler answers AdmissionReviews by the rules in poolsFile, which it
// reads again when it changes. NodeOf gives the node name of a unit.
//
// Every client token that it is asked about counts as narrow. The webhook's
// registration is what leaves out those that are cluster administrators.
func Handler(poolsFile string, nodeOf func(uid string) (string, bool)) http.Handler {
	file := &rulesFile{path: poolsFile}
	return serve(func(asked request) response {
		rules, err := file.load()
		if err != nil {
			return refuse(http.StatusServiceUnavailable, err)
		}
		return decide(asked, rules, nodeOf)
	})
}

func serve(decide func(request) response) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			w.Header().Set("Allow", http.MethodPost)
			http.Error(w, "want a POST", http.StatusMethodNotAllowed)
			return
		}
		var asked review
		if json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReview)).Decode(&asked) != nil || asked.Request == nil {
			http.Error(w, "want an AdmissionReview with a request", http.StatusBadRequest)
			return
		}
		answer := decide(*asked.Request)
		answer.UID = asked.Request.UID
		w.Header().Set("Content-Type", "application/json")
		// A failed write means that the API server has gone, and it refuses the request itself.
		_ = json.NewEncoder(w).Encode(review{APIVersion: asked.APIVersion, Kind: asked.Kind, Response: &answer})
	})
}

func refuse(code int, cause error) response {
	return response{Status: &status{Code: code, Message: cause.Error()}}
}

// operation is one step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// patched allows a request with these changes to its object.
func patched(operations ...operation) response {
	patch, _ := json.Marshal(operations) // Each value is a plain struct, map or list.
	return response{Allowed: true, PatchType: "JSONPatch", Patch: patch}
}
