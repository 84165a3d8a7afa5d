# A read-only account for ClusterHub. It cannot read Secrets, ConfigMaps or logs, or change anything.
apiVersion: v1
kind: Namespace
metadata: {name: clusterhub}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: clusterhub, namespace: clusterhub}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: clusterhub-reader}
rules:
  # Queues, and the hardware behind them.
  - {apiGroups: [kueue.x-k8s.io], resources: ["*"], verbs: [list]}
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [namespaces], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices, resourceclaims], verbs: [list]}
  # The jobs that Workloads belong to. Remove the kinds that you do not run.
  - {apiGroups: [batch], resources: [jobs], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, replicasets], verbs: [list]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list]}
  - {apiGroups: [ray.io], resources: [rayjobs, rayclusters, rayservices], verbs: [list]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs, mpijobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs], verbs: [list]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [list]}
  - {apiGroups: [workload.codeflare.dev], resources: [appwrappers], verbs: [list]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list]}
  - {apiGroups: [sparkoperator.k8s.io], resources: [sparkapplications], verbs: [list]}
  # Only debugging bundles use these.
  - {apiGroups: [""], resources: [events, limitranges], verbs: [list]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], verbs: [list]}
  - {apiGroups: [kueue.openshift.io], resources: [kueues], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: clusterhub-reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clusterhub-reader}
subjects: [{kind: ServiceAccount, name: clusterhub, namespace: clusterhub}]
