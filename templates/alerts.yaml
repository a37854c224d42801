groups:
  - name: muster
    rules:
      - alert: MusterTokensOverdue
        expr: muster_tokens{state="overdue"} > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} tokens of {{ $labels.application }} are past their TTL"
          description: >-
            A unit has not taken up its new tokens, a joined node has not renewed its own,
            or a rotation cannot finish. Run diagnose to see which.
      - alert: MusterUnitTokensExpired
        expr: muster_tokens{state="expired", application!=""} > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} tokens of {{ $labels.application }} have expired and are refused"
          description: >-
            Hard expiry has passed before a rotation finished.
            Run diagnose to see whose, and check that Juju runs hooks and joined nodes their timer.
      - alert: MusterJoinTokenExpiring
        # A token in a Secret gets its successor at half of its life, and then has no series.
        expr: >-
          muster_join_token_expiry_timestamp_seconds - time() <
          (muster_join_token_expiry_timestamp_seconds - muster_join_token_issued_timestamp_seconds) / 4
        labels:
          severity: warning
        annotations:
          summary: "Join token {{ $labels.token_id }} of pool {{ $labels.pool }} has under a quarter of its life left"
          description: >-
            No machine can join with it once it expires. Run create-join-token, give new machines
            that token, and revoke this one. If it is kept in a Secret, check that Juju runs hooks.
      - alert: MusterUnitLagging
        expr: muster_lagging_units > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} control-plane units serve an old token file"
          description: >-
            A lagging unit still accepts tokens that were revoked since, and holds up
            rotation. juju status names it. Bring its agent back, or remove the unit.
      - alert: MusterTokenFileDamaged
        expr: increase(muster_failed_reloads_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: The token file or its guard was found damaged on {{ $labels.instance }}
          description: >-
            The webhook serves its last good copy until the next hook rebuilds the file.
            Run journalctl -u muster-webhook on the unit for the cause.
      - alert: MusterCertificateExpiring
        expr: 0 < muster_certificate_expiry_timestamp_seconds - time() <= 30 * 86400
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.file }} expires in {{ $value | humanizeDuration }}"
          description: Have the charm that issued it renew it. juju status names the relation.
      - alert: MusterCertificateExpired
        expr: muster_certificate_expiry_timestamp_seconds <= time()
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.file }} has expired"
          description: Have the charm that issued it renew it. juju status names the relation.
      - alert: MusterChangeUndone
        expr: muster_change_undone > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }} on {{ $labels.juju_unit }} did not start with a change, which was undone"
          description: It runs on its last good configuration. juju status names the option and the error.
      - alert: MusterRollStuck
        expr: muster_restart_pending > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A restart has been pending on {{ $labels.juju_unit }} for 30 minutes
          description: No change, not even a renewed certificate, gets past it. juju status names the unit that holds up the roll.
      - alert: MusterKeyRotationStuck
        expr: muster_key_rotation{state="working"} > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The rotation of the {{ $labels.key }} key has been at the step {{ $labels.step }} for an hour
          description: The old key may still work. Run list-keys, which says what the rotation waits for.
