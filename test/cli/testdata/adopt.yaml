apiVersion: refit.dev/v1alpha1
kind: ChartRelease
metadata:
  name: web
  namespace: legacy
spec:
  adopt: HelmRelease
  chart:
    name: hello
  values:
    message: 'yes: 1.10'
    replicaCount: 1
  version: 1.0.1
