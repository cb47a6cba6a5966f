---
# Source: tidemark/templates/networkpolicy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tidemark-operator
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark-operator
    app.kubernetes.io/instance: "tidemark"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: tidemark-operator
      app.kubernetes.io/instance: "tidemark"
  policyTypes: [Ingress]
---
# Source: tidemark/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tidemark-operator
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark-operator
    app.kubernetes.io/instance: "tidemark"
---
# Source: tidemark/templates/worker-defaults.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: tidemark-operator
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark-operator
    app.kubernetes.io/instance: "tidemark"
data:
  worker.yaml: |
    resources:
      limits:
        memory: 2Gi
      requests:
        cpu: 250m
        memory: 1Gi
    podTemplate:
      spec:
        containers:
        - env: []
          envFrom:
          - secretRef:
              name: tidemark-worker
              optional: true
          imagePullPolicy: IfNotPresent
          name: worker
    allowFrom:
      - namespaceSelector:
          matchLabels:
            kubernetes.io/metadata.name: "tidemark-system"
        podSelector:
          matchLabels:
            app.kubernetes.io/name: tidemark-operator
            app.kubernetes.io/instance: "tidemark"
---
# Source: tidemark/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidemark-operator-tidemark-system
rules:
  # patch sets the finalizer.
  - {apiGroups: [tidemark.dev], resources: ["revenuepipelines","trendingpipelines","fraudpipelines"], verbs: [get, list, watch, patch]}
  - {apiGroups: [tidemark.dev], resources: [revenuerecounts, savepoints], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [tidemark.dev], resources: [revenuepipelines/status, trendingpipelines/status, fraudpipelines/status, revenuerecounts/status, savepoints/status], verbs: [update]}
  - {apiGroups: [tidemark.dev], resources: [ledgerreconciliations], verbs: [get, list, watch]}
  - {apiGroups: [tidemark.dev], resources: [ledgerreconciliations/status], verbs: [update]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
---
# Source: tidemark/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidemark-operator-tidemark-system-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [tidemark.dev], resources: [revenuepipelines, revenuepipelines/scale, trendingpipelines, trendingpipelines/scale, fraudpipelines, fraudpipelines/scale, ledgerreconciliations, revenuerecounts, savepoints], verbs: [create, update, patch, delete, deletecollection]}
---
# Source: tidemark/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidemark-operator-tidemark-system-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [tidemark.dev], resources: [revenuepipelines, revenuepipelines/scale, trendingpipelines, trendingpipelines/scale, fraudpipelines, fraudpipelines/scale, ledgerreconciliations, revenuerecounts, savepoints], verbs: [get, list, watch]}
---
# Source: tidemark/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tidemark-operator-tidemark-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tidemark-operator-tidemark-system}
subjects:
  - {kind: ServiceAccount, name: tidemark-operator, namespace: "tidemark-system"}
---
# Source: tidemark/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tidemark-operator
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark-operator
    app.kubernetes.io/instance: "tidemark"
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [tidemark-operator], verbs: [get, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
# Source: tidemark/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tidemark-operator
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark-operator
    app.kubernetes.io/instance: "tidemark"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tidemark-operator}
subjects:
  - {kind: ServiceAccount, name: tidemark-operator, namespace: "tidemark-system"}
---
# Source: tidemark/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tidemark-operator
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark-operator
    app.kubernetes.io/instance: "tidemark"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tidemark-operator
      app.kubernetes.io/instance: "tidemark"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tidemark-operator
        app.kubernetes.io/instance: "tidemark"
      annotations:
        checksum/worker-defaults: 17c9ae6e580fa2371e49c0bd278e6fc3b496764fa6cb117c55b9c947345e46d5
    spec:
      serviceAccountName: tidemark-operator
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tidemark-operator
              app.kubernetes.io/instance: "tidemark"
      containers:
        - name: operator
          image: "localhost/tidemark:dev"
          imagePullPolicy: IfNotPresent
          command: [/tidemark, operator]
          env:
            - name: WORKER_IMAGE
              value: "localhost/tidemark:dev"
          args:
            - --worker-image=$(WORKER_IMAGE)
            - --lease-namespace=tidemark-system
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 128Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: worker-defaults, mountPath: /etc/tidemark, readOnly: true}
      volumes:
        - name: worker-defaults
          configMap:
            name: tidemark-operator
