groups:
  - name: kubelets
    rules:
      - alert: KubeletDown
        expr: absent(up{@kubelet} == 1)
        for: 15m
        labels: {severity: critical}
        annotations: {summary: No kubelet answers}
      - alert: KubeletTooManyPods
        expr: max by (node) (kubelet_running_pods{@kubelet}) / max by (node) (kube_node_status_capacity{@state,resource="pods"}) > 0.95
        for: 15m
        labels: {severity: info}
        annotations: {summary: "{{ $labels.node }} runs {{ $value | humanizePercentage }} of the pods that it may"}
      - alert: KubeNodeEviction
        expr: sum by (node, eviction_signal) (increase(kubelet_evictions{@kubelet}[15m])) > 0
        labels: {severity: info}
        annotations: {summary: "{{ $labels.node }} evicts pods for lack of {{ $labels.eviction_signal }}"}
      # The largest bucket ends at 10 s.
      - alert: KubeletPlegDurationHigh
        expr: histogram_quantile(0.99, sum by (node, le) (rate(kubelet_pleg_relist_duration_seconds_bucket{@kubelet}[5m]))) >= 10
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The runtime on {{ $labels.node }} takes 10 s or more to list its containers"}
      - alert: KubeletPodStartUpLatencyHigh
        expr: histogram_quantile(0.99, sum by (node, le) (rate(kubelet_pod_start_sli_duration_seconds_bucket{@kubelet}[15m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Pods on {{ $labels.node }} take {{ $value | humanizeDuration }} to start, image pulls apart"}
      - alert: KubeletClientCertificateExpiration
        expr: min by (node) (kubelet_certificate_manager_client_ttl_seconds{@kubelet}) < 7 * 86400
        labels: {severity: warning}
        annotations: &client {summary: "The client certificate of {{ $labels.node }} expires in {{ $value | humanizeDuration }}"}
      - alert: KubeletClientCertificateExpiration
        expr: min by (node) (kubelet_certificate_manager_client_ttl_seconds{@kubelet}) < 86400
        labels: {severity: critical}
        annotations: *client
      - alert: KubeletServerCertificateExpiration
        expr: min by (node) (kubelet_certificate_manager_server_ttl_seconds{@kubelet}) < 7 * 86400
        labels: {severity: warning}
        annotations: &server {summary: "The serving certificate of {{ $labels.node }} expires in {{ $value | humanizeDuration }}"}
      - alert: KubeletServerCertificateExpiration
        expr: min by (node) (kubelet_certificate_manager_server_ttl_seconds{@kubelet}) < 86400
        labels: {severity: critical}
        annotations: *server
      - alert: KubeletClientCertificateRenewalErrors
        expr: sum by (node) (increase(kubelet_certificate_manager_client_expiration_renew_errors{@kubelet}[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.node }} cannot renew its client certificate"}
      - alert: KubeletServerCertificateRenewalErrors
        expr: sum by (node) (increase(kubelet_server_expiration_renew_errors{@kubelet}[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.node }} cannot renew its serving certificate"}
      - alert: NodeNetworkInterfaceFlapping
        expr: max by (instance, device) (changes(node_network_up{@machine,device!~"(veth|cali|lxc).+"}[5m])) > 2
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.device }} on {{ $labels.instance }} keeps going up and down"}

  - name: containers
    rules:
      - record: node_namespace_pod_container:container_cpu_usage_seconds_total:sum_rate5m
        expr: sum by (node, namespace, pod, container) (rate(container_cpu_usage_seconds_total{@cadvisor,container!=""}[5m]))
      - record: node_namespace_pod_container:container_memory_working_set_bytes
        expr: max by (node, namespace, pod, container) (container_memory_working_set_bytes{@cadvisor,container!=""})
      - alert: CPUThrottlingHigh
        expr: >-
          sum by (namespace, pod, container) (rate(container_cpu_cfs_throttled_periods_total{@cadvisor,container!=""}[5m]))
          / sum by (namespace, pod, container) (rate(container_cpu_cfs_periods_total{@cadvisor,container!=""}[5m])) > 0.25
        for: 15m
        labels: {severity: info}
        annotations: {summary: "{{ $labels.container }} of {{ $labels.namespace }}/{{ $labels.pod }} is at its CPU limit {{ $value | humanizePercentage }} of the time"}

  - name: volumes
    rules:
      # A volume that is read-only is full by design. So may be one that has the label.
      - record: claim:exempt:info
        expr: >-
          max by (namespace, persistentvolumeclaim) (kube_persistentvolumeclaim_access_mode{@state,access_mode="ReadOnlyMany"}
          or kube_persistentvolumeclaim_labels{@state,label_excluded_from_alerts="true"})
      - record: claim:bytes_free:ratio
        expr: >-
          min by (namespace, persistentvolumeclaim) (kubelet_volume_stats_available_bytes{@kubelet} / (kubelet_volume_stats_capacity_bytes{@kubelet} > 0))
          unless on (namespace, persistentvolumeclaim) claim:exempt:info{@recorded}
      - record: claim:inodes_free:ratio
        expr: >-
          min by (namespace, persistentvolumeclaim) (kubelet_volume_stats_inodes_free{@kubelet} / (kubelet_volume_stats_inodes{@kubelet} > 0))
          unless on (namespace, persistentvolumeclaim) claim:exempt:info{@recorded}
      - alert: KubePersistentVolumeFillingUp
        expr: claim:bytes_free:ratio{@recorded} < 0.03
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} has {{ $value | humanizePercentage }} of its space left"}
      - alert: KubePersistentVolumeFillingUp
        expr: claim:bytes_free:ratio{@recorded} < 0.15 and predict_linear(claim:bytes_free:ratio{@recorded}[6h], 4 * 86400) < 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} will be out of space within four days"}
      - alert: KubePersistentVolumeInodesFillingUp
        expr: claim:inodes_free:ratio{@recorded} < 0.03
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} has {{ $value | humanizePercentage }} of its inodes left"}
      - alert: KubePersistentVolumeInodesFillingUp
        expr: claim:inodes_free:ratio{@recorded} < 0.15 and predict_linear(claim:inodes_free:ratio{@recorded}[6h], 4 * 86400) < 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} will be out of inodes within four days"}
