apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: refit
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: refit
  endpoints:
  - port: metrics
    scheme: https
    # A series about a release keeps that release's namespace.
    honorLabels: true
    authorization:
      credentials:
        name: refit-scraper
        key: token
    tlsConfig:
      # The operator signs its own certificate at each start.
      insecureSkipVerify: true
