apiVersion: v1
items:
- apiVersion: refit.dev/v1alpha1
  kind: ChartRelease
  metadata:
    creationTimestamp: "2026-12-25T15:08:48Z"
    finalizers:
    - refit.dev/uninstall
    generation: 2
    managedFields:
    - apiVersion: refit.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:chart:
            f:name: {}
          f:values:
            f:tag: {}
      manager: test
      operation: Apply
      time: "2026-12-25T15:08:49Z"
    - apiVersion: refit.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"refit.dev/uninstall": {}
      manager: refit
      operation: Update
      time: "2026-12-25T15:08:49Z"
    - apiVersion: refit.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:conditions:
            .: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"UpToDate"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:history: {}
          f:inventory: {}
          f:observedGeneration: {}
          f:observedState:
            .: {}
            f:digest: {}
            f:version: {}
          f:reconciledBy: {}
          f:reconciledVersion: {}
      manager: refit
      operation: Update
      subresource: status
      time: "2026-12-25T15:08:49Z"
    name: shop
    namespace: stored-v1
    resourceVersion: "253"
    uid: 26e77fcc-985f-432a-899e-a35164fcaf94
  spec:
    chart:
      name: shop
    management: Manual
    values:
      tag: b
  status:
    conditions:
    - lastTransitionTime: "2026-12-25T15:08:49Z"
      message: no newer version is known
      observedGeneration: 2
      reason: Current
      status: "True"
      type: UpToDate
    - lastTransitionTime: "2026-12-25T15:08:49Z"
      message: shop 1.0.0 is deployed and ready
      observedGeneration: 2
      reason: Deployed
      status: "True"
      type: Ready
    history:
    - chart:
        digest: sha256:9f4e693bd837a26cedf6de99bc6c47ba0be8c608ed131f5bda37117e34b4ebef
        version: 1.0.0
      chartName: shop
      digest: sha256:ddfd1da7ba6bca66d651898ab9f930d3a3c2e6b3454ff461b9775ef73e315095
      inputs:
        chart: sha256:9f4e693bd837a26cedf6de99bc6c47ba0be8c608ed131f5bda37117e34b4ebef
        operator: 0.1.0
        request: 6391e4b8ecf1a2139075
      number: 2
      operation: Upgrade
      phase: Deployed
      secret: refit.shop.c08a18.v2.f73e315095
      startedAt: "2026-12-25T15:08:49Z"
    - chart:
        digest: sha256:9f4e693bd837a26cedf6de99bc6c47ba0be8c608ed131f5bda37117e34b4ebef
        version: 1.0.0
      chartName: shop
      digest: sha256:8570f7cea9a5c68d0ffd04650bad517a49a22b8fb86c38cfef81cd0a78ad33ab
      inputs:
        chart: sha256:9f4e693bd837a26cedf6de99bc6c47ba0be8c608ed131f5bda37117e34b4ebef
        operator: 0.1.0
        request: 3857850d09dca914737b
      number: 1
      operation: Install
      phase: Superseded
      secret: refit.shop.c08a18.v1.0a78ad33ab
      startedAt: "2026-12-25T15:08:49Z"
    inventory:
    - apiVersion: v1
      applied: 8662248122e5a4fb0d15
      kind: Secret
      name: shop
      namespace: stored-v1
      uid: 29b72375-b33b-4a53-9a8c-d6cf700b4f35
    - apiVersion: apps/v1
      applied: 8e37920276f2b37c4274
      kind: Deployment
      name: shop
      namespace: stored-v1
      uid: 81d257f3-ffea-427b-964b-53ed5732668e
    observedGeneration: 2
    observedState:
      digest: sha256:9f4e693bd837a26cedf6de99bc6c47ba0be8c608ed131f5bda37117e34b4ebef
      version: 1.0.0
    reconciledBy: refit
    reconciledVersion: 0.1.0-2
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: "2"
      refit.dev/intent: b0cd472a1c35fe4c722e
      refit.dev/owner: refit.dev/ChartRelease/stored-v1/shop
    creationTimestamp: "2026-12-25T15:08:49Z"
    generation: 2
    labels:
      refit.dev/origin: kubernetes
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:refit.dev/intent: {}
            f:refit.dev/owner: {}
          f:labels:
            f:refit.dev/origin: {}
        f:spec:
          f:replicas: {}
          f:selector: {}
          f:template:
            f:metadata:
              f:labels:
                f:app: {}
            f:spec:
              f:containers:
                k:{"name":"shop"}:
                  .: {}
                  f:image: {}
                  f:name: {}
      manager: refit
      operation: Apply
      time: "2026-12-25T15:08:49Z"
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:deployment.kubernetes.io/revision: {}
        f:status:
          f:conditions:
            .: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:lastUpdateTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Progressing"}:
              .: {}
              f:lastTransitionTime: {}
              f:lastUpdateTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
      time: "2026-12-25T15:08:49Z"
    name: shop
    namespace: stored-v1
    resourceVersion: "252"
    uid: 81d257f3-ffea-427b-964b-53ed5732668e
  spec:
    progressDeadlineSeconds: 600
    replicas: 0
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: shop
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: shop
      spec:
        containers:
        - image: shop:b
          imagePullPolicy: IfNotPresent
          name: shop
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    conditions:
    - lastTransitionTime: "2026-12-25T15:08:49Z"
      lastUpdateTime: "2026-12-25T15:08:49Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-25T15:08:49Z"
      lastUpdateTime: "2026-12-25T15:08:49Z"
      message: ReplicaSet "shop-69d8cb4894" has successfully progressed.
      reason: NewReplicaSetAvailable
      status: "True"
      type: Progressing
    observedGeneration: 2
- apiVersion: v1
  data:
    content: H4sIAAAAAAAA/5SSUVObQBDHv8s+Y+AEIdxbrNrYMWCaxrHt+LB3txD0gJM7U9NMvnsH02Q0Uzsjb+zyn99/f8MamqdaUAeceSAX2LkMawIOdtEa+DsCvoYldbZqG+DABsEgAA9UVZJ1L5/i8UnM0yKiOA2FGoYJHseSVBErSlMhYxklAgNBQxkHQ1IsZMWJUBgmjCUURiIiQQVsPGjFPUlngf9cQ0dFD0ZT3ezZaIz1lww8eKgaBRzOyOh2VVPjwIPmVfWNB45qo9HtRv7u3fpqnxqssNbggWjV6oO0mhwqdNjHDsjWkOzHHRldSbTAAw8saZKu7fpFjU4urlCQtluq2affFF+/oej3AjuebBuHVUPd1mBVY7mrxfFQ0N2mf7x/i3599YxkRx/ya18S/3X7AtgdZtDaX23Xw77VJ/eC6ef58ZfZdK6bHnTY413zm81d75lUv7Go+7/zcnoan93O8ywaJxfT/Or2/Gb+Of80m8zAg5Ia6tBtA0vmM7/DRo20WWD2VPPw4UjiZHk+Go9H/uPyR/L08FzfYnDBmR+xDMv0cpVdnP72yzgfJtdpMj3Nr/1iUhwduYE24zyaAIeske33x5n4Oros+45/AgAA///HwALWdAMAAA==
    notes: ""
    parts: MQ==
  immutable: true
  kind: Secret
  metadata:
    annotations:
      refit.dev/owner: refit.dev/ChartRelease/stored-v1/shop
      refit.dev/release-uid: 26e77fcc-985f-432a-899e-a35164fcaf94
    creationTimestamp: "2026-12-25T15:08:49Z"
    labels:
      refit.dev/origin: kubernetes
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:content: {}
          f:notes: {}
          f:parts: {}
        f:immutable: {}
        f:metadata:
          f:annotations:
            .: {}
            f:refit.dev/owner: {}
            f:refit.dev/release-uid: {}
          f:labels:
            .: {}
            f:refit.dev/origin: {}
        f:type: {}
      manager: refit-patch
      operation: Update
      time: "2026-12-25T15:08:49Z"
    name: refit.shop.c08a18.v1.0a78ad33ab
    namespace: stored-v1
    resourceVersion: "235"
    uid: d213c6f2-cd17-45f6-8521-9f084155affa
  type: refit.dev/record.v1
- apiVersion: v1
  data:
    content: H4sIAAAAAAAA/5SSUVObQBDHv8s+Y4CAEO4tVm3sGDBN49h2fNi7Wwh6wHl3SU0z+e4dtHE0Uzsjb+zyn99/f8MW2lXDyQAberDSlUFJwJxZkQdiicbl2BAwsMtOw98RsC2sydi6a4FBOAgGAXgg64qse/oUh8cJy8qYkizichSlOEwEyTKRlGVcJCJOOQacRiIJRiTDKCyPucQoDcOUopjHxKmEnQcdvyPhLLCfWzBU9mDU9fULG7W2/joED+7rVgKDU9Kq2zTUOvCgfVV954GjRit0+5G/f7e+fEkNNtgo8IB3cvNBWkMOJTrsYwdkq0n0Y0Na1QItsMADS4qE60y/aNCJ5SVyUvaZql/Sb4pv31DUe4E9T3Stw7ol82ywbrDa12L8UNDtrn+8f4t+ffWchKEP+bVPif+6fQLsD9No7a/O9LBvzfEdD9XjYvhlPluotgcd9njX/G5323sm2W8sqv7vvJidJKc3iyKPJ+n5rLi8ObtefC4+zadz8KCilgy658A69EPfYCvHSi8xXzUsuj8SOF2fjSeTsf+w/pGu7h+bGwzOWejHYY5VdrHJz09++1VSjNKrLJ2dFFd+OS2PjtxA6UkRT4FB3oru+8Ocfx1fVH3HPwEAAP//sy4iDoMDAAA=
    notes: ""
    parts: MQ==
  immutable: true
  kind: Secret
  metadata:
    annotations:
      refit.dev/owner: refit.dev/ChartRelease/stored-v1/shop
      refit.dev/release-uid: 26e77fcc-985f-432a-899e-a35164fcaf94
    creationTimestamp: "2026-12-25T15:08:49Z"
    labels:
      refit.dev/origin: kubernetes
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:content: {}
          f:notes: {}
          f:parts: {}
        f:immutable: {}
        f:metadata:
          f:annotations:
            .: {}
            f:refit.dev/owner: {}
            f:refit.dev/release-uid: {}
          f:labels:
            .: {}
            f:refit.dev/origin: {}
        f:type: {}
      manager: refit-patch
      operation: Update
      time: "2026-12-25T15:08:49Z"
    name: refit.shop.c08a18.v2.f73e315095
    namespace: stored-v1
    resourceVersion: "246"
    uid: 1004732b-55f6-4078-a68e-edb8b4a6b2c1
  type: refit.dev/record.v1
- apiVersion: v1
  data:
    password: Tm5jb1lxU2JSQUln
  kind: Secret
  metadata:
    annotations:
      refit.dev/intent: 3555f4669cc156677514
      refit.dev/owner: refit.dev/ChartRelease/stored-v1/shop
    creationTimestamp: "2026-12-25T15:08:49Z"
    labels:
      refit.dev/origin: kubernetes
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:password: {}
        f:metadata:
          f:annotations:
            f:refit.dev/intent: {}
            f:refit.dev/owner: {}
          f:labels:
            f:refit.dev/origin: {}
      manager: refit
      operation: Apply
      time: "2026-12-25T15:08:49Z"
    name: shop
    namespace: stored-v1
    resourceVersion: "237"
    uid: 29b72375-b33b-4a53-9a8c-d6cf700b4f35
  type: Opaque
kind: List
metadata:
  resourceVersion: ""
