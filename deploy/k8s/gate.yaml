# The instances share the partitions, and each answers HTTP for every agent.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fillgate
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: fillgate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fillgate}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: fillgate}
      containers:
        - name: gate
          image: fillgate
          args: [run, --http, "0.0.0.0:8080"]
          ports: [{name: http, containerPort: 8080}]
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          envFrom:
            - configMapRef: {name: fillgate-log}
            - configMapRef: {name: fillgate-gate-login}
          env:
            - {name: FILLGATE_HTTP_TOKENS_FILE, value: /run/secrets/fillgate/tokens.toml}
            - {name: FILLGATE_SIGNING_KEY, value: /run/secrets/fillgate/checkpoint.key}
            - {name: FILLGATE_SNAPSHOT_DIR, value: /var/lib/fillgate-snapshots}
          volumeMounts:
            - {name: gate, mountPath: /run/secrets/fillgate, readOnly: true}
            - {name: ca, mountPath: /etc/fillgate-ca, readOnly: true}
            - {name: state, mountPath: /var/lib/fillgate}
            - {name: snapshots, mountPath: /var/lib/fillgate-snapshots}
            - {name: tmp, mountPath: /tmp}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: ca, configMap: {name: fillgate-ca, optional: true}}
        - {name: gate, secret: {secretName: fillgate-gate}}
        - {name: state, emptyDir: {}}
        # With this, a new pod replays all history before it can take over. For production, use a
        # ReadWriteMany claim that the image's user can write:
        # - {name: snapshots, persistentVolumeClaim: {claimName: fillgate-snapshots}}
        - {name: snapshots, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: fillgate
spec:
  selector: {app.kubernetes.io/name: fillgate}
  ports: [{name: http, port: 8080, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fillgate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: fillgate}
