package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"runtime"
	"slices"
)

// calico answers once its principal has a kubeconfig, as the real one does. Its
// network lets the Node become Ready, and connects no pod.
func calico() {
	for _, id := range relations("cni") {
		if slices.ContainsFunc(remotes(id), func(b bag) bool { return b["kubeconfig-hash"] != "" }) {
			writeNetwork()
			publish(id, bag{"cidr": "192.168.0.0/16", "cni-conf-file": networkFile})
			setStatus("active", "Ready")
			return
		}
	}
	setStatus("waiting", "Waiting for Kubernetes config")
}

const networkFile = "10-calico.conflist"

func writeNetwork() {
	write("/etc/cni/net.d/"+networkFile, []byte(`{"cniVersion": "0.4.0", "name": "none", "plugins": [{"type": "portmap"}]}`))
}

// image holds this program, for pods and their sandboxes, so that no registry is needed.
const image = "peer.invalid/peer:1"

// containerdConfig asks for nothing that a machine which is a container lacks.
const containerdConfig = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + image + `"
disable_apparmor = true
restrict_oom_score_adj = true
containerd.snapshotter = "native"
`

// containerd runs the distribution's containerd.
func containerd() {
	if os.Getenv("JUJU_HOOK_NAME") == "install" {
		run(nil, "apt-get", "update")
		run(nil, "apt-get", "install", "--yes", "containerd")
		startContainerd()
	}
	for _, id := range relations("containerd") {
		publish(id, bag{"socket": `"unix:///var/run/containerd/containerd.sock"`, "runtime": `"remote"`, "nvidia_enabled": "false"})
	}
	setStatus("active", "Ready")
}

func startContainerd() {
	write("/etc/containerd/config.toml", []byte(containerdConfig))
	run(nil, "systemctl", "enable", "containerd")
	run(nil, "systemctl", "restart", "containerd")
	run(imageArchive(), "ctr", "--namespace=k8s.io", "images", "import", "--snapshotter=native", "-")
}

// bake does for a machine without a unit what the subordinates do for the others.
func bake() {
	write("/opt/cni/bin/portmap", []byte("#!/bin/sh\nexit 1\n"))
	writeNetwork()
	startContainerd()
}

// imageArchive returns the image as `docker save` would.
func imageArchive() []byte {
	layer := archive(map[string][]byte{"peer": must(os.ReadFile(must(os.Executable())))})
	return archive(map[string][]byte{
		"layer.tar":     layer,
		"manifest.json": fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, image),
		"config.json": fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": {"Entrypoint": ["/peer"]},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, sha256.Sum256(layer)),
	})
}

func archive(files map[string][]byte) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for name, content := range files {
		check(w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}))
		must(w.Write(content))
	}
	check(w.Close())
	return out.Bytes()
}
