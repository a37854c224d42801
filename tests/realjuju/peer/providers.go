package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"

	"github.com/muster-charm/muster/tests/pki"
)

// easyRSA signs whatever is asked, and again when the names change.
func easyRSA() {
	ca := must(pki.LoadCA(kept("ca.json", func() pki.Pair { return must(must(pki.NewCA("easyrsa")).Pair()) })))
	client := func(name string) pki.Pair {
		return kept("client-"+name+".json", func() pki.Pair { return must(ca.Client(name)) })
	}
	for _, id := range relations("client") {
		shared := client("client")
		answers := bag{"ca": string(ca.Cert), "client.cert": string(shared.Cert), "client.key": string(shared.Key)}
		for _, request := range remotes(id) {
			unit, name := request["unit_name"], request["common_name"]
			if name == "" {
				continue
			}
			var sans []string
			check(json.Unmarshal([]byte(request["sans"]), &sans))
			file := fmt.Sprintf("server-%x.json", sha256.Sum256(fmt.Append(nil, unit, name, sans)))
			server := kept(file, func() pki.Pair { return must(ca.Server(name, sans...)) })
			answers[unit+".server.cert"], answers[unit+".server.key"] = string(server.Cert), string(server.Key)

			var clients map[string]json.RawMessage
			check(json.Unmarshal([]byte(request["client_cert_requests"]), &clients))
			processed := map[string]bag{}
			for name := range clients {
				pair := client(name)
				processed[name] = bag{"cert": string(pair.Cert), "key": string(pair.Key)}
			}
			answers[unit+".processed_client_requests"] = string(must(json.Marshal(processed)))
		}
		publish(id, answers)
	}
	setStatus("active", "Ready")
}

const etcdUnit = `[Service]
WorkingDirectory=/var/lib/peer-etcd
ExecStart=%s/etcd --listen-client-urls https://0.0.0.0:2379 --advertise-client-urls %s \
  --cert-file server.crt --key-file server.key --trusted-ca-file ca.crt --client-cert-auth
Restart=always

[Install]
WantedBy=multi-user.target
`

// etcd runs the one member that its charm holds, under an authority of its own.
func etcd() {
	answer := kept("answer.json", func() bag {
		address := ask[string]("unit-get", "private-address")
		url := "https://" + address + ":2379"
		ca := must(pki.NewCA("etcd"))
		server, client := must(ca.Server("etcd", address, "127.0.0.1")), must(ca.Client("client"))
		for name, content := range map[string][]byte{"ca.crt": ca.Cert, "server.crt": server.Cert, "server.key": server.Key} {
			write("/var/lib/peer-etcd/"+name, content)
		}
		write("/etc/systemd/system/peer-etcd.service", fmt.Appendf(nil, etcdUnit, must(os.Getwd()), url))
		run(nil, "systemctl", "enable", "--now", "peer-etcd")
		return bag{"connection_string": url, "client_ca": string(ca.Cert), "client_cert": string(client.Cert), "client_key": string(client.Key)}
	})
	for _, id := range relations("db") {
		publish(id, answer)
	}
	setStatus("active", "Ready")
}
