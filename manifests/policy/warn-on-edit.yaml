# Warns a person who edits or deletes an object of a release. It rejects nothing.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: refit-warn-on-edit
spec:
  failurePolicy: Ignore
  matchConstraints:
    objectSelector:
      matchLabels:
        refit.dev/origin: kubernetes
    resourceRules:
    - apiGroups: ["*"]
      apiVersions: ["*"]
      resources: ["*"]
      operations: [UPDATE, DELETE]
  matchConditions:
  # Controllers and service accounts are system: users, but OpenShift's system:admin is a person.
  - name: by-a-person
    expression: >-
      request.userInfo.username == 'system:admin' ||
      !['system:', 'refit:'].exists(prefix, request.userInfo.username.startsWith(prefix))
  # In a remote cluster, Refit can be any user.
  - name: not-by-refit
    expression: "!has(request.options.fieldManager) || !(request.options.fieldManager in ['refit', 'refit-patch'])"
  variables:
  - name: owner # group, kind, namespace, name
    expression: oldObject.metadata.?annotations[?'refit.dev/owner'].orValue('').split('/')
  validations:
  - expression: size(variables.owner) != 4
    messageExpression: >-
      'Refit manages this object and may undo your change. Edit its release instead: kubectl edit ' +
      variables.owner[1].lowerAscii() + '.' + variables.owner[0] + '/' + variables.owner[3] +
      (variables.owner[2] == '' ? '' : ' -n ' + variables.owner[2])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: refit-warn-on-edit
spec:
  policyName: refit-warn-on-edit
  validationActions: [Warn]
