# kubectl apply -k config
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crd/tidemark.dev_fraudpipelines.yaml
  - crd/tidemark.dev_ledgerreconciliations.yaml
  - crd/tidemark.dev_revenuepipelines.yaml
  - crd/tidemark.dev_revenuerecounts.yaml
  - crd/tidemark.dev_savepoints.yaml
  - crd/tidemark.dev_trendingpipelines.yaml
  - operator/namespace.yaml
  - operator/operator.yaml
# Name your image here. The replacement hands it to the workers as well.
images:
  - name: localhost/tidemark
    newName: localhost/tidemark
    newTag: dev
replacements:
  - source:
      kind: Deployment
      fieldPath: spec.template.spec.containers.0.image
    targets:
      - select: {kind: Deployment}
        fieldPaths: [spec.template.spec.containers.0.env.0.value]
