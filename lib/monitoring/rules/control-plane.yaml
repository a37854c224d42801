groups:
  - name: availability
    rules:
      - alert: Watchdog
        expr: vector(1)
        labels: {severity: none}
        annotations: {summary: "This always fires, so that its absence shows that alerting is broken"}
      - alert: InfoInhibitor
        expr: >-
          count by (namespace) (ALERTS{@recorded,severity="info"})
          unless count by (namespace) (ALERTS{@recorded,severity=~"warning|critical",alertstate="firing"})
        labels: {severity: none}
        annotations: {summary: "Only info alerts are active here. Route this nowhere, and let it inhibit them"}
      - alert: TargetDown
        expr: avg by (job) (up{@all,job!="kube-state-metrics"}) < 0.9
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Only {{ $value | humanizePercentage }} of the targets of {{ $labels.job }} answer"}
      - alert: KubeAPIDown
        expr: absent(up{@apiserver} == 1)
        for: 15m
        labels: {severity: critical}
        annotations: {summary: No API server answers. See juju status}
      - alert: KubeAPIInstanceDown
        expr: up{@apiserver} == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The API server on {{ $labels.instance }} does not answer. See juju status"}
      - alert: KubeControllerManagerDown
        expr: absent(up{@controllers} == 1)
        for: 15m
        labels: {severity: critical}
        annotations: {summary: "No controller manager answers, so nothing replaces a pod that fails"}
      - alert: KubeSchedulerDown
        expr: absent(up{@scheduler} == 1)
        for: 15m
        labels: {severity: critical}
        annotations: {summary: "No scheduler answers, so new pods get no node"}
      - alert: KubeVersionMismatch
        expr: count(count by (major, minor) (kubernetes_build_info{@all})) > 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The cluster runs {{ $value }} minor versions of Kubernetes. Finish the upgrade"}
      - alert: KubeClientErrors
        expr: >-
          sum by (job, instance) (rate(rest_client_requests_total{@all,code=~"5.."}[5m]))
          / sum by (job, instance) (rate(rest_client_requests_total{@all}[5m])) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of the API calls of {{ $labels.job }} on {{ $labels.instance }} fail"}

  - name: apiserver
    rules:
      - record: cluster:apiserver_request:rate5m
        expr: sum(rate(apiserver_request_total{@apiserver,verb!~"WATCH|CONNECT"}[5m]))
      # Kubernetes aims to answer within 1 s for one object, 5 s for a namespace's and 30 s for all.
      - record: cluster:apiserver_request_bad:rate5m
        expr: >-
          (sum(rate(apiserver_request_total{@apiserver,verb!~"WATCH|CONNECT",code=~"5.."}[5m])) or vector(0))
          + sum(rate(apiserver_request_sli_duration_seconds_count{@apiserver,verb!~"WATCH|CONNECT"}[5m]))
          - sum(rate(apiserver_request_sli_duration_seconds_bucket{@apiserver,verb!~"WATCH|CONNECT|LIST",le=~"1(.0)?"}[5m])
          or rate(apiserver_request_sli_duration_seconds_bucket{@apiserver,verb="LIST",scope!="cluster",le=~"5(.0)?"}[5m])
          or rate(apiserver_request_sli_duration_seconds_bucket{@apiserver,verb="LIST",scope="cluster",le=~"30(.0)?"}[5m]))
      # The budget is 1% of 30 days' requests. These rates spend 2% of it in an hour, 5% in six
      # hours, and 10% in a day or in three. The short window ends the alert soon after the fault.
      - alert: KubeAPIErrorBudgetBurn
        expr: >-
          sum_over_time(cluster:apiserver_request_bad:rate5m{@recorded}[1h]) / sum_over_time(cluster:apiserver_request:rate5m{@recorded}[1h]) > 0.144
          and cluster:apiserver_request_bad:rate5m{@recorded} / cluster:apiserver_request:rate5m{@recorded} > 0.144
        for: 2m
        labels: {severity: critical, long: 1h, short: 5m}
        annotations: &burn {summary: "{{ $value | humanizePercentage }} of API requests fail or are slow"}
      - alert: KubeAPIErrorBudgetBurn
        expr: >-
          sum_over_time(cluster:apiserver_request_bad:rate5m{@recorded}[6h]) / sum_over_time(cluster:apiserver_request:rate5m{@recorded}[6h]) > 0.06
          and sum_over_time(cluster:apiserver_request_bad:rate5m{@recorded}[30m]) / sum_over_time(cluster:apiserver_request:rate5m{@recorded}[30m]) > 0.06
        for: 15m
        labels: {severity: critical, long: 6h, short: 30m}
        annotations: *burn
      - alert: KubeAPIErrorBudgetBurn
        expr: >-
          sum_over_time(cluster:apiserver_request_bad:rate5m{@recorded}[1d]) / sum_over_time(cluster:apiserver_request:rate5m{@recorded}[1d]) > 0.03
          and sum_over_time(cluster:apiserver_request_bad:rate5m{@recorded}[2h]) / sum_over_time(cluster:apiserver_request:rate5m{@recorded}[2h]) > 0.03
        for: 1h
        labels: {severity: warning, long: 1d, short: 2h}
        annotations: *burn
      - alert: KubeAPIErrorBudgetBurn
        expr: >-
          sum_over_time(cluster:apiserver_request_bad:rate5m{@recorded}[3d]) / sum_over_time(cluster:apiserver_request:rate5m{@recorded}[3d]) > 0.01
          and sum_over_time(cluster:apiserver_request_bad:rate5m{@recorded}[6h]) / sum_over_time(cluster:apiserver_request:rate5m{@recorded}[6h]) > 0.01
        for: 3h
        labels: {severity: warning, long: 3d, short: 6h}
        annotations: *burn
      - alert: KubeAPITerminatedRequests
        expr: sum(rate(apiserver_request_terminations_total{@apiserver}[10m])) / sum(rate(apiserver_request_total{@apiserver}[10m])) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The API servers cut {{ $value | humanizePercentage }} of requests short, to protect themselves"}
      - alert: KubeAggregatedAPIErrors
        expr: sum by (name, reason) (increase(aggregator_unavailable_apiservice_total{@apiserver}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The APIService {{ $labels.name }} keeps failing: {{ $labels.reason }}"}
      - alert: KubeAggregatedAPIDown
        expr: max by (name) (avg_over_time(aggregator_unavailable_apiservice{@apiserver}[10m])) > 0.15
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The APIService {{ $labels.name }} is down {{ $value | humanizePercentage }} of the time"}
      - alert: KubeClientCertificateExpiration
        expr: sum by (instance) (rate(apiserver_client_certificate_expiration_seconds_bucket{@apiserver,le=~"604800(.0)?"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A client of {{ $labels.instance }} logs in with a certificate that expires within a week"}
      - alert: KubeClientCertificateExpiration
        expr: sum by (instance) (rate(apiserver_client_certificate_expiration_seconds_bucket{@apiserver,le=~"86400(.0)?"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "A client of {{ $labels.instance }} logs in with a certificate that expires within a day"}
