package component

import (
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/service"
)

// maxNamedFile is how much is read of a file that one of the operator's flags names.
const maxNamedFile = 1 << 20

// The API server's flags to which the operator adds, since the cluster relies on Muster's value.
var (
	// Each of these holds a list with commas.
	sharedLists = []string{
		"enable-admission-plugins", "requestheader-allowed-names",
		"requestheader-username-headers", "requestheader-group-headers", "requestheader-extra-headers-prefix",
	}
	// Each of these is repeated. The first issuer goes into new tokens, so Muster's is last.
	sharedRepeats = []string{"service-account-issuer", "service-account-key-file"}
)

// withExtra returns the API server's Spec with the operator's flags fitted in among Muster's.
func withExtra(spec service.Spec, args options.Args) service.Spec {
	spec.Extra = service.Extra(maps.Clone(args))
	for _, flag := range displaced(args) {
		delete(spec.Flags, flag)
	}
	// The server refuses a plugin that is both enabled and disabled.
	const plugins = "enable-admission-plugins"
	spec.Flags[plugins] = strings.Join(without(strings.Split(spec.Flags[plugins], ","), args.Items("disable-admission-plugins")), ",")
	for flag := range args {
		own := spec.Flags[flag]
		switch {
		case own == "":
		case slices.Contains(sharedLists, flag):
			items := strings.Split(own, ",")
			spec.Extra[flag] = []string{strings.Join(append(items, without(args.Items(flag), items)...), ",")}
		case slices.Contains(sharedRepeats, flag) && !slices.Contains(args[flag], own):
			spec.Extra[flag] = append(slices.Clone(args[flag]), own)
		}
	}
	return spec
}

// displaced returns those of Muster's flags that the API server refuses beside the operator's.
func displaced(args options.Args) (flags []string) {
	if args.Last("authorization-config") != "" {
		flags = append(flags, "authorization-mode", "authorization-webhook-config-file")
	}
	if readAuthentication(args).Anonymous != nil {
		flags = append(flags, "anonymous-auth")
	}
	if args.Last("service-account-signing-endpoint") != "" {
		flags = append(flags, "service-account-key-file", "service-account-signing-key-file")
	}
	return flags
}

type authenticationConfig struct {
	Anonymous *struct {
		Enabled    bool
		Conditions []struct{ Path string }
	}
}

func readAuthentication(args options.Args) (config authenticationConfig) {
	_ = yaml.Unmarshal(readNamed(args.Last("authentication-config")), &config) // The server says what is wrong with it.
	return config
}

// readAuthorizers returns the types of the authorizers in an authorization-config file.
func readAuthorizers(path string) (types []string) {
	var config struct{ Authorizers []struct{ Type string } }
	_ = yaml.Unmarshal(readNamed(path), &config) // The server says what is wrong with it.
	for _, authorizer := range config.Authorizers {
		types = append(types, authorizer.Type)
	}
	return types
}

// NamedFiles returns the content of each file that the operator's flags have a service read.
func NamedFiles(spec service.Spec) map[string][]byte {
	files := map[string][]byte{}
	for flag, paths := range spec.Extra {
		named := func(suffix string) bool { return strings.HasSuffix(flag, suffix) }
		if flag == "log-file" || !slices.ContainsFunc([]string{"file", "config", "certificate", "authority", "key"}, named) {
			continue
		}
		for _, path := range paths {
			files[path] = readNamed(path)
		}
	}
	return files
}

// NamedCertificates returns the content of each certificate that the operator's flags have the API server present.
func NamedCertificates(args options.Args) map[string][]byte {
	files := map[string][]byte{}
	for _, flag := range []string{"tls-cert-file", "tls-sni-cert-key", "kubelet-client-certificate", "etcd-certfile", "proxy-client-cert-file"} {
		for _, value := range args[flag] {
			path, _, _ := strings.Cut(value, ",") // A key and names may follow.
			if data := readNamed(path); len(data) > 0 {
				files[path] = data
			}
		}
	}
	return files
}

// readNamed takes the path as the service does, and gives nothing unless it is a regular file.
func readNamed(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, maxNamedFile))
	return data
}

func without(items, unwanted []string) []string {
	return slices.DeleteFunc(items, func(item string) bool { return slices.Contains(unwanted, item) })
}
