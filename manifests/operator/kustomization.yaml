apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: refit-system
labels:
- pairs:
    app.kubernetes.io/name: refit
  includeSelectors: true
resources:
- deployment.yaml
- metrics-service.yaml
