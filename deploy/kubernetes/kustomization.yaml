# Three gateway replicas on a PostgreSQL that you provide. Install with: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption.yaml]
labels:
  - pairs: {app.kubernetes.io/name: finis}
    includeSelectors: true
images:
  - {name: finis, newName: finis, newTag: latest} # where you pushed the image of deploy/Dockerfile
# The generated name has a hash of the file, so a change to it starts a rolling update.
configMapGenerator:
  - {name: finis, files: [finis.yaml]}
