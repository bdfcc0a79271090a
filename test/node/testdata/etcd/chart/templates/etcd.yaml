apiVersion: v1
kind: Secret
metadata: {name: store}
stringData:
  password: {{ randAlphaNum 20 | quote }}
---
apiVersion: v1
kind: Service
metadata: {name: store}
spec:
  selector: {{ toJson .Values.labels }}
  ports: [{port: 2379}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ .Values.name | default "store" }}}
spec:
  # Under this policy, a careless deletion of the StatefulSet takes the data along.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector: {matchLabels: {{ toJson .Values.labels }}}
  template:
    metadata: {labels: {{ toJson .Values.labels }}}
    spec:
      enableServiceLinks: false
      securityContext: {runAsUser: 0}
      containers:
      - name: etcd
        image: {{ .Values.image }}
        args:
        - --data-dir=/data/etcd
        - --listen-client-urls=http://0.0.0.0:2379
        - --advertise-client-urls=http://127.0.0.1:2379
        - --listen-peer-urls=http://127.0.0.1:2380
        - --initial-advertise-peer-urls=http://127.0.0.1:2380
        - --initial-cluster=default=http://127.0.0.1:2380
        - --log-level={{ .Values.logLevel }}
        readinessProbe: {httpGet: {path: /readyz, port: 2379}, periodSeconds: 1, timeoutSeconds: 10}
        volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
