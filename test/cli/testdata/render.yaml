# Source: shop/templates/all.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: db
---
# Source: shop/templates/all.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: default-db
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
---
# Source: shop/templates/added.yaml
apiVersion: v1
data:
  namespaceFound: "false"
kind: ConfigMap
metadata:
  name: site
---
# Source: shop/templates/all.yaml
apiVersion: v1
data:
  password: '***'
  pin: '***'
kind: Secret
metadata:
  name: db
---
# Source: shop/templates/all.yaml
apiVersion: v1
data:
  shop.conf: |
    port = 8080
    log = debug
    cache = on
  token: '***'
kind: ConfigMap
metadata:
  name: settings
---
# Source: shop/templates/all.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: default-db
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: default-db
subjects:
- kind: ServiceAccount
  name: db
  namespace: default
---
# Source: shop/templates/all.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: db
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: view
subjects:
- kind: ServiceAccount
  name: db
---
# Source: shop/templates/all.yaml
apiVersion: v1
kind: Service
metadata:
  name: db
spec:
  clusterIP: None
  ports:
  - port: 5432
  selector:
    app: db
    tier: data
---
# Source: shop/templates/all.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 1
  selector:
    matchLabels:
      app: db
      tier: data
  serviceName: db
  template:
    metadata:
      labels:
        app: db
        tier: data
    spec:
      containers:
      - image: example.com/db:2.0.0
        name: db
        resources:
          requests:
            cpu: 0.1
      serviceAccountName: db
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 1Gi
---
# Source: shop/templates/added.yaml
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    helm.sh/hook: pre-upgrade,pre-delete
    helm.sh/hook-delete-policy: hook-succeeded
  name: migrate
spec:
  template:
    spec:
      containers:
      - image: example.com/db:2.0.0
        name: migrate
      restartPolicy: Never
Warning: Secret values are masked; --show-secrets prints them
