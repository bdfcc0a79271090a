apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: refit-system
labels:
- pairs:
    app.kubernetes.io/name: refit
resources:
- operator.yaml
- users.yaml
