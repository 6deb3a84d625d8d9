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
    newTag: 2.0.0
configMapGenerator:
  - name: fillgate-log
    literals:
      - FILLGATE_LOG=kafka://kafka.example.com:9093
      - FILLGATE_SECURITY_PROTOCOL=SASL_SSL
      - FILLGATE_SASL_MECHANISM=SCRAM-SHA-512
      # For a private CA, save its certificates here as ca.pem, and uncomment the next three lines.
      # - FILLGATE_TLS_CA_FILE=/etc/fillgate-ca/ca.pem
  # - name: fillgate-ca
  #   files: [ca.pem]
  - name: fillgate-policy
    files: [policy.toml]
  # How each role logs in. Its secret is mounted at /run/secrets/fillgate. For OAuth, replace both
  # variables of each role, as docs/deploy.md shows.
  - name: fillgate-admin-login
    literals:
      - FILLGATE_SASL_USERNAME=admin
      - FILLGATE_SASL_PASSWORD_FILE=/run/secrets/fillgate/password
  - name: fillgate-operator-login
    literals:
      - FILLGATE_SASL_USERNAME=fillgate-operator
      - FILLGATE_SASL_PASSWORD_FILE=/run/secrets/fillgate/password
  - name: fillgate-gate-login
    literals:
      - FILLGATE_SASL_USERNAME=fillgate-gate
      - FILLGATE_SASL_PASSWORD_FILE=/run/secrets/fillgate/password
  - name: fillgate-allocator-login
    literals:
      - FILLGATE_SASL_USERNAME=fillgate-allocator
      - FILLGATE_SASL_PASSWORD_FILE=/run/secrets/fillgate/password
