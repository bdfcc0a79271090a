# Follows the patch releases of 1.0, and returns to the last good one if an upgrade fails.
apiVersion: refit.dev/v1alpha1
kind: ChartRelease
metadata:
  name: hello-automatic
spec:
  chart:
    name: hello
  management: Automatic
  versionRange: "~1.0"
  onFailure: Rollback
