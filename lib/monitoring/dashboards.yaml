# Panels fill each row from the left, three to a row.
- uid: muster-control-plane
  title: Kubernetes / Control plane
  panels:
    - title: Services that answer
      query: sum by (job) (up{@all})
      legend: "{{job}}"
    - title: API requests by code
      unit: reqps
      query: sum by (code) (rate(apiserver_request_total{@apiserver}[5m]))
      legend: "{{code}}"
    - title: API requests that fail or are slow
      unit: percentunit
      query: cluster:apiserver_request_bad:rate5m{@recorded} / cluster:apiserver_request:rate5m{@recorded}
      legend: share
    - title: API latency, 99th percentile
      unit: s
      query: histogram_quantile(0.99, sum by (verb, le) (rate(apiserver_request_sli_duration_seconds_bucket{@apiserver,verb!~"WATCH|CONNECT"}[5m])))
      legend: "{{verb}}"
    - title: API requests in flight
      query: sum by (instance) (apiserver_current_inflight_requests{@apiserver})
      legend: "{{instance}}"
    - title: etcd latency, 99th percentile
      unit: s
      query: histogram_quantile(0.99, sum by (operation, le) (rate(etcd_request_duration_seconds_bucket{@apiserver}[5m])))
      legend: "{{operation}}"
    - title: Longest controller queues
      query: topk(10, sum by (name) (workqueue_depth{@controllers}))
      legend: "{{name}}"
    - title: Time in a controller's queue, 99th percentile
      unit: s
      query: topk(10, histogram_quantile(0.99, sum by (name, le) (rate(workqueue_queue_duration_seconds_bucket{@controllers}[5m]))) > 0)
      legend: "{{name}}"
    - title: Leaders
      query: max by (name, instance) (leader_election_master_status{@all})
      legend: "{{name}} on {{instance}}"
    - title: Pods that await the scheduler
      query: sum by (queue) (scheduler_pending_pods{@scheduler})
      legend: "{{queue}}"
    - title: Scheduling attempts
      unit: ops
      query: sum by (result) (rate(scheduler_schedule_attempts_total{@scheduler}[5m]))
      legend: "{{result}}"
    - title: Scheduling latency, 99th percentile
      unit: s
      query: histogram_quantile(0.99, sum by (result, le) (rate(scheduler_scheduling_attempt_duration_seconds_bucket{@scheduler}[5m])))
      legend: "{{result}}"
    - title: CPU cores
      query: rate(process_cpu_seconds_total{@all,job=~"apiserver|kube-controller-manager|kube-scheduler"}[5m])
      legend: "{{job}} on {{instance}}"
    - title: Memory
      unit: bytes
      query: process_resident_memory_bytes{@all,job=~"apiserver|kube-controller-manager|kube-scheduler"}
      legend: "{{job}} on {{instance}}"
    - title: Most numerous objects
      query: topk(10, max by (resource) (apiserver_storage_objects{@apiserver}))
      legend: "{{resource}}"

- uid: muster-nodes
  title: Kubernetes / Nodes
  panels:
    - title: Nodes by condition
      query: sum by (condition) (max by (node, condition) (kube_node_status_condition{@state,status="true"}))
      legend: "{{condition}}"
    - title: Share of CPU requested
      unit: percentunit
      query: topk(20, sum by (node) (node_namespace_resource:pod_requests:sum{@recorded,resource="cpu"}) / max by (node) (kube_node_status_allocatable{@state,resource="cpu"}))
      legend: "{{node}}"
    - title: Share of memory requested
      unit: percentunit
      query: topk(20, sum by (node) (node_namespace_resource:pod_requests:sum{@recorded,resource="memory"}) / max by (node) (kube_node_status_allocatable{@state,resource="memory"}))
      legend: "{{node}}"
    - title: Pods
      query: topk(20, max by (node) (kubelet_running_pods{@kubelet}))
      legend: "{{node}}"
    - title: CPU cores that pods use
      query: topk(20, sum by (node) (node_namespace_pod_container:container_cpu_usage_seconds_total:sum_rate5m{@recorded}))
      legend: "{{node}}"
    - title: Memory that pods use
      unit: bytes
      query: topk(20, sum by (node) (node_namespace_pod_container:container_memory_working_set_bytes{@recorded}))
      legend: "{{node}}"
    - title: Time to list containers, 99th percentile
      unit: s
      query: topk(20, histogram_quantile(0.99, sum by (node, le) (rate(kubelet_pleg_relist_duration_seconds_bucket{@kubelet}[5m]))))
      legend: "{{node}}"
    - title: Errors of the container runtime
      unit: ops
      query: topk(20, sum by (node) (rate(kubelet_runtime_operations_errors_total{@kubelet}[5m])))
      legend: "{{node}}"
    - title: Time for kube-proxy to write its rules, 99th percentile
      unit: s
      query: topk(20, histogram_quantile(0.99, sum by (node, le) (rate(kubeproxy_sync_proxy_rules_duration_seconds_bucket{@proxy}[5m]))))
      legend: "{{node}}"

- uid: muster-workloads
  title: Kubernetes / Workloads
  by-namespace: true
  panels:
    - title: Pods by phase
      query: sum by (phase) (max by (namespace, pod, phase) (kube_pod_status_phase{@state,namespace=~"$namespace"}))
      legend: "{{phase}}"
    - title: Restarts in an hour
      query: topk(20, max by (namespace, pod) (increase(kube_pod_container_status_restarts_total{@state,namespace=~"$namespace"}[1h])) > 0)
      legend: "{{namespace}}/{{pod}}"
    - title: Replicas that Deployments lack
      query: max by (namespace, deployment) (kube_deployment_status_replicas_unavailable{@state,namespace=~"$namespace"}) > 0
      legend: "{{namespace}}/{{deployment}}"
    - title: CPU cores used
      query: topk(20, sum by (namespace, pod) (node_namespace_pod_container:container_cpu_usage_seconds_total:sum_rate5m{@recorded,namespace=~"$namespace"}))
      legend: "{{namespace}}/{{pod}}"
    - title: CPU cores requested
      query: sum by (namespace) (node_namespace_resource:pod_requests:sum{@recorded,namespace=~"$namespace",resource="cpu"})
      legend: "{{namespace}}"
    - title: Share of time throttled
      unit: percentunit
      query: >-
        topk(20, sum by (namespace, pod) (rate(container_cpu_cfs_throttled_periods_total{@cadvisor,namespace=~"$namespace",container!=""}[5m]))
        / sum by (namespace, pod) (rate(container_cpu_cfs_periods_total{@cadvisor,namespace=~"$namespace",container!=""}[5m])))
      legend: "{{namespace}}/{{pod}}"
    - title: Memory used
      unit: bytes
      query: topk(20, sum by (namespace, pod) (node_namespace_pod_container:container_memory_working_set_bytes{@recorded,namespace=~"$namespace"}))
      legend: "{{namespace}}/{{pod}}"
    - title: Memory requested
      unit: bytes
      query: sum by (namespace) (node_namespace_resource:pod_requests:sum{@recorded,namespace=~"$namespace",resource="memory"})
      legend: "{{namespace}}"
    - title: Share of volumes used
      unit: percentunit
      query: >-
        topk(20, max by (namespace, persistentvolumeclaim) (kubelet_volume_stats_used_bytes{@kubelet,namespace=~"$namespace"}
        / kubelet_volume_stats_capacity_bytes{@kubelet}))
      legend: "{{namespace}}/{{persistentvolumeclaim}}"
    - title: Received
      unit: Bps
      query: topk(20, sum by (namespace, pod) (rate(container_network_receive_bytes_total{@cadvisor,namespace=~"$namespace"}[5m])))
      legend: "{{namespace}}/{{pod}}"
    - title: Sent
      unit: Bps
      query: topk(20, sum by (namespace, pod) (rate(container_network_transmit_bytes_total{@cadvisor,namespace=~"$namespace"}[5m])))
      legend: "{{namespace}}/{{pod}}"
    - title: Share of quotas used
      unit: percentunit
      query: namespace_resource:quota_used:ratio{@recorded,namespace=~"$namespace"}
      legend: "{{namespace}} {{resource}}"

- uid: muster-tokens
  title: Muster / Tokens, keys and certificates
  panels:
    - title: Tokens by state
      query: sum by (state) (max by (application, state) (muster_tokens{@muster}))
      legend: "{{state}}"
    - title: Tokens by application
      query: sum by (application) (max by (application, state) (muster_tokens{@muster}))
      legend: "{{application}}"
    - title: Age of the oldest token
      unit: s
      query: max by (application) (muster_oldest_token_age_seconds{@muster})
      legend: "{{application}}"
    - title: Reviews by result
      unit: ops
      query: sum by (result) (rate(muster_reviews_total{@muster}[5m]))
      legend: "{{result}}"
    - title: Generation served
      query: muster_generation{@muster}
      legend: "{{instance}}"
    - title: Lagging units
      query: max(muster_lagging_units{@muster})
      legend: units
    - title: Failed reloads in an hour
      query: increase(muster_failed_reloads_total{@muster}[1h])
      legend: "{{instance}}"
    - title: Age of each key
      unit: s
      query: max by (key) (muster_key_age_seconds{@muster})
      legend: "{{key}}"
    - title: Key rotations under way
      query: max by (key, step, state) (muster_key_rotation{@muster})
      legend: "{{key}}: {{step}}, {{state}}"
    - title: Time until each certificate expires
      unit: s
      query: min by (file) (muster_certificate_expiry_timestamp_seconds{@muster}) - time()
      legend: "{{file}}"
