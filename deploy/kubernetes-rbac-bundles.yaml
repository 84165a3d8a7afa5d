# Lets debugging bundles hold the Kueue controller's configuration and logs. Apply it in the controller's namespace:
#   kubectl apply -n kueue-system -f kubernetes-rbac-bundles.yaml     (on OpenShift: -n openshift-kueue-operator)
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: clusterhub-bundles}
rules:
  - {apiGroups: [""], resources: [configmaps, pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: clusterhub-bundles}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: clusterhub-bundles}
subjects: [{kind: ServiceAccount, name: clusterhub, namespace: clusterhub}]
