package apiserver

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net/http"

	"github.com/juju/errors"
)

type etcdPair struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value,omitempty"`
}

// Get returns the bytes that etcd holds under a key, such as /registry/secrets/default/a.
func (e *Etcd) Get(ctx context.Context, key string) ([]byte, error) {
	var found struct{ Kvs []etcdPair }
	if err := e.call(ctx, "range", etcdPair{Key: []byte(key)}, &found); err != nil {
		return nil, err
	}
	if len(found.Kvs) == 0 {
		return nil, errors.NotFoundf("%s in etcd", key)
	}
	return found.Kvs[0].Value, nil
}

// Put stores bytes under a key, as the restore of a snapshot does.
func (e *Etcd) Put(ctx context.Context, key string, value []byte) error {
	return e.call(ctx, "put", etcdPair{[]byte(key), value}, &struct{}{})
}

func (e *Etcd) call(ctx context.Context, method string, request etcdPair, into any) error {
	client := &http.Client{Transport: &http.Transport{}}
	if e.CA != nil {
		identity, err := e.Client.TLS()
		if err != nil {
			return err
		}
		client = newClient(e.CA, []tls.Certificate{identity})
	}
	defer client.CloseIdleConnections()
	body, _ := json.Marshal(request) // It is plain data.
	status, answer, err := send(ctx, client, "", http.MethodPost, e.URL+"/v3/kv/"+method, string(body))
	if err := expectOK(status, answer, err); err != nil {
		return err
	}
	return json.Unmarshal(answer, into)
}

// Etcd returns the server's own etcd.
func (s *Server) Etcd() *Etcd { return s.etcd }
