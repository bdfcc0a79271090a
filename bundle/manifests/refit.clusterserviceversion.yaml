apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  labels:
    operatorframework.io/arch.amd64: supported
    operatorframework.io/arch.arm64: supported
    operatorframework.io/os.linux: supported
  name: refit.v0.2.0
  annotations:
    alm-examples: |-
      [
        {
          "apiVersion": "refit.dev/v1alpha1",
          "kind": "ChartRelease",
          "metadata": {
            "name": "hello"
          },
          "spec": {
            "chart": {
              "name": "hello"
            },
            "values": {
              "message": "Hello from Refit"
            }
          }
        },
        {
          "apiVersion": "refit.dev/v1alpha1",
          "kind": "ChartRelease",
          "metadata": {
            "name": "hello-automatic"
          },
          "spec": {
            "chart": {
              "name": "hello"
            },
            "management": "Automatic",
            "onFailure": "Rollback",
            "versionRange": "~1.0"
          }
        }
      ]
    capabilities: Seamless Upgrades
    categories: Integration & Delivery,Application Runtime
    containerImage: ghcr.io/refit-operator/refit:0.2.0
    createdAt: "2026-12-29T00:00:00Z"
    description: Installs Helm charts and carries them through every upgrade.
    features.operators.openshift.io/cnf: "false"
    features.operators.openshift.io/cni: "false"
    features.operators.openshift.io/csi: "false"
    features.operators.openshift.io/disconnected: "false"
    features.operators.openshift.io/fips-compliant: "false"
    features.operators.openshift.io/proxy-aware: "false"
    features.operators.openshift.io/tls-profiles: "false"
    features.operators.openshift.io/token-auth-aws: "false"
    features.operators.openshift.io/token-auth-azure: "false"
    features.operators.openshift.io/token-auth-gcp: "false"
    olm.skipRange: <0.2.0
    operatorframework.io/suggested-namespace: refit-system
    operators.operatorframework.io/builder: operator-sdk-v1.42.0
    operators.operatorframework.io/project_layout: unknown
    repository: https://github.com/refit-operator/refit
    support: The Refit project
spec:
  apiservicedefinitions: {}
  customresourcedefinitions:
    owned:
    - description: An installed Helm chart, with its version and values.
      displayName: Chart Release
      kind: ChartRelease
      name: chartreleases.refit.dev
      resources:
      - kind: ConfigMap
        name: ""
        version: v1
      - kind: DaemonSet
        name: ""
        version: v1
      - kind: Deployment
        name: ""
        version: v1
      - kind: Job
        name: ""
        version: v1
      - kind: PodDisruptionBudget
        name: ""
        version: v1
      - kind: Secret
        name: ""
        version: v1
      - kind: Service
        name: ""
        version: v1
      - kind: StatefulSet
        name: ""
        version: v1
      specDescriptors:
      - description: The chart and where it is kept.
        displayName: Chart
        path: chart
      - description: The chart's name.
        displayName: Name
        path: chart.name
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: An oci:// or https:// address. Leave empty for a chart that is built in.
        displayName: Repository
        path: chart.repository
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: The Secret with the repository's credentials.
        displayName: Credentials
        path: chart.secretRef.name
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes:Secret
      - description: Manual holds a version. Automatic follows a range.
        displayName: Management
        path: management
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Manual
        - urn:alm:descriptor:com.tectonic.ui:select:Automatic
      - description: The chart version. Leave empty to hold the newest at install.
        displayName: Version
        path: version
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
        - urn:alm:descriptor:com.tectonic.ui:fieldDependency:management:Manual
      - description: The versions to follow, such as ~1.0.
        displayName: Version Range
        path: versionRange
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
        - urn:alm:descriptor:com.tectonic.ui:fieldDependency:management:Automatic
      - description: Overrides of the chart's defaults. Edit them in the YAML view.
        displayName: Values
        path: values
      - description: Values files in Secrets and ConfigMaps.
        displayName: Values From
        path: valuesFrom
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: The ServiceAccount whose permissions the release has. Leave empty for the edit role in this namespace.
        displayName: Service Account
        path: serviceAccountName
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes:ServiceAccount
      - description: Stops all writes to the release's objects.
        displayName: Suspend
        path: suspend
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: The name that templates see. It cannot be changed.
        displayName: Release Name
        path: releaseName
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: How long an install or upgrade may take, such as 10m.
        displayName: Timeout
        path: timeout
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: What an install or upgrade waits for.
        displayName: Readiness
        path: readiness
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: What follows a failed upgrade.
        displayName: On Failure
        path: onFailure
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Stall
        - urn:alm:descriptor:com.tectonic.ui:select:Rollback
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Which existing objects the release may take over.
        displayName: Adopt
        path: adopt
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Never
        - urn:alm:descriptor:com.tectonic.ui:select:HelmRelease
        - urn:alm:descriptor:com.tectonic.ui:select:Unowned
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: What deleting the release does to its objects.
        displayName: Deletion Policy
        path: deletionPolicy
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Delete
        - urn:alm:descriptor:com.tectonic.ui:select:Orphan
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: What happens when others change the chart's fields.
        displayName: Drift
        path: drift
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: What happens to objects whose immutable fields change.
        displayName: Recreate
        path: recreate
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Another namespace or cluster to install in.
        displayName: Target
        path: target
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Which upgrades wait until somebody approves their plan.
        displayName: Approval
        path: approval
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Never
        - urn:alm:descriptor:com.tectonic.ui:select:Risky
        - urn:alm:descriptor:com.tectonic.ui:select:Always
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: When upgrades that no edit asked for may begin.
        displayName: Maintenance Windows
        path: windows
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Whether the chart's tests must pass after an install or upgrade.
        displayName: Tests
        path: test
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: How often a failed install or upgrade is tried again. -1 is for ever.
        displayName: Retries
        path: retries
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: The timeout and the retries of the first install.
        displayName: Install
        path: install
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Releases that must be ready first.
        displayName: Dependencies
        path: dependsOn
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Files of the chart to use in place of its values.yaml.
        displayName: Values Files
        path: valuesFiles
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Go on if the chart lacks one of those.
        displayName: Ignore Missing Values Files
        path: ignoreMissingValuesFiles
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Changes to the rendered objects, as in kustomize.
        displayName: Patches
        path: patches
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Other names, tags or digests for the rendered images.
        displayName: Images
        path: images
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: What happens to the chart's directory crds.
        displayName: CRDs
        path: crds
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Apply
        - urn:alm:descriptor:com.tectonic.ui:select:Create
        - urn:alm:descriptor:com.tectonic.ui:select:Skip
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Run none of the chart's hooks.
        displayName: Disable Hooks
        path: disableHooks
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Do not check the values against the chart's schema.
        displayName: Disable Schema Validation
        path: disableSchemaValidation
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
        - urn:alm:descriptor:com.tectonic.ui:advanced
      statusDescriptors:
      - description: Whether the release is ready, and if not, why.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: The chart version that was last deployed in full.
        displayName: Deployed Version
        path: observedState.version
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The appVersion of that chart.
        displayName: App Version
        path: observedState.appVersion
        x-descriptors:
        - urn:alm:descriptor:text
      - description: A newer chart version that the release does not move to by itself.
        displayName: Available Version
        path: availableVersion
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The operator's version and the generation of the last complete reconcile.
        displayName: Reconciled Version
        path: reconciledVersion
        x-descriptors:
        - urn:alm:descriptor:text
      version: v1alpha1
  description: |
    Refit installs Helm charts and carries them through every upgrade: of the chart, of its
    values, and of the operator itself.

    - When an upgrade changes an immutable field, such as a Deployment's selector, Refit
      replaces the object and keeps its pods serving meanwhile.
    - A release holds its chart version, or follows a range of versions.
    - Fields that the chart sets are repaired when they drift. Fields that others set survive.
    - An operator upgrade that changes many releases goes in waves, and halts if they fail.

    ## Getting started

    Create a ChartRelease in any namespace that the operator watches. The first example runs
    `hello`, a small web server whose chart is built in. For other charts, set
    `spec.chart.repository` to an OCI or HTTP repository.

    ## Permissions

    A release has the `edit` role in its own namespace, or the permissions of the ServiceAccount
    that it names. A release **in the operator's namespace** has the operator's permissions, which
    amount to those of a cluster administrator, so install Refit in a namespace of its own.

    ## Uninstalling

    Removing the operator leaves every release running. To remove the releases too, delete
    the ChartReleases first.
  displayName: Refit
  icon:
  - base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCA2NCA2NCI+PHJlY3Qgd2lkdGg9IjY0IiBoZWlnaHQ9IjY0IiByeD0iMTIiIGZpbGw9IiMxNDQ1NmUiLz48cGF0aCBkPSJNMTAgNDBoNDRsLTkgMTNIMTl6IiBmaWxsPSIjZmZmIi8+PHBhdGggZD0iTTMyIDlsMTMgMTVoLTh2MTJIMjdWMjRoLTh6IiBmaWxsPSIjNWZkMGM1Ii8+PC9zdmc+
    mediatype: image/svg+xml
  install:
    spec:
      clusterPermissions:
      - rules:
        - apiGroups:
          - '*'
          resources:
          - '*'
          verbs:
          - get
          - list
          - watch
        - apiGroups:
          - '*'
          resources:
          - '*'
          verbs:
          - create
          - update
          - patch
          - delete
        - apiGroups:
          - rbac.authorization.k8s.io
          resources:
          - roles
          - clusterroles
          verbs:
          - bind
          - escalate
        - apiGroups:
          - ""
          resources:
          - serviceaccounts
          - users
          verbs:
          - impersonate
        serviceAccountName: refit
      deployments:
      - label:
          app.kubernetes.io/name: refit
        name: refit
        spec:
          replicas: 1
          selector:
            matchLabels:
              app.kubernetes.io/name: refit
          strategy: {}
          template:
            metadata:
              labels:
                app.kubernetes.io/name: refit
            spec:
              affinity:
                nodeAffinity:
                  requiredDuringSchedulingIgnoredDuringExecution:
                    nodeSelectorTerms:
                    - matchExpressions:
                      - key: kubernetes.io/arch
                        operator: In
                        values:
                        - amd64
                        - arm64
              containers:
              - args:
                - run
                - --leader-elect
                - --health-probe-bind-address=:8081
                - --metrics-bind-address=:8443
                command:
                - /usr/local/bin/refit
                env:
                - name: OPERATOR_NAMESPACE
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.namespace
                - name: WATCH_NAMESPACE
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.annotations['olm.targetNamespaces']
                - name: REFIT_LEADER_ELECT_LEASE_DURATION
                  value: 137s
                - name: REFIT_LEADER_ELECT_RENEW_DEADLINE
                  value: 107s
                - name: OPERATOR_POD_UID
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.uid
                image: ghcr.io/refit-operator/refit:0.2.0
                livenessProbe:
                  httpGet:
                    path: /healthz
                    port: health
                  initialDelaySeconds: 15
                  periodSeconds: 20
                  timeoutSeconds: 5
                name: refit
                ports:
                - containerPort: 8081
                  name: health
                - containerPort: 8443
                  name: metrics
                readinessProbe:
                  httpGet:
                    path: /readyz
                    port: health
                  timeoutSeconds: 5
                resources:
                  requests:
                    cpu: 100m
                    memory: 128Mi
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities:
                    drop:
                    - ALL
                  readOnlyRootFilesystem: true
                terminationMessagePolicy: FallbackToLogsOnError
              nodeSelector:
                kubernetes.io/os: linux
              securityContext:
                runAsNonRoot: true
                seccompProfile:
                  type: RuntimeDefault
              serviceAccountName: refit
    strategy: deployment
  installModes:
  - supported: true
    type: OwnNamespace
  - supported: true
    type: SingleNamespace
  - supported: true
    type: MultiNamespace
  - supported: true
    type: AllNamespaces
  keywords:
  - helm
  - chart
  - upgrade
  - deployment
  - gitops
  links:
  - name: Source
    url: https://github.com/refit-operator/refit
  - name: Documentation
    url: https://github.com/refit-operator/refit/tree/main/docs
  maintainers:
  - email: maintainers@refit.dev
    name: The Refit project
  maturity: alpha
  minKubeVersion: 1.30.0
  provider:
    name: The Refit project
    url: https://github.com/refit-operator/refit
  version: 0.2.0
  relatedImages:
  - name: refit
    image: ghcr.io/refit-operator/refit:0.2.0
  - name: hello
    image: docker.io/nginxinc/nginx-unprivileged:1.28-alpine
