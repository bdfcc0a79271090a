# Optional. It needs the CRDs of the Prometheus operator: see docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: refit-system
labels:
- pairs:
    app.kubernetes.io/name: refit
resources:
- scraper.yaml
- servicemonitor.yaml
- alerts.yaml
configMapGenerator:
- name: refit-dashboard
  files: [refit.json=dashboard.json]
  options:
    disableNameSuffixHash: true
    labels:
      grafana_dashboard: "1"
