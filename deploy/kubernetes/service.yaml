apiVersion: v1
kind: Service
metadata:
  name: finis
spec:
  ports:
    - {name: http, port: 7878, targetPort: http}
