apiVersion: v1
kind: Service
metadata:
  name: refit-metrics
spec:
  ports:
  - name: metrics
    port: 8443
    targetPort: metrics
