apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mr-coordinator
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mr, app.kubernetes.io/component: coordinator}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
      ports:
        - {port: 7000, protocol: UDP}
        - {port: 7000, protocol: TCP}
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - {port: 7080, protocol: TCP}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mr-worker
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mr, app.kubernetes.io/component: worker}
  policyTypes: [Ingress]
  ingress:
    # Every port, since workers serve their outputs on free ones.
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: mr, app.kubernetes.io/component: worker}
