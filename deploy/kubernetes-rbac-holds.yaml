# Lets ClusterHub hold GPUs with placeholder pods while it tests them. Apply it in the namespace for those pods:
#   kubectl apply -n default -f kubernetes-rbac-holds.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: clusterhub-holds}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, list]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [create, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: clusterhub-holds}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: clusterhub-holds}
subjects: [{kind: ServiceAccount, name: clusterhub, namespace: clusterhub}]
