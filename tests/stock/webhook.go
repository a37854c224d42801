package stock

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/csv"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/host"
)

// webhookArg, as the first argument of any program that imports this package,
// turns that program into the stock webhook.
const webhookArg = "--serve-stock-webhook"

func init() {
	if len(os.Args) == 4 && os.Args[1] == webhookArg {
		r := rules{root: os.Args[2]}
		r.secrets = r.listSecrets
		mux := http.NewServeMux()
		mux.Handle("POST /v1", r)
		server := http.Server{Addr: os.Args[3], Handler: mux, ReadHeaderTimeout: time.Minute}
		log.Fatal(server.ListenAndServeTLS(filepath.Join(r.root, host.ServerCert), filepath.Join(r.root, host.ServerKey)))
	}
}

// rules are how the stock webhook judges a token. It knows no expiry and no revocation.
type rules struct {
	root    string
	secrets func() secretList
}

func (r rules) read(path string) []byte {
	text, _ := os.ReadFile(filepath.Join(r.root, path)) // A missing file holds no token.
	return text
}

// admin returns the first server and the first token of root's kubeconfig.
func (r rules) admin() (server, token string) {
	var config struct {
		Clusters []struct{ Cluster struct{ Server string } }
		Users    []struct{ User struct{ Token string } }
	}
	if yaml.Unmarshal(r.read(host.AdminKubeconfig), &config) != nil || len(config.Users) == 0 || len(config.Clusters) == 0 {
		return "", ""
	}
	return config.Clusters[0].Cluster.Server, config.Users[0].User.Token
}

func (r rules) judge(token string) (s Subject, ok bool) {
	if _, admin := r.admin(); token == admin {
		return Subject{"admin", "admin", []string{"system:masters"}}, token != ""
	}
	if row := findRow(string(r.read(host.TokenFile)), token); len(row) > 3 {
		return Subject{row[1], row[2], strings.Split(row[3], ",")}, true
	} else if row != nil {
		return Subject{}, false // The real one raises an error for want of groups.
	}
	for _, item := range r.secrets().Items {
		if user, named := item.Data["username"]; named && string(item.Data["password"]) == token {
			s, ok = Subject{string(user), string(user), strings.Split(string(item.Data["groups"]), ",")}, true
			if end := strings.LastIndex(token, "::"); end >= 0 {
				s.UID = token[:end]
			}
		}
	}
	return s, ok
}

func findRow(file, token string) (found []string) {
	reader := csv.NewReader(strings.NewReader(file))
	reader.FieldsPerRecord = -1
	rows, _ := reader.ReadAll() // A file that cannot be read holds no token.
	for _, row := range rows {
		if row[0] == token {
			found = row
		}
	}
	return found
}

func (r rules) listSecrets() (list secretList) {
	server, admin := r.admin()
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(r.read(host.CACert))
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: pool}, DisableKeepAlives: true}}
	request, err := http.NewRequest(http.MethodGet, server+secretsPath, nil)
	if err != nil {
		return list
	}
	request.Header.Set("Authorization", "Bearer "+admin)
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		err = json.NewDecoder(response.Body).Decode(&list)
	}
	if err != nil {
		log.Print(err)
	}
	return list
}

func (r rules) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var review struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Spec       struct {
			Token string `json:"token"`
		} `json:"spec"`
		Status struct {
			Authenticated bool `json:"authenticated"`
			User          struct {
				Username string   `json:"username"`
				UID      string   `json:"uid"`
				Groups   []string `json:"groups"`
			} `json:"user"`
		} `json:"status"`
	}
	if json.NewDecoder(request.Body).Decode(&review) != nil || review.Kind != "TokenReview" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	s, ok := r.judge(review.Spec.Token)
	user := &review.Status.User
	review.Status.Authenticated, user.Username, user.UID, user.Groups = ok, s.User, s.UID, s.Groups
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // The caller may have gone.
}
