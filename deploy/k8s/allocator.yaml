# The example has no login, so it stays on the pod's loopback: reach it by port-forward.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fillgate-allocator
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: fillgate-allocator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fillgate-allocator}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: allocator
          image: fillgate
          command: [python, -m, fillgate_allocator]
          envFrom: [configMapRef: {name: fillgate-log}]
          env:
            - {name: FILLGATE_SASL_USERNAME, value: fillgate-allocator}
            - {name: FILLGATE_SASL_PASSWORD_FILE, value: /run/secrets/fillgate/password}
          volumeMounts:
            - {name: allocator, mountPath: /run/secrets/fillgate, readOnly: true}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: allocator, secret: {secretName: fillgate-allocator}}
