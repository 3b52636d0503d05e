apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: finis
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: finis}
