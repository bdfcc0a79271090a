# "make bundle" fills in the version, the examples, the Deployment and its permissions.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: refit.v0.0.0
  labels:
    operatorframework.io/arch.amd64: supported
    operatorframework.io/arch.arm64: supported
    operatorframework.io/os.linux: supported
  annotations:
    capabilities: Seamless Upgrades
    categories: Integration & Delivery,Application Runtime
    containerImage: ghcr.io/refit-operator/refit
    createdAt: "2026-12-29T00:00:00Z"
    description: Installs Helm charts and carries them through every upgrade.
    # The image of the chart hello has no digest, and a proxy is used but not passed on to releases.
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
    operatorframework.io/suggested-namespace: refit-system
    repository: https://github.com/refit-operator/refit
    support: The Refit project
spec:
  displayName: Refit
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
  version: 0.0.0
  maturity: alpha
  minKubeVersion: 1.30.0
  keywords: [helm, chart, upgrade, deployment, gitops]
  provider:
    name: The Refit project
    url: https://github.com/refit-operator/refit
  maintainers:
  - name: The Refit project
    email: maintainers@refit.dev
  links:
  - name: Source
    url: https://github.com/refit-operator/refit
  - name: Documentation
    url: https://github.com/refit-operator/refit/tree/main/docs
  icon:
  - mediatype: image/svg+xml
    base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCA2NCA2NCI+PHJlY3Qgd2lkdGg9IjY0IiBoZWlnaHQ9IjY0IiByeD0iMTIiIGZpbGw9IiMxNDQ1NmUiLz48cGF0aCBkPSJNMTAgNDBoNDRsLTkgMTNIMTl6IiBmaWxsPSIjZmZmIi8+PHBhdGggZD0iTTMyIDlsMTMgMTVoLTh2MTJIMjdWMjRoLTh6IiBmaWxsPSIjNWZkMGM1Ii8+PC9zdmc+
  installModes:
  - {type: OwnNamespace, supported: true}
  - {type: SingleNamespace, supported: true}
  - {type: MultiNamespace, supported: true}
  - {type: AllNamespaces, supported: true}
  install:
    strategy: deployment
  relatedImages:
  - name: refit
    image: ghcr.io/refit-operator/refit
  - name: hello
    image: docker.io/nginxinc/nginx-unprivileged:1.28-alpine
  customresourcedefinitions:
    owned:
    - name: chartreleases.refit.dev
      version: v1alpha1
      kind: ChartRelease
      displayName: Chart Release
      description: An installed Helm chart, with its version and values.
      resources:
      - {kind: ConfigMap, version: v1, name: ""}
      - {kind: DaemonSet, version: v1, name: ""}
      - {kind: Deployment, version: v1, name: ""}
      - {kind: Job, version: v1, name: ""}
      - {kind: PodDisruptionBudget, version: v1, name: ""}
      - {kind: Secret, version: v1, name: ""}
      - {kind: Service, version: v1, name: ""}
      - {kind: StatefulSet, version: v1, name: ""}
      specDescriptors:
      - path: chart
        displayName: Chart
        description: The chart and where it is kept.
      - path: chart.name
        displayName: Name
        description: The chart's name.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - path: chart.repository
        displayName: Repository
        description: An oci:// or https:// address. Leave empty for a chart that is built in.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - path: chart.secretRef.name
        displayName: Credentials
        description: The Secret with the repository's credentials.
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes:Secret
      - path: management
        displayName: Management
        description: Manual holds a version. Automatic follows a range.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Manual
        - urn:alm:descriptor:com.tectonic.ui:select:Automatic
      - path: version
        displayName: Version
        description: The chart version. Leave empty to hold the newest at install.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
        - urn:alm:descriptor:com.tectonic.ui:fieldDependency:management:Manual
      - path: versionRange
        displayName: Version Range
        description: The versions to follow, such as ~1.0.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
        - urn:alm:descriptor:com.tectonic.ui:fieldDependency:management:Automatic
      - path: values
        displayName: Values
        description: Overrides of the chart's defaults. Edit them in the YAML view.
      - path: valuesFrom
        displayName: Values From
        description: Values files in Secrets and ConfigMaps.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: serviceAccountName
        displayName: Service Account
        description: The ServiceAccount whose permissions the release has. Leave empty for the edit role in this namespace.
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes:ServiceAccount
      - path: suspend
        displayName: Suspend
        description: Stops all writes to the release's objects.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - path: releaseName
        displayName: Release Name
        description: The name that templates see. It cannot be changed.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: timeout
        displayName: Timeout
        description: How long an install or upgrade may take, such as 10m.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: readiness
        displayName: Readiness
        description: What an install or upgrade waits for.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: onFailure
        displayName: On Failure
        description: What follows a failed upgrade.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Stall
        - urn:alm:descriptor:com.tectonic.ui:select:Rollback
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: adopt
        displayName: Adopt
        description: Which existing objects the release may take over.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Never
        - urn:alm:descriptor:com.tectonic.ui:select:HelmRelease
        - urn:alm:descriptor:com.tectonic.ui:select:Unowned
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: deletionPolicy
        displayName: Deletion Policy
        description: What deleting the release does to its objects.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Delete
        - urn:alm:descriptor:com.tectonic.ui:select:Orphan
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: drift
        displayName: Drift
        description: What happens when others change the chart's fields.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: recreate
        displayName: Recreate
        description: What happens to objects whose immutable fields change.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: target
        displayName: Target
        description: Another namespace or cluster to install in.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: approval
        displayName: Approval
        description: Which upgrades wait until somebody approves their plan.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Never
        - urn:alm:descriptor:com.tectonic.ui:select:Risky
        - urn:alm:descriptor:com.tectonic.ui:select:Always
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: windows
        displayName: Maintenance Windows
        description: When upgrades that no edit asked for may begin.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: test
        displayName: Tests
        description: Whether the chart's tests must pass after an install or upgrade.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: retries
        displayName: Retries
        description: How often a failed install or upgrade is tried again. -1 is for ever.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: install
        displayName: Install
        description: The timeout and the retries of the first install.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: dependsOn
        displayName: Dependencies
        description: Releases that must be ready first.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: valuesFiles
        displayName: Values Files
        description: Files of the chart to use in place of its values.yaml.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: ignoreMissingValuesFiles
        displayName: Ignore Missing Values Files
        description: Go on if the chart lacks one of those.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: patches
        displayName: Patches
        description: Changes to the rendered objects, as in kustomize.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: images
        displayName: Images
        description: Other names, tags or digests for the rendered images.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: crds
        displayName: CRDs
        description: What happens to the chart's directory crds.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Apply
        - urn:alm:descriptor:com.tectonic.ui:select:Create
        - urn:alm:descriptor:com.tectonic.ui:select:Skip
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: disableHooks
        displayName: Disable Hooks
        description: Run none of the chart's hooks.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - path: disableSchemaValidation
        displayName: Disable Schema Validation
        description: Do not check the values against the chart's schema.
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
        - urn:alm:descriptor:com.tectonic.ui:advanced
      statusDescriptors:
      - path: conditions
        displayName: Conditions
        description: Whether the release is ready, and if not, why.
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - path: observedState.version
        displayName: Deployed Version
        description: The chart version that was last deployed in full.
        x-descriptors:
        - urn:alm:descriptor:text
      - path: observedState.appVersion
        displayName: App Version
        description: The appVersion of that chart.
        x-descriptors:
        - urn:alm:descriptor:text
      - path: availableVersion
        displayName: Available Version
        description: A newer chart version that the release does not move to by itself.
        x-descriptors:
        - urn:alm:descriptor:text
      - path: reconciledVersion
        displayName: Reconciled Version
        description: The operator's version and the generation of the last complete reconcile.
        x-descriptors:
        - urn:alm:descriptor:text
