# The gate on Kubernetes, against a Kafka that you already run. docs/deploy.md lists the secrets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fillgate
resources:
  - k8s/setup.yaml
  - k8s/gate.yaml
  - k8s/allocator.yaml
images:
  - name: fillgate
    newName: registry.example.com/fillgate
    newTag: 1.0.0
configMapGenerator:
  - name: fillgate-log
    literals:
      - FILLGATE_LOG=kafka://kafka.example.com:9093
      - FILLGATE_SECURITY_PROTOCOL=SASL_SSL
      - FILLGATE_SASL_MECHANISM=SCRAM-SHA-512
  - name: fillgate-policy
    files: [policy.toml]
