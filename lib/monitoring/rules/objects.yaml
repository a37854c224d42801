# The leader scrapes kube-state-metrics. Each rule drops the labels of that unit,
# so that an election neither doubles a sum nor restarts an alert's wait.
groups:
  - name: state_metrics
    rules:
      - alert: KubeStateMetricsDown
        expr: absent(up{@state} == 1)
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "kube-state-metrics does not answer, so no alert about nodes or workloads can fire"}
      - alert: KubeStateMetricsListErrors
        expr: sum(rate(kube_state_metrics_list_total{@state,result="error"}[5m])) / sum(rate(kube_state_metrics_list_total{@state}[5m])) > 0.01
        for: 15m
        labels: {severity: critical}
        annotations: {summary: "kube-state-metrics cannot list objects, so its metrics may be stale"}
      - alert: KubeStateMetricsWatchErrors
        expr: sum(rate(kube_state_metrics_watch_total{@state,result="error"}[5m])) / sum(rate(kube_state_metrics_watch_total{@state}[5m])) > 0.01
        for: 15m
        labels: {severity: critical}
        annotations: {summary: "kube-state-metrics cannot watch objects, so its metrics may be stale"}
      - alert: KubeStateMetricsShardingMismatch
        expr: max(max_over_time(kube_state_metrics_total_shards{@state}[10m])) != min(min_over_time(kube_state_metrics_total_shards{@state}[10m]))
        for: 15m
        labels: {severity: critical}
        annotations: {summary: The pods of kube-state-metrics disagree on the number of shards}
      - alert: KubeStateMetricsShardsMissing
        expr: max(kube_state_metrics_total_shards{@state}) > count(count by (shard_ordinal) (kube_state_metrics_shard_ordinal{@state}))
        for: 15m
        labels: {severity: critical}
        annotations: {summary: "Some shards of kube-state-metrics are not scraped, so their objects go unwatched"}

  - name: nodes
    rules:
      - alert: KubeNodeNotReady
        expr: >-
          max by (node) (kube_node_status_condition{@state,condition="Ready",status="true"}) == 0
          unless on (node) kube_node_spec_unschedulable{@state} == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.node }} is not ready, and nobody has cordoned it"}
      - alert: KubeNodePressure
        expr: >-
          max by (node, condition) (kube_node_status_condition{@state,condition=~".+Pressure",status="true"}) == 1
          unless on (node) kube_node_spec_unschedulable{@state} == 1
        for: 10m
        labels: {severity: info}
        annotations: {summary: "{{ $labels.node }} is under {{ $labels.condition }}"}
      - alert: KubeNodeUnreachable
        expr: >-
          max by (node) (kube_node_spec_taint{@state,key="node.kubernetes.io/unreachable"})
          unless on (node) kube_node_spec_taint{@state,key=~"ToBeDeletedByClusterAutoscaler|.+/impending-node-termination|.+/spot-itn"}
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The kubelet of {{ $labels.node }} has stopped reporting"}
      - alert: KubeNodeReadinessFlapping
        expr: >-
          max by (node) (changes(kube_node_status_condition{@state,condition="Ready",status="true"}[15m])) > 2
          unless on (node) kube_node_spec_unschedulable{@state} == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The readiness of {{ $labels.node }} changed {{ $value }} times in 15 minutes"}

  - name: capacity
    rules:
      - record: node_namespace_resource:pod_requests:sum
        expr: >-
          sum by (node, namespace, resource) (max by (node, namespace, pod, container, resource) (kube_pod_container_resource_requests{@state})
          and on (namespace, pod) kube_pod_status_phase{@state,phase=~"Pending|Running"} == 1)
      - record: resource:node_allocatable:sum
        expr: sum by (resource) (max by (node, resource) (kube_node_status_allocatable{@state}))
      # What is left when the largest node fails. A cluster of one node has nothing to spare.
      - record: resource:node_allocatable_less_one:sum
        expr: >-
          (sum by (resource) (resource:node_allocatable:sum{@recorded}) - max by (resource) (kube_node_status_allocatable{@state})) > 0
          or sum by (resource) (resource:node_allocatable:sum{@recorded})
      - record: namespace_resource:quota_used:ratio
        expr: >-
          max by (namespace, resourcequota, resource) (kube_resourcequota{@state,type="used"})
          / max by (namespace, resourcequota, resource) (kube_resourcequota{@state,type="hard"} > 0)
      - alert: KubeCPUOvercommit
        expr: sum(node_namespace_resource:pod_requests:sum{@recorded,resource="cpu"}) > sum(resource:node_allocatable_less_one:sum{@recorded,resource="cpu"})
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Pods request more CPU than would be left if a node failed}
      - alert: KubeMemoryOvercommit
        expr: sum(node_namespace_resource:pod_requests:sum{@recorded,resource="memory"}) > sum(resource:node_allocatable_less_one:sum{@recorded,resource="memory"})
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Pods request more memory than would be left if a node failed}
      - alert: KubeCPUQuotaOvercommit
        expr: sum(min by (namespace) (kube_resourcequota{@state,type="hard",resource=~"(requests.)?cpu"})) / sum(resource:node_allocatable:sum{@recorded,resource="cpu"}) > 1.5
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Quotas promise {{ $value | humanizePercentage }} of the cluster's CPU"}
      - alert: KubeMemoryQuotaOvercommit
        expr: sum(min by (namespace) (kube_resourcequota{@state,type="hard",resource=~"(requests.)?memory"})) / sum(resource:node_allocatable:sum{@recorded,resource="memory"}) > 1.5
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Quotas promise {{ $value | humanizePercentage }} of the cluster's memory"}
      - alert: KubeQuotaAlmostFull
        expr: namespace_resource:quota_used:ratio{@recorded} > 0.9 < 1
        for: 15m
        labels: {severity: info}
        annotations: &quota {summary: "{{ $labels.namespace }} uses {{ $value | humanizePercentage }} of its quota of {{ $labels.resource }}"}
      - alert: KubeQuotaFullyUsed
        expr: namespace_resource:quota_used:ratio{@recorded} == 1
        for: 15m
        labels: {severity: info}
        annotations: *quota
      - alert: KubeQuotaExceeded
        expr: namespace_resource:quota_used:ratio{@recorded} > 1
        for: 15m
        labels: {severity: warning}
        annotations: *quota
      - alert: KubePersistentVolumeErrors
        expr: max by (persistentvolume, phase) (kube_persistentvolume_status_phase{@state,phase=~"Failed|Pending"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The volume {{ $labels.persistentvolume }} is {{ $labels.phase }}"}

  - name: workloads
    rules:
      # Between two crashes the container runs, and the reason is gone.
      - alert: KubePodCrashLooping
        expr: max by (namespace, pod, container) (max_over_time(kube_pod_container_status_waiting_reason{@state,reason="CrashLoopBackOff"}[5m])) == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.container }} of {{ $labels.namespace }}/{{ $labels.pod }} keeps crashing"}
      - alert: KubePodNotReady
        expr: >-
          max by (namespace, pod) (kube_pod_status_phase{@state,phase=~"Pending|Unknown|Failed"}) == 1
          unless on (namespace, pod) kube_pod_owner{@state,owner_kind="Job"}
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The pod {{ $labels.namespace }}/{{ $labels.pod }} does not run"}
      - alert: KubeContainerWaiting
        expr: max by (namespace, pod, container) (kube_pod_container_status_waiting_reason{@state,reason!="CrashLoopBackOff"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.container }} of {{ $labels.namespace }}/{{ $labels.pod }} has waited an hour to start"}
      - alert: KubeDeploymentGenerationMismatch
        expr: max by (namespace, deployment) (kube_deployment_metadata_generation{@state} != kube_deployment_status_observed_generation{@state})
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "No controller has acted on the last change to the Deployment {{ $labels.namespace }}/{{ $labels.deployment }}"}
      - alert: KubeDeploymentReplicasMismatch
        expr: >-
          max by (namespace, deployment) (kube_deployment_spec_replicas{@state} - kube_deployment_status_replicas_available{@state} > 0
          unless changes(kube_deployment_status_replicas_updated{@state}[10m]) > 0)
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The Deployment {{ $labels.namespace }}/{{ $labels.deployment }} lacks {{ $value }} replicas"}
      - alert: KubeDeploymentRolloutStuck
        expr: max by (namespace, deployment) (kube_deployment_status_condition{@state,condition="Progressing",status="false"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The rollout of the Deployment {{ $labels.namespace }}/{{ $labels.deployment }} has missed its deadline"}
      - alert: KubeStatefulSetGenerationMismatch
        expr: max by (namespace, statefulset) (kube_statefulset_metadata_generation{@state} != kube_statefulset_status_observed_generation{@state})
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "No controller has acted on the last change to the StatefulSet {{ $labels.namespace }}/{{ $labels.statefulset }}"}
      - alert: KubeStatefulSetReplicasMismatch
        expr: >-
          max by (namespace, statefulset) (kube_statefulset_replicas{@state} - kube_statefulset_status_replicas_ready{@state} != 0
          unless changes(kube_statefulset_status_replicas_updated{@state}[10m]) > 0)
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The StatefulSet {{ $labels.namespace }}/{{ $labels.statefulset }} has the wrong number of ready replicas"}
      - alert: KubeStatefulSetUpdateNotRolledOut
        expr: >-
          max by (namespace, statefulset) (kube_statefulset_replicas{@state} - kube_statefulset_status_replicas_updated{@state} > 0
          unless changes(kube_statefulset_status_replicas_updated{@state}[5m]) > 0)
          and on (namespace, statefulset) (kube_statefulset_status_update_revision{@state} unless kube_statefulset_status_current_revision{@state})
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} replicas of the StatefulSet {{ $labels.namespace }}/{{ $labels.statefulset }} stay on an old revision"}
      - alert: KubeDaemonSetRolloutStuck
        expr: >-
          max by (namespace, daemonset) ((kube_daemonset_status_desired_number_scheduled{@state} != kube_daemonset_status_updated_number_scheduled{@state}
          or kube_daemonset_status_desired_number_scheduled{@state} != kube_daemonset_status_number_available{@state})
          unless changes(kube_daemonset_status_updated_number_scheduled{@state}[5m]) > 0)
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The DaemonSet {{ $labels.namespace }}/{{ $labels.daemonset }} has old or unready pods, and makes no progress"}
      - alert: KubeDaemonSetNotScheduled
        expr: max by (namespace, daemonset) (kube_daemonset_status_desired_number_scheduled{@state} - kube_daemonset_status_current_number_scheduled{@state}) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The DaemonSet {{ $labels.namespace }}/{{ $labels.daemonset }} is missing from {{ $value }} nodes"}
      - alert: KubeDaemonSetMisScheduled
        expr: max by (namespace, daemonset) (kube_daemonset_status_number_misscheduled{@state}) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The DaemonSet {{ $labels.namespace }}/{{ $labels.daemonset }} runs on {{ $value }} nodes where it should not"}
      - alert: KubeJobNotCompleted
        expr: time() - max by (namespace, job_name) (kube_job_status_start_time{@state} and kube_job_status_active{@state} > 0) > 12 * 3600
        labels: {severity: warning}
        annotations: {summary: "The Job {{ $labels.namespace }}/{{ $labels.job_name }} has run for {{ $value | humanizeDuration }}"}
      - alert: KubeJobFailed
        expr: max by (namespace, job_name) (kube_job_failed{@state,condition="true"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The Job {{ $labels.namespace }}/{{ $labels.job_name }} has failed. Deleting it ends this alert"}
      - alert: KubeHpaReplicasMismatch
        expr: >-
          max by (namespace, horizontalpodautoscaler) (kube_horizontalpodautoscaler_status_current_replicas{@state}
          != kube_horizontalpodautoscaler_status_desired_replicas{@state}
          > kube_horizontalpodautoscaler_spec_min_replicas{@state} < kube_horizontalpodautoscaler_spec_max_replicas{@state}
          unless changes(kube_horizontalpodautoscaler_status_current_replicas{@state}[15m]) > 0)
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The autoscaler {{ $labels.namespace }}/{{ $labels.horizontalpodautoscaler }} does not get the replicas that it wants"}
      - alert: KubeHpaMaxedOut
        expr: >-
          max by (namespace, horizontalpodautoscaler) (kube_horizontalpodautoscaler_status_current_replicas{@state}
          >= kube_horizontalpodautoscaler_spec_max_replicas{@state} > kube_horizontalpodautoscaler_spec_min_replicas{@state})
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The autoscaler {{ $labels.namespace }}/{{ $labels.horizontalpodautoscaler }} is at its most, {{ $value }} replicas"}
      - alert: KubePdbNotEnoughHealthyPods
        expr: >-
          max by (namespace, poddisruptionbudget) (kube_poddisruptionbudget_status_desired_healthy{@state}
          - kube_poddisruptionbudget_status_current_healthy{@state}) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The disruption budget {{ $labels.namespace }}/{{ $labels.poddisruptionbudget }} lacks {{ $value }} healthy pods"}
