---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: chartreleases.refit.dev
spec:
  group: refit.dev
  names:
    kind: ChartRelease
    listKind: ChartReleaseList
    plural: chartreleases
    shortNames:
    - chartrel
    singular: chartrelease
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.chart.name
      name: Chart
      type: string
    - jsonPath: .status.observedState.version
      name: Version
      type: string
    - jsonPath: .spec.management
      name: Management
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.reconciledVersion
      name: ReconciledVersion
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ChartRelease installs a Helm chart and carries it through every upgrade: of
          the chart, of its values, and of the operator.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec says which chart to run, and how.
            properties:
              adopt:
                description: |-
                  Adopt lets the release take over objects that exist already. Never is the
                  default. HelmRelease takes over the Helm release of the same name and
                  retires Helm's record of it. Unowned also takes objects that belong to no
                  release.
                enum:
                - Never
                - HelmRelease
                - Unowned
                type: string
              approval:
                description: |-
                  Approval says which upgrades wait until their plan is approved: Never, the
                  default, Risky or Always.
                enum:
                - Never
                - Risky
                - Always
                type: string
              chart:
                description: Chart names the chart and where it is kept.
                properties:
                  digest:
                    description: |-
                      Digest pins the chart to the SHA-256 digest of its OCI manifest or its
                      archive. It needs a repository and Manual management. The version may then
                      be omitted.
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                  name:
                    description: Name is the chart's name, as in its Chart.yaml.
                    maxLength: 253
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._+-]*$
                    type: string
                  passCredentials:
                    description: |-
                      PassCredentials also sends the credentials to the other hosts on which the
                      repository's index.yaml lists charts.
                    type: boolean
                  repository:
                    description: |-
                      Repository is the oci:// path that holds the chart, without the chart's
                      name, or the https:// or http:// address of a repository with an
                      index.yaml. Omitted, the chart comes from the operator's own catalog.
                    maxLength: 2048
                    pattern: ^(oci|https?)://[^/@\s]+(/\S*)?$
                    type: string
                  secretRef:
                    description: |-
                      SecretRef names a Secret in this namespace with the repository's
                      credentials: username and password or .dockerconfigjson, and ca.crt,
                      tls.crt and tls.key.
                    properties:
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  verify:
                    description: Verify says whose signature a chart from a repository
                      must have.
                    properties:
                      matchOIDCIdentity:
                        description: |-
                          MatchOIDCIdentity lists the identities of which one must have signed with
                          cosign without a key. It stands in for secretRef.
                        items:
                          description: OIDCIdentity is a signer. Its regular expressions
                            match any part of the text unless they have ^ and $.
                          properties:
                            issuer:
                              description: Issuer is a regular expression for the
                                OIDC issuer.
                              maxLength: 512
                              minLength: 1
                              type: string
                            subject:
                              description: Subject is a regular expression for the
                                certificate's subject.
                              maxLength: 512
                              minLength: 1
                              type: string
                          required:
                          - issuer
                          - subject
                          type: object
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      provider:
                        description: |-
                          Provider is cosign, the default, for a signature in an OCI registry, or helm
                          for a provenance file.
                        enum:
                        - cosign
                        - helm
                        type: string
                      secretRef:
                        description: |-
                          SecretRef names a Secret in this namespace with public keys, of which one
                          must have signed: keys that end in .pub for cosign, and in .gpg or .asc for
                          helm.
                        properties:
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      trustedRootSecretRef:
                        description: |-
                          TrustedRootSecretRef names a Secret in this namespace whose key
                          trusted_root.json has the authorities for those identities. Omitted, the
                          root of the public Sigstore instance is downloaded.
                        properties:
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: secretRef needs a repository
                  rule: '!has(self.secretRef) || has(self.repository)'
              crds:
                description: |-
                  CRDs says what is done with the chart's crds directories. Apply, the
                  default, creates and upgrades their CRDs. Create leaves those alone that
                  exist. Skip leaves them all out.
                enum:
                - Apply
                - Create
                - Skip
                type: string
              deletionPolicy:
                description: |-
                  DeletionPolicy says what deleting the release does to its objects. Delete,
                  the default, removes all but CRDs, what holds data and what the chart
                  keeps. Orphan leaves everything running.
                enum:
                - Delete
                - Orphan
                type: string
              dependsOn:
                description: |-
                  DependsOn lists ChartReleases that must be ready before an install or
                  upgrade begins. If both are deleted, this one is uninstalled first.
                items:
                  description: Dependency names a ChartRelease.
                  properties:
                    name:
                      description: Name is the ChartRelease's name.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    namespace:
                      description: |-
                        Namespace is the release's own if it is omitted. In another, the release
                        needs the permission to get that ChartRelease.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              disableHooks:
                description: DisableHooks leaves out the chart's hooks, but not its
                  tests.
                type: boolean
              disableSchemaValidation:
                description: |-
                  DisableSchemaValidation does not check the values against the chart's
                  values.schema.json.
                type: boolean
              drift:
                description: Drift governs changes that others make to the chart's
                  fields.
                properties:
                  ignore:
                    description: |-
                      Ignore lists fields that are set when an object is created and left to
                      others from then on.
                    items:
                      description: IgnoreRule leaves fields of some objects to others.
                      properties:
                        kind:
                          description: Kind limits the rule to one kind.
                          maxLength: 63
                          type: string
                        name:
                          description: Name limits the rule to objects of one name.
                          maxLength: 253
                          type: string
                        paths:
                          description: |-
                            Paths are JSON pointers such as /spec/replicas. In a list, a segment is an
                            index or an item's name. * stands for every key or item.
                          items:
                            maxLength: 512
                            pattern: ^/.+
                            type: string
                          maxItems: 32
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - paths
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  policy:
                    description: |-
                      Policy Repair, the default, puts changed and deleted objects back. Report
                      only names them in the Drifted condition, until the next upgrade.
                    enum:
                    - Repair
                    - Report
                    type: string
                type: object
              ignoreMissingValuesFiles:
                description: IgnoreMissingValuesFiles skips those of valuesFiles that
                  the chart lacks.
                type: boolean
              images:
                description: Images change the images of containers, after the patches.
                items:
                  description: Image is an entry of kustomize's images.
                  properties:
                    digest:
                      description: Digest replaces the tag, or joins newTag.
                      maxLength: 256
                      type: string
                    name:
                      description: Name is the image as the chart writes it, without
                        tag and digest.
                      maxLength: 512
                      minLength: 1
                      type: string
                    newName:
                      description: NewName replaces the name.
                      maxLength: 512
                      type: string
                    newTag:
                      description: NewTag replaces the tag.
                      maxLength: 128
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              install:
                description: Install gives the first install another timeout or number
                  of retries.
                properties:
                  retries:
                    description: Retries stands in for spec.retries.
                    format: int32
                    minimum: -1
                    type: integer
                  timeout:
                    description: Timeout stands in for spec.timeout.
                    maxLength: 32
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              management:
                default: Manual
                description: |-
                  Management says who chooses the chart version. Manual runs the one in
                  version, or holds the one that is installed. Automatic follows the newest
                  in versionRange.
                enum:
                - Manual
                - Automatic
                type: string
              onFailure:
                description: |-
                  OnFailure says what follows an upgrade that times out or whose hook or test
                  fails. Stall, the default, reports it and finishes if the cause goes away.
                  Rollback returns to the last good revision.
                enum:
                - Stall
                - Rollback
                type: string
              patches:
                description: Patches change the rendered objects, hooks and tests,
                  in order.
                items:
                  description: Patch is one of kustomize's patches.
                  properties:
                    patch:
                      description: Patch is a strategic merge patch or a JSON 6902
                        patch, in YAML or JSON.
                      minLength: 1
                      type: string
                    target:
                      description: |-
                        Target selects the objects. A strategic merge patch without one applies to
                        the object that it names.
                      properties:
                        annotationSelector:
                          description: AnnotationSelector is the same for annotations.
                          type: string
                        group:
                          description: Group is a regular expression for the whole
                            API group.
                          type: string
                        kind:
                          description: Kind is a regular expression for the whole
                            kind.
                          type: string
                        labelSelector:
                          description: LabelSelector is written as for kubectl --selector.
                          type: string
                        name:
                          description: Name is a regular expression for the whole
                            name.
                          type: string
                        namespace:
                          description: Namespace is a regular expression for the whole
                            namespace.
                          type: string
                        version:
                          description: Version is a regular expression for the whole
                            API version.
                          type: string
                      type: object
                  required:
                  - patch
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              readiness:
                description: |-
                  Readiness says what an install or upgrade waits for. Omitted, it waits
                  until every object is ready as kstatus reads it.
                properties:
                  disableWait:
                    description: |-
                      DisableWait counts every object as ready once it is written. Hooks are
                      still waited for.
                    type: boolean
                  healthCheckExprs:
                    description: HealthCheckExprs say in CEL when the objects of a
                      kind are ready.
                    items:
                      description: |-
                        HealthCheck has CEL expressions over an object's top-level fields, such as
                        status. They are tried in the order inProgress, failed, current, and the first
                        that is true decides. If none is, the object is in progress.
                      properties:
                        apiVersion:
                          description: |-
                            APIVersion is the kind's group and version. The rule holds for every
                            version of the group.
                          maxLength: 317
                          minLength: 1
                          type: string
                        current:
                          description: Current is true for an object that is ready.
                          maxLength: 2048
                          minLength: 1
                          type: string
                        failed:
                          description: Failed is true for an object that has given
                            up.
                          maxLength: 2048
                          type: string
                        inProgress:
                          description: InProgress is true for an object that is not
                            ready yet.
                          maxLength: 2048
                          type: string
                        kind:
                          description: Kind is the objects' kind.
                          maxLength: 63
                          minLength: 1
                          type: string
                      required:
                      - apiVersion
                      - current
                      - kind
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  ignore:
                    description: Ignore lists objects that count as ready once they
                      are written.
                    items:
                      description: ObjectSelector selects objects of the release.
                      properties:
                        kind:
                          description: Kind is the objects' kind.
                          maxLength: 63
                          minLength: 1
                          type: string
                        name:
                          description: Name limits it to one object.
                          maxLength: 253
                          type: string
                      required:
                      - kind
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  stableFor:
                    description: |-
                      StableFor is how long an install or upgrade must stay ready before it
                      counts as deployed. A container that crashes in that time fails it.
                    maxLength: 32
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              recreate:
                description: Recreate governs objects whose immutable fields change.
                properties:
                  allow:
                    description: |-
                      Allow consents to recreating these objects although data or an address may
                      be lost with them, and to these workloads starting on empty volumes.
                      Remove an entry once its upgrade is done.
                    items:
                      description: Consent names one object of the release.
                      properties:
                        kind:
                          description: Kind is the object's kind.
                          maxLength: 63
                          minLength: 1
                          type: string
                        name:
                          description: Name is the object's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace is needed only for an object outside
                            the target namespace.
                          maxLength: 63
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  policy:
                    description: |-
                      Policy Safe, the default, recreates built-in objects that hold neither data
                      nor an address, and those listed in allow. Never stalls the release instead.
                    enum:
                    - Safe
                    - Never
                    type: string
                type: object
              releaseName:
                description: |-
                  ReleaseName is the name that templates see as .Release.Name. Omitted, it
                  is metadata.name. Immutable.
                maxLength: 53
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              retries:
                description: |-
                  Retries is how often a failed install or upgrade is tried again with the
                  same inputs, after a growing pause. -1 is for ever.
                format: int32
                minimum: -1
                type: integer
              serviceAccountName:
                description: |-
                  ServiceAccountName is the ServiceAccount in this namespace whose permissions the
                  release has. Omitted, it has the edit role in this namespace, or the
                  operator's permissions if the operator trusts this namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              suspend:
                description: |-
                  Suspend stops all writes to the release's objects, drift repair included.
                  Deleting a suspended release still uninstalls it.
                type: boolean
              target:
                description: Target installs the chart in another namespace or cluster.
                properties:
                  createNamespace:
                    description: CreateNamespace creates that namespace if it is missing.
                      It is never deleted.
                    type: boolean
                  kubeconfigSecretRef:
                    description: |-
                      KubeconfigSecretRef names a Secret in this namespace whose key kubeconfig
                      (or value) reaches another cluster, with no exec plugin and no file paths.
                      It cannot be added or removed later.
                    properties:
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  namespace:
                    description: |-
                      Namespace is what templates see as .Release.Namespace. Omitted, it is the
                      release's own. Immutable.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  storageNamespace:
                    description: |-
                      StorageNamespace is where Helm keeps its record of the release, for an
                      adoption and for refit eject. Omitted, an adoption looks in the target
                      namespace and then in the release's own.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: 'target.namespace is immutable: create another ChartRelease'
                  rule: has(self.__namespace__) == has(oldSelf.__namespace__) && (!has(self.__namespace__)
                    || self.__namespace__ == oldSelf.__namespace__)
                - message: 'kubeconfigSecretRef cannot be added or removed: create
                    another ChartRelease'
                  rule: has(self.kubeconfigSecretRef) == has(oldSelf.kubeconfigSecretRef)
              test:
                description: Test governs the chart's test hooks.
                properties:
                  enable:
                    description: Enable runs them after each install and upgrade,
                      which fails if one does.
                    type: boolean
                  filters:
                    description: |-
                      Filters choose tests by the names of their objects. If one includes a test,
                      only the included ones run.
                    items:
                      description: TestFilter includes or excludes a test.
                      properties:
                        exclude:
                          description: Exclude leaves the test out.
                          type: boolean
                        name:
                          description: Name is that of the test's object.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  ignoreFailures:
                    description: IgnoreFailures makes a failed test only a warning.
                    type: boolean
                type: object
              timeout:
                description: |-
                  Timeout is how long an install or upgrade may take before it counts as
                  failed, for example "90s" or "1h30m". Omitted, it is 10m.
                maxLength: 32
                pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              values:
                description: Values override the chart's defaults and valuesFrom.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              valuesFiles:
                description: |-
                  ValuesFiles lists files of the chart, such as values-production.yaml, that
                  are merged in order and stand in for its values.yaml. List that too to keep
                  its defaults.
                items:
                  maxLength: 512
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              valuesFrom:
                description: |-
                  ValuesFrom lists values files in Secrets and ConfigMaps of this namespace.
                  Later ones override earlier ones. They are watched.
                items:
                  description: ValuesReference names a values file in a Secret or
                    ConfigMap.
                  properties:
                    key:
                      description: Key holds the file. Omitted, it is values.yaml.
                      maxLength: 253
                      type: string
                    kind:
                      description: Kind is Secret or ConfigMap.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: Name is the object's name in this namespace.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    optional:
                      description: Optional lets the release go on while the object
                        or key is missing.
                      type: boolean
                    targetPath:
                      description: |-
                        TargetPath makes the key's content one value, at a path written as for
                        helm --set, such as auth.password. It overrides all other values.
                      maxLength: 250
                      type: string
                    typed:
                      description: |-
                        Typed reads the value for targetPath as helm --set does, so that true, 3
                        and {a,b} are not text unless they are in quotes.
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              version:
                description: |-
                  Version is the chart version to run, under Manual management only. Omitted,
                  it is the newest at install, which is then held.
                maxLength: 128
                minLength: 1
                type: string
              versionRange:
                description: |-
                  VersionRange limits Automatic management, for example "~1.0" or ">=1 <3".
                  Omitted, it is ^installed. A release never moves down by itself.
                maxLength: 256
                minLength: 1
                type: string
              windows:
                description: |-
                  Windows are the times at which an upgrade may begin that no edit asked for.
                  Omitted, they are the operator's default.
                items:
                  description: Window is a recurring maintenance window.
                  properties:
                    duration:
                      description: Duration is how long it stays open, such as "4h".
                      maxLength: 32
                      pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                    schedule:
                      description: Schedule says when it opens, in the five fields
                        of cron, such as "0 2 * * 6".
                      maxLength: 128
                      minLength: 1
                      type: string
                    timeZone:
                      description: TimeZone is that of the schedule, such as Europe/Berlin.
                        Omitted, it is UTC.
                      maxLength: 64
                      type: string
                  required:
                  - duration
                  - schedule
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
            required:
            - chart
            type: object
            x-kubernetes-validations:
            - fieldPath: .version
              message: 'version cannot be set when management is Automatic: remove
                it, or limit upgrades with versionRange'
              rule: '!(has(self.version) && has(self.management) && self.management
                == ''Automatic'')'
            - fieldPath: .versionRange
              message: 'versionRange needs management: Automatic'
              rule: '!has(self.versionRange) || (has(self.management) && self.management
                == ''Automatic'')'
            - message: 'releaseName is immutable: create another ChartRelease'
              rule: has(self.releaseName) == has(oldSelf.releaseName) && (!has(self.releaseName)
                || self.releaseName == oldSelf.releaseName)
            - message: 'target cannot be added or removed: create another ChartRelease'
              rule: has(self.target) == has(oldSelf.target)
            - message: 'a remote release acts as its kubeconfig''s user: remove serviceAccountName'
              rule: '!(has(self.serviceAccountName) && has(self.target) && has(self.target.kubeconfigSecretRef))'
          status:
            default:
              observedGeneration: 0
            description: Status reports what is deployed and what is under way.
            properties:
              availableVersion:
                description: |-
                  AvailableVersion is a newer chart version that the release does not move
                  to by itself.
                type: string
              awaitedRollout:
                description: |-
                  AwaitedRollout identifies the fleet rollout in which the release waits for
                  its turn, while UpToDate has the reason RolloutQueued or RolloutHalted.
                type: string
              conditions:
                description: |-
                  Conditions are Ready, Reconciling and Stalled as kstatus reads them, and
                  UpToDate and Drifted.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              handover:
                description: Handover is present while objects are being recreated.
                properties:
                  digest:
                    description: Digest identifies the Secret's content. Other content
                      is never used.
                    type: string
                  objects:
                    description: Objects lists the first of the objects that take
                      part.
                    items:
                      description: HandoverObject is an object that takes part in
                        a handover.
                      properties:
                        apiVersion:
                          description: APIVersion is the object's group and version.
                          type: string
                        fields:
                          description: |-
                            Fields are the immutable fields that changed. A workload without any stays,
                            and only its pods are relabelled for a Service that changes.
                          items:
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                        kind:
                          description: Kind is the object's kind.
                          type: string
                        name:
                          description: Name is the object's name.
                          type: string
                        namespace:
                          description: Namespace is empty for a cluster-scoped object.
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  secret:
                    description: Secret names the Secret that remembers the old objects
                      meanwhile.
                    type: string
                  startedAt:
                    description: StartedAt is when the handover began.
                    format: date-time
                    type: string
                required:
                - digest
                - objects
                - secret
                - startedAt
                type: object
              history:
                description: History lists the latest revisions, newest first.
                items:
                  description: Revision is one rendering of the release, and how far
                    it got.
                  properties:
                    approvedRisks:
                      description: |-
                        ApprovedRisks has a hash of each risk that was approved for these inputs,
                        separated by spaces. A retry with any other risk waits for approval again.
                      type: string
                    chart:
                      description: Chart is the chart that was rendered.
                      properties:
                        appVersion:
                          description: AppVersion is the chart's appVersion.
                          type: string
                        digest:
                          description: Digest identifies the content of the chart's
                            files.
                          type: string
                        version:
                          description: Version is the chart's version.
                          type: string
                      type: object
                    chartName:
                      description: ChartName is the name of the chart that was rendered.
                      type: string
                    crashFreeSince:
                      description: |-
                        CrashFreeSince is the time after which a container's crash fails a revision
                        that is Stabilizing.
                      format: date-time
                      type: string
                    digest:
                      description: |-
                        Digest identifies the Secret's content. Other content is never applied. It is
                        empty for a restored revision that could not be rendered again.
                      type: string
                    earlyHooks:
                      description: |-
                        EarlyHooks is Started if the post hooks began although the objects were not
                        ready, as those may be waiting for a hook. It is Failed if one then failed,
                        and runs again once they are ready.
                      type: string
                    failedAt:
                      description: |-
                        FailedAt is what the pause before a retry counts from: when a hook, a test or
                        a container failed, or when the rollback after that ended.
                      format: date-time
                      type: string
                    failure:
                      description: Failure says why the revision failed or is overdue.
                      properties:
                        log:
                          description: Log is the end of a failed hook's log, without
                            Secret values.
                          type: string
                        message:
                          description: Message is the condition message.
                          type: string
                        reason:
                          description: Reason is the condition reason.
                          type: string
                      required:
                      - message
                      - reason
                      type: object
                    hold:
                      description: |-
                        Hold is set for a rollback that was asked for, until the spec asks for just
                        what it runs.
                      properties:
                        revision:
                          description: Revision is the number of the one whose content
                            runs again.
                          format: int32
                          type: integer
                        version:
                          description: |-
                            Version is the chart version that the release would otherwise run. A newer
                            one ends the hold, and so does any change of the chart or the values.
                          type: string
                      required:
                      - revision
                      - version
                      type: object
                    hooksDone:
                      description: HooksDone counts the hooks of this phase that have
                        finished.
                      format: int32
                      type: integer
                    inputs:
                      description: Inputs identifies what the revision was last rendered
                        from.
                      properties:
                        apis:
                          description: |-
                            APIs is a digest of the cluster's version and APIs, if the chart asks for
                            them.
                          type: string
                        chart:
                          description: |-
                            Chart is the chart's digest. For a rollback, it is that of the chart that
                            failed.
                          type: string
                        operator:
                          description: Operator is the version of the operator that
                            rendered it.
                          type: string
                        request:
                          description: |-
                            Request is a digest of the user's choices: chart, version, inline values,
                            the revisions of valuesFrom, and request annotations.
                          type: string
                      required:
                      - chart
                      - operator
                      - request
                      type: object
                    lastObservedAt:
                      description: |-
                        LastObservedAt is when an operator last noted that it was working on the
                        revision. It does that about ten times within the timeout.
                      format: date-time
                      type: string
                    number:
                      description: Number is what templates saw as .Release.Revision.
                      format: int32
                      type: integer
                    operation:
                      description: Operation is Install, Upgrade, Rollback or Adopt.
                      type: string
                    phase:
                      description: |-
                        Phase is PreHooks, Applying, PostHooks, Finishing, Testing or Stabilizing while
                        the revision is under way, then Deployed, and at last Superseded. One that was given up
                        after it began to apply ends as Abandoned. An uninstall goes through PreDelete, Deleting and
                        PostDelete.
                      type: string
                    readySince:
                      description: ReadySince is since when all objects of such a
                        revision have been ready.
                      format: date-time
                      type: string
                    retries:
                      description: Retries counts the times that the same inputs have
                        been tried again.
                      format: int32
                      type: integer
                    rollout:
                      description: |-
                        Rollout identifies the fleet rollout that began the revision. It is empty
                        if an edit of the release did.
                      type: string
                    secret:
                      description: |-
                        Secret names the Secret that holds the revision. Its key notes is the
                        chart's NOTES.txt.
                      type: string
                    startedAt:
                      description: |-
                        StartedAt is when work on the revision began. The timeout counts from it,
                        so it moves forward after a suspension, and by the time in which no operator ran.
                      format: date-time
                      type: string
                  required:
                  - chart
                  - chartName
                  - digest
                  - inputs
                  - number
                  - operation
                  - phase
                  - secret
                  - startedAt
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              inventory:
                description: Inventory lists the objects that the release has, or
                  is about to create.
                items:
                  description: Child is an object of the release.
                  properties:
                    apiVersion:
                      description: APIVersion is the object's group and version.
                      type: string
                    applied:
                      description: |-
                        Applied is a digest of the set of fields that Refit owned after its last
                        apply. While the object's metadata yields the same, it has not drifted.
                      type: string
                    kind:
                      description: Kind is the object's kind.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped object.
                      type: string
                    replicas:
                      description: |-
                        Replicas is the size that a Deployment or StatefulSet was last seen with.
                        If it is deleted, it is put back with that.
                      format: int32
                      type: integer
                    role:
                      description: |-
                        Role is Hook for a hook's object, and Foreign for a CRD or namespace that
                        is left as it is. It is empty for any other.
                      type: string
                    uid:
                      description: UID is the object's UID, once it is known.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                maxItems: 20000
                type: array
                x-kubernetes-list-type: atomic
              nextWindow:
                description: |-
                  NextWindow is when the next maintenance window opens, while an upgrade waits
                  for that.
                format: date-time
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that the conditions
                  describe.
                format: int64
                type: integer
              observedState:
                description: ObservedState is the chart that was last deployed in
                  full.
                properties:
                  appVersion:
                    description: AppVersion is the chart's appVersion.
                    type: string
                  digest:
                    description: Digest identifies the content of the chart's files.
                    type: string
                  version:
                    description: Version is the chart's version.
                    type: string
                type: object
              pendingPlan:
                description: PendingPlan is present from when an upgrade needs approval
                  until it begins.
                properties:
                  changes:
                    description: Changes names the first of those objects, each after
                      what is done to it.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  counts:
                    description: Counts says how many objects the upgrade touches.
                    properties:
                      create:
                        description: Create counts the new objects.
                        format: int32
                        type: integer
                      hooks:
                        description: Hooks counts the hooks and tests that run.
                        format: int32
                        type: integer
                      prune:
                        description: Prune counts those that are deleted.
                        format: int32
                        type: integer
                      recreate:
                        description: Recreate counts those whose immutable fields
                          change.
                        format: int32
                        type: integer
                      update:
                        description: Update counts those that change in place.
                        format: int32
                        type: integer
                    required:
                    - create
                    - hooks
                    - prune
                    - recreate
                    - update
                    type: object
                  from:
                    description: From is the chart that runs.
                    properties:
                      appVersion:
                        description: AppVersion is the chart's appVersion.
                        type: string
                      digest:
                        description: Digest identifies the content of the chart's
                          files.
                        type: string
                      version:
                        description: Version is the chart's version.
                        type: string
                    type: object
                  id:
                    description: ID is the value of the annotation refit.dev/approve
                      that lets it begin.
                    type: string
                  risks:
                    description: Risks lists the first of the upgrade's risks.
                    items:
                      description: Risk is something that makes an upgrade risky.
                      properties:
                        message:
                          description: Message says what is at risk.
                          type: string
                        type:
                          description: Type is Recreate, Gap, Prune, MajorVersion,
                            MajorAppVersion or WiderRBAC.
                          type: string
                      required:
                      - message
                      - type
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  to:
                    description: To is the chart of the upgrade.
                    properties:
                      appVersion:
                        description: AppVersion is the chart's appVersion.
                        type: string
                      digest:
                        description: Digest identifies the content of the chart's
                          files.
                        type: string
                      version:
                        description: Version is the chart's version.
                        type: string
                    type: object
                required:
                - counts
                - from
                - id
                - to
                type: object
              reconciledBy:
                description: ReconciledBy names the operator whose version is in reconciledVersion.
                type: string
              reconciledVersion:
                description: |-
                  ReconciledVersion is operatorVersion-generation of the last reconcile that
                  ran to its end: applied, ready and pruned. Split it at the last dash.
                type: string
              rollbackRequest:
                description: |-
                  RollbackRequest answers the annotation refit.dev/rollback, while the release
                  has that.
                properties:
                  rejection:
                    description: Rejection says why no rollback began, if none did.
                    type: string
                  value:
                    description: Value is the annotation's. The same value is not
                      acted on again.
                    type: string
                required:
                - value
                type: object
              testRequest:
                description: |-
                  TestRequest answers the annotation refit.dev/test, while the release has
                  that.
                properties:
                  log:
                    description: Log is the end of a failed test's log, without Secret
                      values.
                    type: string
                  message:
                    description: Message says what passed, what failed, or what is
                      waited for.
                    type: string
                  result:
                    description: Result is Running, Passed or Failed.
                    type: string
                  revision:
                    description: Revision is the number of the one that is tested.
                    format: int32
                    type: integer
                  startedAt:
                    description: StartedAt is when the run began. The timeout counts
                      from it.
                    format: date-time
                    type: string
                  value:
                    description: Value is the annotation's. The same value is not
                      acted on again.
                    type: string
                required:
                - result
                - revision
                - startedAt
                - value
                type: object
              warningSources:
                description: |-
                  WarningSources says which object each of the warnings is about, if it is
                  about one. Such a warning stays until that object is written again.
                items:
                  description: WarningSource links a warning to its object.
                  properties:
                    apiVersion:
                      description: APIVersion is the object's group and version.
                      type: string
                    index:
                      description: Index is the warning's position in status.warnings,
                        from 0.
                      format: int32
                      type: integer
                    kind:
                      description: Kind is the object's kind.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped object.
                      type: string
                    size:
                      description: |-
                        Size is set if the warning is about the resize of a PVC. It stays until the
                        PVC has this capacity.
                      type: string
                  required:
                  - apiVersion
                  - index
                  - kind
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              warnings:
                description: |-
                  Warnings lists what was left out of the chart's objects, or left to others,
                  and the resizes of PVCs that have not finished.
                items:
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'a Helm release name has 53 characters at most: shorten metadata.name
            or set spec.releaseName'
          rule: has(self.spec.releaseName) || size(self.metadata.name) <= 53
    served: true
    storage: true
    subresources:
      status: {}
