# A standing cluster. It needs the secrets `mr` and, unless the pods have a role, `mr-s3`: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: mr
resources:
  - namespace.yaml
  - coordinator.yaml
  - worker.yaml
  - network.yaml
images:
  - name: mr
    # A name that resolves nowhere, so that no stranger's image is pulled. Put yours here.
    newName: registry.invalid/mr
    newTag: 0.2.0
configMapGenerator:
  - name: mr
    literals:
      # Put a bucket of yours here. This name is not a valid one.
      - MR_STATE=s3://YOUR_BUCKET/mr-state
      - AWS_REGION=us-east-1
      - MR_TRANSPORT=quic
      # A standby answers nobody, so each coordinator is named and no Service balances between them.
      - MR_COORDINATORS=mr-coordinator-0.mr-coordinator:7000,mr-coordinator-1.mr-coordinator:7000
