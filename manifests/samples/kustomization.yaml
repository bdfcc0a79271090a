apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The OpenShift console offers the first in its form.
resources:
- hello.yaml
- hello-automatic.yaml
