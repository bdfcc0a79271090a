# The number of pods.
replicaCount: 2

# The text on the page.
message: Hello from Refit

# An nginx image that listens on port 8080 and runs as any user but root.
image: docker.io/nginxinc/nginx-unprivileged:1.28-alpine

# The requests and limits of the container.
resources:
  requests:
    cpu: 10m
    memory: 32Mi
  limits:
    memory: 128Mi

# Annotations to add to each pod.
podAnnotations: {}
