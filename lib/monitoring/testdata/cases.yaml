# For each alert, series and two runs of their samples, a minute apart: one in which
# it must stay quiet, and one in which each rule of that name must fire.
# "5" is a constant, "0+60" grows, "0 1" repeats, and "_" is absent.
InfoInhibitor:
  ALERTS{@recorded,alertname="A",alertstate="firing",severity="info",namespace="a"}: [1, 1]
  ALERTS{@recorded,alertname="B",alertstate="firing",severity="warning",namespace="a"}: [1, _]
TargetDown:
  up{@proxy,instance="a"}: [1, 1]
  up{@proxy,instance="b"}: [1, 0]
  up{@state}: [0, 1]
KubeAPIDown:
  up{@apiserver,instance="a"}: [0, 0]
  up{@apiserver,instance="b"}: [1, _]
  up{cluster="other",job="apiserver"}: [1, 1]
KubeAPIInstanceDown:
  up{@apiserver}: [1, 0]
KubeControllerManagerDown:
  up{@controllers}: [1, 0]
KubeSchedulerDown:
  up{@scheduler}: [1, 0]
KubeVersionMismatch:
  kubernetes_build_info{@apiserver,major="1",minor="35",git_version="v1.35.1"}: [1, 1]
  kubernetes_build_info{@kubelet,major="1",minor="35",git_version="v1.35.0"}: [1, _]
  kubernetes_build_info{@kubelet,major="1",minor="34"}: [_, 1]
KubeClientErrors:
  rest_client_requests_total{@scheduler,code="200"}: [0+1000, 0+1000]
  rest_client_requests_total{@scheduler,code="503"}: [0+1, 0+20]
# Neither the failures nor the slow requests would be enough alone.
KubeAPIErrorBudgetBurn:
  apiserver_request_total{@apiserver,verb="GET",code="200"}: [0+100, 0+90]
  apiserver_request_total{@apiserver,verb="GET",code="500"}: [_, 0+10]
  apiserver_request_sli_duration_seconds_count{@apiserver,verb="GET"}: [0+50, 0+50]
  apiserver_request_sli_duration_seconds_bucket{@apiserver,verb="GET",le="1.0"}: [0+50, 0+40]
  apiserver_request_sli_duration_seconds_count{@apiserver,verb="LIST",scope="cluster"}: [0+50, 0+50]
  apiserver_request_sli_duration_seconds_bucket{@apiserver,verb="LIST",scope="cluster",le="1"}: [0, 0]
  apiserver_request_sli_duration_seconds_bucket{@apiserver,verb="LIST",scope="cluster",le="30"}: [0+50, 0+50]
KubeAPITerminatedRequests:
  apiserver_request_total{@apiserver}: [0+100, 0+100]
  apiserver_request_terminations_total{@apiserver}: [0+10, 0+30]
KubeAggregatedAPIErrors:
  aggregator_unavailable_apiservice_total{@apiserver}: [3, 0+1]
KubeAggregatedAPIDown:
  aggregator_unavailable_apiservice{@apiserver}: [0, 0 0 1]
KubeClientCertificateExpiration:
  apiserver_client_certificate_expiration_seconds_bucket{@apiserver,le="86400"}: [0, 0+1]
  apiserver_client_certificate_expiration_seconds_bucket{@apiserver,le="604800.0"}: [0, 0+1]
  apiserver_client_certificate_expiration_seconds_bucket{@apiserver,le="+Inf"}: [0+1, 0+1]

KubeletDown:
  up{@kubelet}: [1, 0]
KubeletTooManyPods:
  kubelet_running_pods{@kubelet,node="n"}: [100, 108]
  kube_node_status_capacity{@state,node="n",resource="pods"}: [110, 110]
KubeNodeEviction:
  kubelet_evictions{@kubelet}: [2, 0+1]
KubeletPlegDurationHigh:
  kubelet_pleg_relist_duration_seconds_bucket{@kubelet,le="10"}: [0+60, 0+50]
  kubelet_pleg_relist_duration_seconds_bucket{@kubelet,le="+Inf"}: [0+60, 0+60]
KubeletPodStartUpLatencyHigh:
  kubelet_pod_start_sli_duration_seconds_bucket{@kubelet,le="60"}: [0+10, 0+5]
  kubelet_pod_start_sli_duration_seconds_bucket{@kubelet,le="120"}: [0+10, 0+10]
  kubelet_pod_start_sli_duration_seconds_bucket{@kubelet,le="+Inf"}: [0+10, 0+10]
KubeletClientCertificateExpiration:
  kubelet_certificate_manager_client_ttl_seconds{@kubelet}: [700000, 80000]
KubeletServerCertificateExpiration:
  kubelet_certificate_manager_server_ttl_seconds{@kubelet}: [700000, 80000]
KubeletClientCertificateRenewalErrors:
  kubelet_certificate_manager_client_expiration_renew_errors{@kubelet}: [1, 0+1]
KubeletServerCertificateRenewalErrors:
  kubelet_server_expiration_renew_errors{@kubelet}: [1, 0+1]
NodeNetworkInterfaceFlapping:
  node_network_up{job="juju_m_agent_node-exporter",device="eth0"}: [1, 0 1]
  node_network_up{job="juju_m_agent_node-exporter",device="veth1"}: [0 1, 1]
CPUThrottlingHigh:
  container_cpu_cfs_periods_total{@cadvisor,container="c"}: [0+600, 0+600]
  container_cpu_cfs_throttled_periods_total{@cadvisor,container="c"}: [0+100, 0+200]
KubePersistentVolumeFillingUp:
  kubelet_volume_stats_capacity_bytes{@kubelet,persistentvolumeclaim="c"}: [10000, 10000]
  kubelet_volume_stats_available_bytes{@kubelet,persistentvolumeclaim="c"}: [1000, 250-1]
  kubelet_volume_stats_capacity_bytes{@kubelet,persistentvolumeclaim="full"}: [10, _]
  kubelet_volume_stats_available_bytes{@kubelet,persistentvolumeclaim="full"}: [0, _]
  kube_persistentvolumeclaim_access_mode{@state,persistentvolumeclaim="full",access_mode="ReadOnlyMany"}: [1, _]
KubePersistentVolumeInodesFillingUp:
  kubelet_volume_stats_inodes{@kubelet,persistentvolumeclaim="c"}: [10000, 10000]
  kubelet_volume_stats_inodes_free{@kubelet,persistentvolumeclaim="c"}: [1000, 250-1]

KubeStateMetricsDown:
  up{@state}: [1, 0]
KubeStateMetricsListErrors:
  kube_state_metrics_list_total{@state,result="success"}: [0+10, 0+10]
  kube_state_metrics_list_total{@state,result="error"}: [1, 0+1]
KubeStateMetricsWatchErrors:
  kube_state_metrics_watch_total{@state,result="success"}: [0+10, 0+10]
  kube_state_metrics_watch_total{@state,result="error"}: [1, 0+1]
KubeStateMetricsShardingMismatch:
  kube_state_metrics_total_shards{@state}: [1, 1 2]
KubeStateMetricsShardsMissing:
  kube_state_metrics_total_shards{@state}: [1, 2]
  kube_state_metrics_shard_ordinal{@state,shard_ordinal="0"}: [0, 0]
KubeNodeNotReady:
  kube_node_status_condition{@state,node="n",condition="Ready",status="true"}: [1, 0]
  kube_node_spec_unschedulable{@state,node="n"}: [0, 0]
  kube_node_status_condition{@state,node="drained",condition="Ready",status="true"}: [0, _]
  kube_node_spec_unschedulable{@state,node="drained"}: [1, _]
KubeNodePressure:
  kube_node_status_condition{@state,node="n",condition="DiskPressure",status="true"}: [0, 1]
  kube_node_status_condition{@state,node="n",condition="Ready",status="true"}: [1, 1]
KubeNodeUnreachable:
  kube_node_spec_taint{@state,node="n",key="node.kubernetes.io/unreachable"}: [1, 1]
  kube_node_spec_taint{@state,node="n",key="ToBeDeletedByClusterAutoscaler"}: [1, _]
KubeNodeReadinessFlapping:
  kube_node_status_condition{@state,node="n",condition="Ready",status="true"}: [1, 1 1 0 0]
# Two leaders' copies of a series count once, and a pod that has ended not at all.
KubeCPUOvercommit:
  kube_node_status_allocatable{@state,node="a",resource="cpu"}: [4, 4]
  kube_node_status_allocatable{@state,node="b",resource="cpu"}: [8, 8]
  kube_pod_container_resource_requests{@state,pod="p",resource="cpu",juju_unit="cp/0"}: [3, 5]
  kube_pod_container_resource_requests{@state,pod="p",resource="cpu",juju_unit="cp/1"}: [3, 5]
  kube_pod_status_phase{@state,pod="p",phase="Running"}: [1, 1]
  kube_pod_container_resource_requests{@state,pod="done",resource="cpu"}: [9, 9]
  kube_pod_status_phase{@state,pod="done",phase="Running"}: [0, 0]
KubeMemoryOvercommit:
  kube_node_status_allocatable{@state,node="only",resource="memory"}: [8, 8]
  kube_pod_container_resource_requests{@state,pod="p",resource="memory"}: [7, 9]
  kube_pod_status_phase{@state,pod="p",phase="Pending"}: [1, 1]
KubeCPUQuotaOvercommit:
  kube_node_status_allocatable{@state,node="a",resource="cpu"}: [4, 4]
  kube_resourcequota{@state,type="hard",resource="requests.cpu"}: [5, 7]
KubeMemoryQuotaOvercommit:
  kube_node_status_allocatable{@state,node="a",resource="memory"}: [4, 4]
  kube_resourcequota{@state,type="hard",resource="memory"}: [5, 7]
KubeQuotaAlmostFull:
  kube_resourcequota{@state,type="hard"}: [100, 100]
  kube_resourcequota{@state,type="used"}: [100, 95]
KubeQuotaFullyUsed:
  kube_resourcequota{@state,type="hard"}: [100, 100]
  kube_resourcequota{@state,type="used"}: [95, 100]
KubeQuotaExceeded:
  kube_resourcequota{@state,type="hard"}: [100, 100]
  kube_resourcequota{@state,type="used"}: [100, 101]
KubePersistentVolumeErrors:
  kube_persistentvolume_status_phase{@state,phase="Failed"}: [0, 1]
  kube_persistentvolume_status_phase{@state,phase="Bound"}: [1, 0]
KubePodCrashLooping:
  kube_pod_container_status_waiting_reason{@state,reason="CrashLoopBackOff"}: [_, 1 1 stale]
  kube_pod_container_status_waiting_reason{@state,reason="ErrImagePull"}: [1, _]
KubePodNotReady:
  kube_pod_status_phase{@state,pod="p",phase="Failed"}: [1, 1]
  kube_pod_owner{@state,pod="p",owner_kind="Job"}: [1, _]
KubeContainerWaiting:
  kube_pod_container_status_waiting_reason{@state,reason="CrashLoopBackOff"}: [1, _]
  kube_pod_container_status_waiting_reason{@state,reason="ErrImagePull"}: [_, 1 stale]
  kube_pod_container_status_waiting_reason{@state,reason="ImagePullBackOff"}: [_, stale 1]
KubeDeploymentGenerationMismatch:
  kube_deployment_metadata_generation{@state}: [2, 3]
  kube_deployment_status_observed_generation{@state}: [2, 2]
KubeDeploymentReplicasMismatch:
  kube_deployment_spec_replicas{@state}: [99, 99]
  kube_deployment_status_replicas_available{@state}: [98, 98]
  kube_deployment_status_replicas_updated{@state}: [0+1, 5]
KubeDeploymentRolloutStuck:
  kube_deployment_status_condition{@state,condition="Progressing",status="false"}: [0, 1]
  kube_deployment_status_condition{@state,condition="Progressing",status="true"}: [1, 0]
KubeStatefulSetGenerationMismatch:
  kube_statefulset_metadata_generation{@state}: [2, 3]
  kube_statefulset_status_observed_generation{@state}: [2, 2]
KubeStatefulSetReplicasMismatch:
  kube_statefulset_replicas{@state}: [3, 3]
  kube_statefulset_status_replicas_ready{@state}: [3, 2]
  kube_statefulset_status_replicas_updated{@state}: [3, 3]
KubeStatefulSetUpdateNotRolledOut:
  kube_statefulset_replicas{@state,statefulset="s"}: [3, 3]
  kube_statefulset_status_replicas_updated{@state,statefulset="s"}: [1, 1]
  kube_statefulset_status_current_revision{@state,statefulset="s",revision="a"}: [1, 1]
  kube_statefulset_status_update_revision{@state,statefulset="s",revision="a"}: [1, _]
  kube_statefulset_status_update_revision{@state,statefulset="s",revision="b"}: [_, 1]
KubeDaemonSetRolloutStuck:
  kube_daemonset_status_desired_number_scheduled{@state}: [99, 99]
  kube_daemonset_status_number_available{@state}: [98, 98]
  kube_daemonset_status_updated_number_scheduled{@state}: [0+1, 99]
KubeDaemonSetNotScheduled:
  kube_daemonset_status_desired_number_scheduled{@state}: [3, 3]
  kube_daemonset_status_current_number_scheduled{@state}: [3, 2]
KubeDaemonSetMisScheduled:
  kube_daemonset_status_number_misscheduled{@state}: [0, 1]
KubeJobNotCompleted:
  kube_job_status_start_time{@state}: [-50000, -50000]
  kube_job_status_active{@state}: [0, 1]
KubeJobFailed:
  kube_job_failed{@state,condition="true"}: [0, 1]
  kube_job_failed{@state,condition="false"}: [1, 0]
KubeHpaReplicasMismatch:
  kube_horizontalpodautoscaler_spec_min_replicas{@state}: [1, 1]
  kube_horizontalpodautoscaler_spec_max_replicas{@state}: [9, 9]
  kube_horizontalpodautoscaler_status_current_replicas{@state}: [3, 3]
  kube_horizontalpodautoscaler_status_desired_replicas{@state}: [3, 5]
KubeHpaMaxedOut:
  kube_horizontalpodautoscaler_spec_min_replicas{@state}: [9, 1]
  kube_horizontalpodautoscaler_spec_max_replicas{@state}: [9, 9]
  kube_horizontalpodautoscaler_status_current_replicas{@state}: [9, 9]
KubePdbNotEnoughHealthyPods:
  kube_poddisruptionbudget_status_desired_healthy{@state}: [2, 2]
  kube_poddisruptionbudget_status_current_healthy{@state}: [3, 1]
