package options

import (
	"encoding/json"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/juju/errors"
	"gopkg.in/yaml.v3"
)

// ExtraConfig is a fragment of a Kubernetes configuration file, whose schema
// belongs to the service. Maps within it are map[string]any at every depth.
type ExtraConfig map[string]any

var (
	sysctlPattern = regexp.MustCompile(`^[a-z0-9_]+([./][-\w@:]+)+$`)
	// yamlValue matches where the YAML library quotes its input.
	yamlValue = regexp.MustCompile("(?s) `.*?`| into [^\n]*")
)

// decodeMap reads a YAML map into target. Text with no content leaves it alone.
func decodeMap(text string, target any) error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return yamlError(err)
	}
	for {
		var more any
		if err := decoder.Decode(&more); errors.Is(err, io.EOF) {
			break
		} else if err != nil || more != nil {
			return errors.New("there is text after the first YAML document: give one map")
		}
	}
	if root := document.Content[0]; root.Kind != yaml.MappingNode && root.Tag != "!!null" {
		return errors.New("it is not a YAML map: give the content itself, as in {key: value}")
	}
	return yamlError(document.Decode(target))
}

// yamlError gives err on one line and without the values that it quotes.
func yamlError(err error) error {
	if err == nil {
		return nil
	}
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		cause = typeErr.Errors[0]
	}
	return errors.Errorf("%s: correct the YAML", yamlValue.ReplaceAllString(cause, ""))
}

// ParseExtraConfig reads a fragment from YAML.
func ParseExtraConfig(text string) (ExtraConfig, error) {
	config := map[string]any{}
	if err := decodeMap(text, &config); err != nil {
		return nil, err
	}
	// Kubernetes converts its configuration files to JSON before it reads them.
	if _, err := json.Marshal(config); err != nil {
		return nil, errors.New("it holds a key that is not text, or a number that is not finite: quote it")
	}
	return config, nil
}

func parseSysctl(text string) (map[string]string, error) {
	settings := map[string]string{}
	if err := decodeMap(text, &settings); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if !sysctlPattern.MatchString(key) {
			return nil, errors.Errorf("%q is not the name of a kernel setting: write a map such as {kernel.pid_max: 4194303}", key)
		}
		breaksLine := func(r rune) bool { return unicode.IsControl(r) && r != '\t' }
		if value := settings[key]; value == "" || strings.ContainsFunc(value, breaksLine) {
			return nil, errors.Errorf("%s has no value, or one of several lines: give it a value on one line", key)
		}
	}
	return settings, nil
}

// parseWebhookConfig checks the content of a kubeconfig that names a webhook.
func parseWebhookConfig(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	var config struct {
		Clusters []struct{ Cluster struct{ Server string } }
	}
	if err := decodeMap(text, &config); err != nil {
		return "", err
	}
	for _, entry := range config.Clusters {
		if entry.Cluster.Server != "" {
			return text, nil
		}
	}
	return "", errors.New("it names no server: give a kubeconfig with the webhook's URL in clusters[].cluster.server")
}
