package component

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/sets"
)

var (
	// protectivePlugins are the admission plugins on which the limits of nodes, pools and pods rest.
	protectivePlugins = []string{
		"NodeRestriction", "ServiceAccount", "PodSecurity",
		"MutatingAdmissionWebhook", "ValidatingAdmissionWebhook", "ValidatingAdmissionPolicy",
	}
	protectiveAuthorizers = []string{"Node", "RBAC"}

	// Given a configuration file, kube-proxy heeds only these flags and those of
	// its log, and the scheduler all but these.
	heededByProxy      = []string{"config", "hostname-override", "master", "v", "vmodule", "logging-format", "cleanup", "init-only", "write-config-to"}
	ignoredByScheduler = []string{"kubeconfig", "profiling", "contention-profiling", "kube-api-content-type", "kube-api-qps", "kube-api-burst"}
)

// Cautions returns a line for each protection that the options take out, and
// for each setting that has no effect.
func Cautions(o options.Cluster) []string {
	var lines []string
	say := func(when bool, format string, args ...any) {
		if when {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	api := o.APIServerArgs
	for _, plugin := range api.Items("disable-admission-plugins") {
		say(slices.Contains(protectivePlugins, plugin), "api-extra-args turns off the admission plugin %s", plugin)
	}
	source, authorizers := "authorization-mode", o.AuthorizationModes
	if file := api.Last("authorization-config"); file != "" {
		say(!slices.Equal(authorizers, protectiveAuthorizers), "authorization-config in api-extra-args replaces the option authorization-mode")
		source, authorizers = "authorization-config", readAuthorizers(file)
	}
	for _, authorizer := range protectiveAuthorizers {
		say(len(authorizers) > 0 && !slices.Contains(authorizers, authorizer), "%s leaves out the %s authorizer", source, authorizer)
	}
	say(slices.Contains(authorizers, "AlwaysAllow"), "%s has AlwaysAllow, so every login is an administrator", source)
	anonymous := readAuthentication(api).Anonymous
	say(isTrue(api.Last("anonymous-auth")) || anonymous != nil && anonymous.Enabled && len(anonymous.Conditions) == 0,
		"api-extra-args lets in anonymous requests")

	say(isTrue(o.KubeletArgs.Last("anonymous-auth")), "kubelet-extra-args lets in anonymous requests")
	say(o.KubeletArgs.Last("authorization-mode") == "AlwaysAllow", "kubelet-extra-args turns off the kubelet's authorization")
	var kubelet kubeletConfig
	text, _ := yaml.Marshal(o.KubeletConfig) // It came from YAML.
	_ = yaml.Unmarshal(text, &kubelet)       // The kubelet refuses a value of another type.
	say(kubelet.Authentication.Anonymous.Enabled, "kubelet-extra-config lets in anonymous requests")
	say(kubelet.Authorization.Mode == "AlwaysAllow", "kubelet-extra-config turns off the kubelet's authorization")

	for _, flag := range sets.Sorted(o.ProxyArgs) {
		say(!slices.Contains(heededByProxy, flag) && !strings.HasPrefix(flag, "log-"),
			"kube-proxy ignores %s in proxy-extra-args: set it in proxy-extra-config", flag)
	}
	for _, flag := range sets.Sorted(o.SchedulerArgs) {
		say(slices.Contains(ignoredByScheduler, flag), "kube-scheduler ignores %s in scheduler-extra-args: remove it", flag)
	}
	return lines
}

func isTrue(text string) bool {
	value, _ := strconv.ParseBool(text) // The service refuses what is neither.
	return value
}
