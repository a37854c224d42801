package webhook

import "github.com/muster-charm/muster/lib/token"

const (
	reviewKind    = "TokenReview"
	reviewV1      = "authentication.k8s.io/v1"
	reviewV1Beta1 = "authentication.k8s.io/v1beta1"
)

// reviewRequest is the question in a TokenReview, the same in v1 and v1beta1.
type reviewRequest struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Token     string   `json:"token"`
		Audiences []string `json:"audiences,omitempty"`
	} `json:"spec"`
}

// reviewAnswer is a TokenReview with no spec, and so with no token.
type reviewAnswer struct {
	APIVersion string       `json:"apiVersion"`
	Kind       string       `json:"kind"`
	Status     reviewStatus `json:"status"`
}

// reviewStatus is the answer in a TokenReview.
type reviewStatus struct {
	Authenticated bool      `json:"authenticated"`
	User          *userInfo `json:"user,omitempty"`
	Audiences     []string  `json:"audiences,omitempty"`
	Error         string    `json:"error,omitempty"`
}

type userInfo struct {
	Username string              `json:"username"`
	UID      string              `json:"uid,omitempty"`
	Groups   []string            `json:"groups,omitempty"`
	Extra    map[string][]string `json:"extra,omitempty"`
}

// acceptance names no audience, which makes the token valid for the API server
// alone, and for no other service that asks for a review.
func acceptance(id Identity) reviewStatus {
	user := &userInfo{Username: id.User, UID: id.UID, Groups: id.Groups}
	if id.TokenID != "" {
		user.Extra = map[string][]string{token.CredentialKey: {token.CredentialPrefix + id.TokenID}}
	}
	return reviewStatus{Authenticated: true, User: user}
}
