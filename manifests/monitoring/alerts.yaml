apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: refit
spec:
  groups:
  - name: refit
    rules:
    - alert: RefitAbsent
      # Only the leader reports the fleet.
      expr: absent(refit_releases_stale)
      for: 10m
      labels: {severity: critical}
      annotations:
        summary: No Refit operator leads, or none can be scraped.
        description: Releases keep running, but nothing upgrades or repairs them. Look at the operator's pods and log.
    - alert: RefitRolloutHalted
      expr: sum(refit_rollouts_halted) > 0
      for: 1m
      labels: {severity: critical}
      annotations:
        summary: A fleet rollout has halted after failures.
        description: Run `refit status -A`, and fix the failed releases.
    - alert: RefitReleaseNotReady
      expr: max by (kind, namespace, name, reason) (refit_release_ready{reason!~"Progressing|Suspended"}) == 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not ready: {{ $labels.reason }}."
        description: "`refit status {{ $labels.name }} -n {{ $labels.namespace }}` gives the cause, and says what to do."
    - alert: RefitReleaseDrifted
      expr: max by (kind, namespace, name) (refit_release_drifted) == 1
      for: 1h
      labels: {severity: info}
      annotations:
        summary: "The objects of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} differ from its chart."
        description: "`refit status {{ $labels.name }} -n {{ $labels.namespace }}` names the fields and the other writer."
    - alert: RefitReleasesNotReady
      # This one stands in where --release-metrics is off.
      expr: sum by (reason) (refit_releases{reason!~"Deployed|Progressing|Suspended"} unless on (instance) refit_release_ready) > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "Releases are not ready: {{ $labels.reason }}."
        description: "`refit status -A` finds the {{ $value }}, and `refit status NAME` says what to do."
    - alert: RefitUpgradeUnfinished
      expr: sum(refit_releases_stale) > 0
      for: 2h
      labels: {severity: warning}
      annotations:
        summary: Releases have not been reconciled to their end since the operator was upgraded.
        description: "In `refit status -A`, {{ $value }} have another version under RECONCILED."
    - alert: RefitFrequentDrift
      expr: sum(increase(refit_drift_repairs_total[1h])) > 20
      for: 15m
      labels: {severity: info}
      annotations:
        summary: Something keeps changing objects that Refit puts back.
        description: "`kubectl get events -A --field-selector reason=DriftRepaired` names the other writer."
    - alert: RefitReconcileErrors
      expr: sum(rate(controller_runtime_reconcile_errors_total{controller="refit"}[10m])) > 0.1
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: Reconciles keep failing and being retried.
        description: Read the operator's log. The API server or a webhook may be unwell.
