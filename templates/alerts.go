package templates

import _ "embed" // For go:embed.

// AlertRules is a Prometheus rule file over the webhook's metrics.
//
//go:embed alerts.yaml
var AlertRules []byte
