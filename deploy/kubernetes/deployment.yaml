apiVersion: apps/v1
kind: Deployment
metadata:
  name: finis
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      # The pause before the signal, the drain in finis.yaml, and time for the ledger's last commit.
      terminationGracePeriodSeconds: 330
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add FINIS_PORT and the like to the environment
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: finis}}
      containers:
        - name: finis
          image: finis
          args: [serve, --gateway-only, --listen, ":7878", --config, /etc/finis/finis.yaml]
          envFrom:
            - secretRef: {name: finis}
          ports:
            - {name: http, containerPort: 7878}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi} # finis sizes its allowance for requests and answers by this
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          lifecycle:
            # finis stops listening at the signal, and proxies need a moment to learn that the pod is leaving.
            preStop: {sleep: {seconds: 10}}
          startupProbe: # an upgrade of a large ledger runs before finis listens
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 1800
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 6
          livenessProbe: # not /readyz: a restart does not fix a database, and would end calls in flight
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/finis, readOnly: true}
            - {name: home, mountPath: /var/lib/finis}
      volumes:
        - {name: config, configMap: {name: finis}}
        - {name: home, emptyDir: {}} # everything that must last is in PostgreSQL
