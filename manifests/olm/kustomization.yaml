# What "make bundle" adds to the base and the samples. Not for a cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- clusterserviceversion.yaml
- scorecard.yaml
