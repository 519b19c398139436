# RBAC cannot say "metadata only". This does: the operator marks pods and annotates workloads, and can
# change neither an image nor a number of replicas.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: savepoint-operator
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
      - {apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [statefulsets, deployments, replicasets]}
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == '{{ include "savepoint.operatorUser" . }}'
  validations:
    - expression: object.spec == oldObject.spec
      message: the Savepoint operator may change only metadata
    # It can patch pods in every namespace, and another label could move a pod into a Service.
    - expression: >-
        request.resource.resource != 'pods' || (
          [object, oldObject].all(pod, pod.metadata.?labels.orValue({}).all(key, key == 'savepoint.dev/operation'
            || object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]))
          && object.metadata.?finalizers.orValue([]).filter(name, name != 'savepoint.dev/held')
            == oldObject.metadata.?finalizers.orValue([]).filter(name, name != 'savepoint.dev/held')
          && object.metadata.?annotations == oldObject.metadata.?annotations
          && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences)
      message: on a pod, the Savepoint operator may change only its own label and finalizer
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: savepoint-operator
spec:
  policyName: savepoint-operator
  validationActions: [Deny]
