# The newest version of a built-in chart, held until spec.version names another.
apiVersion: refit.dev/v1alpha1
kind: ChartRelease
metadata:
  name: hello
spec:
  chart:
    name: hello
  values:
    message: Hello from Refit
