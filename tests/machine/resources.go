package machine

import "github.com/muster-charm/muster/tests/kubebin"

// versionScript is a program of a dry machine, which only knows its version.
func versionScript(version string) string { return "#!/bin/sh\necho 'Kubernetes " + version + "'\n" }

// KubernetesResource returns a `kubernetes` resource for a dry machine, with a
// version such as "v1.34.3". A live one needs kubebin's ServerTarball.
func KubernetesResource(version string) ([]byte, error) {
	files := map[string]string{}
	for _, name := range kubebin.Kubernetes {
		files["kubernetes/server/bin/"+name] = versionScript(version)
	}
	return kubebin.Tarball(files)
}

// CNIPluginsResource returns a `cni-plugins` resource in the official layout.
// Its plugins do nothing, as no machine runs a kubelet.
func CNIPluginsResource() ([]byte, error) {
	files := map[string]string{}
	for _, name := range []string{"bandwidth", "bridge", "host-local", "loopback", "portmap"} {
		files["./"+name] = "#!/bin/sh\n"
	}
	return kubebin.Tarball(files)
}
