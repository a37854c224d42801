rule_files: [../alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a change is undone, and then corrected
    interval: 1m
    input_series:
      - series: muster_change_undone{juju_unit="cp/1", service="kube-apiserver"}
        values: _x5 1x5 stale
    alert_rule_test:
      - {eval_time: 4m, alertname: MusterChangeUndone}
      - eval_time: 6m
        alertname: MusterChangeUndone
        exp_alerts:
          - exp_labels: {severity: warning, juju_unit: cp/1, service: kube-apiserver}
            exp_annotations:
              summary: kube-apiserver on cp/1 did not start with a change, which was undone
              description: It runs on its last good configuration. juju status names the option and the error.
      - {eval_time: 12m, alertname: MusterChangeUndone}

  - name: one unit has its turn in time, and another never does
    interval: 1m
    input_series:
      - series: muster_restart_pending{juju_unit="cp/0"}
        values: 1x20 stale
      - series: muster_restart_pending{juju_unit="cp/1"}
        values: 1x40
    alert_rule_test:
      - {eval_time: 29m, alertname: MusterRollStuck}
      - eval_time: 31m
        alertname: MusterRollStuck
        exp_alerts:
          - exp_labels: {severity: warning, juju_unit: cp/1}
            exp_annotations:
              summary: A restart has been pending on cp/1 for 30 minutes
              description: No change, not even a renewed certificate, gets past it. juju status names the unit that holds up the roll.

  - name: a certificate comes within 30 days of its end
    interval: 1m
    input_series:
      - series: muster_certificate_expiry_timestamp_seconds{file="server.crt"}
        values: 2592600x20 # 30 days and 10 minutes
    alert_rule_test:
      - {eval_time: 9m, alertname: MusterCertificateExpiring}
      - eval_time: 10m
        alertname: MusterCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, file: server.crt}
            exp_annotations:
              summary: server.crt expires in 30d 0h 0m 0s
              description: Have the charm that issued it renew it. juju status names the relation.
      - {eval_time: 10m, alertname: MusterCertificateExpired}

  - name: a certificate ends
    interval: 1m
    input_series:
      - series: muster_certificate_expiry_timestamp_seconds{file="server.crt"}
        values: 600x20
    alert_rule_test:
      - {eval_time: 9m, alertname: MusterCertificateExpired}
      - {eval_time: 10m, alertname: MusterCertificateExpiring}
      - eval_time: 10m
        alertname: MusterCertificateExpired
        exp_alerts:
          - exp_labels: {severity: critical, file: server.crt}
            exp_annotations:
              summary: server.crt has expired
              description: Have the charm that issued it renew it. juju status names the relation.

  - name: one rotation is stuck, while another waits out its grace
    interval: 1m
    input_series:
      - series: muster_key_rotation{key="front-proxy", step="stage", state="working"}
        values: 1x90
      - series: muster_key_rotation{key="service-account", step="promote", state="paused"}
        values: 1x90
    alert_rule_test:
      - {eval_time: 59m, alertname: MusterKeyRotationStuck}
      - eval_time: 61m
        alertname: MusterKeyRotationStuck
        exp_alerts:
          - exp_labels: {severity: warning, key: front-proxy, step: stage, state: working}
            exp_annotations:
              summary: The rotation of the front-proxy key has been at the step stage for an hour
              description: The old key may still work. Run list-keys, which says what the rotation waits for.

  - name: one join token is replaced in time, and another is not
    interval: 1m
    input_series:
      - {series: 'muster_join_token_issued_timestamp_seconds{pool="web", token_id="a1"}', values: 0x30 stale}
      - {series: 'muster_join_token_expiry_timestamp_seconds{pool="web", token_id="a1"}', values: 3600x30 stale}
      - {series: 'muster_join_token_issued_timestamp_seconds{pool="gpu", token_id="b2"}', values: 0x60}
      - {series: 'muster_join_token_expiry_timestamp_seconds{pool="gpu", token_id="b2"}', values: 3600x60}
    alert_rule_test:
      - {eval_time: 44m, alertname: MusterJoinTokenExpiring}
      - eval_time: 46m
        alertname: MusterJoinTokenExpiring
        exp_alerts:
          - exp_labels: {severity: warning, pool: gpu, token_id: b2}
            exp_annotations:
              summary: Join token b2 of pool gpu has under a quarter of its life left
              description: >-
                No machine can join with it once it expires. Run create-join-token, give new machines
                that token, and revoke this one. If it is kept in a Secret, check that Juju runs hooks.
